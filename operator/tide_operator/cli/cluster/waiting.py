"""What `--wait` does."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from tide_operator.cli.cluster.output import coloured, note, one_line, progress, tally
from tide_operator.errors import Failure
from tide_operator.resources.base import Json

if TYPE_CHECKING:
    from tide_operator.client import Client

_MOST_DELAYS = 20


@asynccontextmanager
async def within(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds or None):
            yield
    except TimeoutError:
        raise Failure(f"not over after {seconds:g}s; the work goes on, and `tide runs` shows it") from None


async def _follow(client: "Client", namespace: str, row_id: str) -> AsyncIterator[Json]:
    """The `why` view, again and again, less often as time goes by. It waits through a failover or an outage."""
    from tide_operator.client import Refused, Unanswered
    from tide_operator.kube import KubeError

    started = time.monotonic()
    while True:
        try:
            found = await client.read(namespace, "why", id=row_id)
        except (Unanswered, Refused, KubeError) as error:
            if not error.passing:
                raise
            note(f"still waiting: {error}")
            await asyncio.sleep(2)
        else:
            yield found
        await asyncio.sleep(min(0.05 + (time.monotonic() - started) / 5, 3))


async def run_of_firing(client: "Client", namespace: str, name: str, fact_id: str) -> str:
    with progress(f"waiting for {name} to open a run"):
        async for found in _follow(client, namespace, fact_id):
            fact = found["chain"][-1]["fact"]
            if found["opened"]:
                return str(found["opened"][0]["id"])
            if fact["state"] != "pending":
                break
    raise Failure(f"the firing opened no run of {name}: {fact['note'] or 'the Reflex is gone'}")


async def ends(client: "Client", runs: Sequence[tuple[str, str]], quiet: bool) -> list[Json]:
    """Wait for each run, given as (namespace, id), and say how it ended."""
    ended = []
    told: set[str] = set()
    for position, (namespace, run_id) in enumerate(runs, 1):
        which = f" ({position} of {len(runs)})" if len(runs) > 1 else ""
        with progress(f"waiting for run {run_id}{which}") as update:
            async for found in _follow(client, namespace, run_id):
                run = found["chain"][-1]["run"]
                if run["state"] in ("settled", "skipped"):
                    break
                update(f"{run['reflex']}{which}: {tally(run) or 'pending'}")
                for cause, line in _delays(run, found["errors"]):
                    if cause not in told and len(told) < _MOST_DELAYS:
                        told.add(cause)
                        note(line)
        ended.append(run)
        if not quiet:
            detail = one_line("; ".join(filter(None, [tally(run), run["note"]])), 500)
            print(f"run {run_id} of {run['reflex']}: {coloured(run['result'])} ({detail})")
        for error in found["errors"]:
            note(f"  {error['unit'] or 'the task'}: {one_line(error['error'], 1000)}")
        if run["result"] == "Failed" and not quiet:
            note(f"Once the cause is gone, `tide retry {run_id} -n {namespace}` tries the failed tasks again.")
    return ended


def _delays(run: Json, errors: list[Json]) -> Iterator[tuple[str, str]]:
    """Why an open run waits: each cause, and a line that tells of it."""
    if run["note"]:
        yield run["note"], f"{run['reflex']} waits: {one_line(run['note'], 1000)}"
    for error in errors:
        if error["state"] == "retrying":
            which = f"unit {one_line(error['unit'])}" if error["unit"] else "the task"
            until = f"{which} of {run['reflex']} is tried again at {error['nextAttemptAt']}"
            yield error["error"], f"{until}: {one_line(error['error'], 1000)}"


def exit_code(runs: Sequence[Json]) -> int:
    return int(any(run["result"] != "Succeeded" for run in runs))
