"""`tide logs`."""

import asyncio
import sys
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
    follow: Annotated[bool, Parameter(alias="-f")] = False,
    container: Annotated[str | None, Parameter(alias="-c")] = None,
    tail: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    where: Where = HERE,
) -> None:
    """Print the logs of a run's Jobs. For a task with no pod, print its output or error from the ledger.

    Parameters
    ----------
    run
        A run's id, a task's id, or a Reflex's name for its newest run that was not skipped.
    follow
        Go on until the run or the task ends, one pod after another.
    container
        The container to read. The default is the first.
    tail
        Only this many of each pod's last lines.
    """
    async with connect(where) as (client, namespace):
        row_id = await run_id(client, namespace, run)
        printed = await _print_pods(
            client, namespace, row_id, {"follow": follow, "container": container, "tailLines": tail}
        )
        page = await client.read(namespace, "tasks", id=row_id, limit=_FROM_LEDGER)
    for task in reversed(page["items"]):
        if (task["id"], str(task["attempt"])) not in printed:
            unit = f", unit {task['unit']}" if task["unit"] else ""
            note(f"==> task {task['id']}{unit}, attempt {task['attempt']}: {task['state']} (from the ledger) <==")
            if text := compact(task["output"]) if task["state"] == "done" else task["error"]:
                print(safe(text))
    if page["next"]:
        note(f"The run has more tasks; `tide tasks {row_id} -n {namespace}` lists them all.")
    elif not page["items"]:
        note(f"Run {row_id} has no tasks; `tide why {row_id} -n {namespace}` says why.")


async def _print_pods(client: "Client", namespace: str, row_id: str, query: Json) -> set[tuple[str, str]]:
    """Each task and attempt that had a log."""
    from tide_operator.effects.job.names import ATTEMPT, RUN, TASK
    from tide_operator.kube import POD

    view, label = ("tasks", TASK) if "." in row_id else ("runs", RUN)
    seen: set[str] = set()
    printed = set()
    while True:
        (row,) = await client.all(namespace, view, id=row_id)
        last_look = not query["follow"] or row["settledAt"]
        pods = [pod async for pod in client.kube.items(POD, namespace, labels=f"{label}={row_id}")]
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"]):
            name, labels = pod["metadata"]["name"], pod["metadata"]["labels"]
            if name not in seen and (last_look or pod["status"]["phase"] != "Pending"):
                seen.add(name)
                note(f"==> task {labels.get(TASK)}, attempt {labels.get(ATTEMPT)}: pod {name} <==")
                if await _print_pod(client, pod, query):
                    printed.add((labels.get(TASK), labels.get(ATTEMPT)))
        if last_look:
            return printed
        await asyncio.sleep(1)


async def _print_pod(client: "Client", pod: Json, query: Json) -> bool:
    """False if it has no log, as when it never started."""
    from tide_operator.kube import POD, KubeError, path_of

    metadata = pod["metadata"]
    first = metadata.get("annotations", {}).get("kubectl.kubernetes.io/default-container")
    query = {**query, "container": query["container"] or first or pod["spec"]["containers"][0]["name"]}
    try:
        async for line in client.kube.lines(path_of(POD, metadata["namespace"], metadata["name"], "log"), query):
            sys.stdout.buffer.write(line if line.endswith(b"\n") else line + b"\n")
            if query["follow"]:
                sys.stdout.flush()
    except KubeError as error:
        if error.status not in (400, 404):
            raise
        note(error.message)
        return False
    return True
