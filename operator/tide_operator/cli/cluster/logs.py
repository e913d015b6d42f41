"""`tide logs`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from tide_operator.cli.cluster.options import HERE, Where, connect, run_id
from tide_operator.cli.cluster.output import compact, note, safe
from tide_operator.resources.base import Json

if TYPE_CHECKING:
    from tide_operator.client import Client

_FROM_LEDGER = 100


async def logs(
    run: str,
    /,
    *,
    container: Annotated[str | None, Parameter(alias="-c")] = None,
    tail: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    where: Where = HERE,
) -> None:
    """Print the logs of a run's Jobs. For a task with no pod, print its output or error from the ledger.

    Parameters
    ----------
    run
        A run's id, a task's id, or a Reflex's name for its newest run.
    container
        The container to read. The default is the first.
    tail
        Only this many of each pod's last lines.
    """
    from tide_operator.kube import POD

    async with connect(where) as (client, namespace):
        row_id = await run_id(client, namespace, run)
        page = await client.read(namespace, "tasks", id=row_id, limit=_FROM_LEDGER)
        selector = f"tide.dev/{'task' if '.' in row_id else 'run'}={row_id}"
        pods = [pod async for pod in client.kube.items(POD, namespace, labels=selector)]
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        read = {_label(pod, "task") for pod in pods if await _print_pod(client, pod, container, tail)}
    for task in reversed(page["items"]):
        if task["id"] not in read:
            unit = f", unit {task['unit']}" if task["unit"] else ""
            note(f"==> task {task['id']}{unit}, attempt {task['attempt']}: {task['state']} (from the ledger) <==")
            if text := compact(task["output"]) if task["state"] == "done" else task["error"]:
                print(safe(text))
    if page["next"]:
        note(f"The run has more tasks; `tide tasks {row_id} -n {namespace}` lists them all.")
    elif not page["items"]:
        note(f"Run {row_id} has no tasks; `tide why {row_id} -n {namespace}` says why.")


def _label(pod: Json, name: str) -> str:
    return str(pod["metadata"]["labels"].get(f"tide.dev/{name}"))


async def _print_pod(client: "Client", pod: Json, container: str | None, tail: int | None) -> bool:
    """False if it has no log, as when it never started."""
    from tide_operator.kube import KubeError

    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    first = pod["metadata"].get("annotations", {}).get("kubectl.kubernetes.io/default-container")
    container = container or first or pod["spec"]["containers"][0]["name"]
    note(f"==> task {_label(pod, 'task')}, attempt {_label(pod, 'attempt')}: pod {name} <==")
    try:
        text = await client.kube.log(namespace, name, container=container, tailLines=tail)
    except KubeError as error:
        if error.status not in (400, 404):
            raise
        note(error.message)
        return False
    print(text, end="" if text.endswith("\n") or not text else "\n")
    return True
