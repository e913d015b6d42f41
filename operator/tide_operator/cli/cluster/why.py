"""`tide why`."""

from tide_operator.cli.cluster import columns
from tide_operator.cli.cluster.options import HERE, Output, Where, connect, run_id
from tide_operator.cli.cluster.output import coloured, count, dump, one_line, tally
from tide_operator.resources.base import Json


async def why(run: str, /, *, output: Output = None, where: Where = HERE) -> None:
    """Show the chain of causes behind a run as a tree, from the first cause down to its errors.

    Parameters
    ----------
    run
        The id of a run, a task or a fact; or a Reflex's name for its newest run.
    """
    async with connect(where) as (client, namespace):
        found = await client.read(namespace, "why", id=await run_id(client, namespace, run, skipped=True))
    if not dump(found, output):
        print("\n".join(_tree(found, 10_000 if output == "wide" else 160)))


def _tree(found: Json, width: int) -> list[str]:
    trunk = [] if found["complete"] else [["(earlier causes are swept, or too far back)"]]
    for step in found["chain"]:
        if "fact" in step:
            trunk.append(_fact(step["fact"], width))
            continue
        if not step["run"]["facts"]:
            trunk.append([f"occurrence {one_line(columns.cause(step['run']))}"])
        trunk.append(_run(step["run"], width))
        if step["task"]:
            trunk.append(_task(step["task"], width))
    last = found["chain"][-1]
    leaves = [_run(run, width) for run in found.get("opened", [])]
    if "run" in last and not last["task"]:
        leaves += [[f"joined by {head}", *rest] for head, *rest in (_fact(fact, width) for fact in found["joined"])]
        if (unlisted := last["run"]["facts"] - 1 - len(found["joined"])) > 0:
            leaves.append([f"joined by {count(unlisted, 'more fact')}"])
        leaves += [_task({**error, "id": error["task"]}, width, error["seen"] - 1) for error in found["errors"]]
    elif "fact" in last and not leaves:
        leaves = [
            ["it has not been delivered" if last["fact"]["state"] != "delivered" else "it opened no run of its own"]
        ]

    lines = _branch(trunk[0], "", "", "")
    for depth, node in enumerate(trunk[1:]):
        lines += _branch(node, "   " * depth, "└─ ", "   ")
    for node in leaves:
        marks = ("└─ ", "   ") if node is leaves[-1] else ("├─ ", "│  ")
        lines += _branch(node, "   " * (len(trunk) - 1), *marks)
    return lines


def _branch(node: list[str], indent: str, first: str, others: str) -> list[str]:
    return [indent + first + node[0], *(f"{indent}{others}  {line}" for line in node[1:])]


def _details(width: int, *texts: str | None) -> list[str]:
    return [one_line(text, width) for text in texts if text and text != "{}"]


def _fact(fact: Json, width: int) -> list[str]:
    what = {
        "manual": f"{fact['topic']} fired by {fact.get('by') or 'hand'}",
        "signal": f"signal {fact['topic']}",
        "write": f"{fact.get('op')} on {fact['topic']}",
        "run": f"a run of {fact['topic']} ended",
    }[fact["kind"]]
    state = "" if fact["state"] == "delivered" else f", {coloured(fact['state'])}"
    head = f"{one_line(what, 200)} at {fact['at']}{state} (fact {fact['id']})"
    return [head, *_details(width, columns.contents(fact), fact["note"])]


def _run(run: Json, width: int) -> list[str]:
    counts = f", {tally(run)}" if tally(run) else ""
    return [f"{run['reflex']}: {coloured(run['result'])}{counts} (run {run['id']})", *_details(width, run["note"])]


def _task(task: Json, width: int, alike: int = 0) -> list[str]:
    unit = f"unit {one_line(task['unit'])}" if task["unit"] else "its task"
    others = f", and at least {alike} more like it" if alike else ""
    head = f"{unit}: {coloured(task['state'])}, attempt {task['attempt']}{others} (task {task['id']})"
    following = task["nextAttemptAt"] and f"next attempt at {task['nextAttemptAt']}"
    error = task["error"] if task["error"] and task["state"] != "done" else ""
    return [head, *_details(width, *error.splitlines(), following)]
