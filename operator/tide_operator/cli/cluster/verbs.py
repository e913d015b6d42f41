"""`tide fire`, `tide cancel`, `tide backfill` and `tide release`."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cyclopts import Parameter

from tide_core.model.base import format_instant
from tide_operator.cli.cluster import columns, waiting
from tide_operator.cli.cluster.options import (
    HERE,
    Input,
    Output,
    Timeout,
    Wait,
    Where,
    checked_id,
    connect,
    json_text,
    moment,
    reflex_name,
    seconds,
)
from tide_operator.cli.cluster.output import Listing, count, dump, note, progress, tally, warn
from tide_operator.errors import Misuse


async def fire(
    name: str,
    /,
    *,
    input: Input = None,
    wait: Wait = False,
    timeout: Timeout = None,
    output: Output = None,
    where: Where = HERE,
) -> int:
    """Start a run by hand, even of a suspended Reflex.

    Parameters
    ----------
    name
        The Reflex.
    input
        JSON that the Reflex sees as `fact.payload`. `@FILE` reads a file, and `-` standard input.
    """
    name, limit = reflex_name(name), seconds("--timeout", timeout)
    arguments = {"inputJson": None if input is None else json_text("--input", input)}
    async with connect(where) as (client, namespace):
        with progress(f"firing {name}"):
            answer = await client.ask(namespace, "fire", arguments, name)
        warn(answer)
        if not wait:
            if not dump({"namespace": namespace, "reflex": name, "fact": answer["fact"]}, output):
                print(f"reflex.tide.dev/{name} fired; `tide why {answer['fact']} -n {namespace}` follows it")
            return 0
        async with waiting.within(limit):
            run_id = await waiting.run_of_firing(client, namespace, name, answer["fact"])
            runs = await waiting.ends(client, [(namespace, run_id)], quiet=output in ("json", "yaml"))
    dump(runs[0], output)
    return waiting.exit_code(runs)


async def cancel(run: str, /, *, output: Output = None, where: Where = HERE) -> None:
    """Stop a run's running tasks, and cancel the rest. `tide retry` takes it up again.

    Parameters
    ----------
    run
        The run's id.
    """
    checked_id(run, "run", "tide runs")
    if "." in run:
        raise Misuse(f"{run} is a task, and only a whole run can be cancelled: `tide cancel {run.partition('.')[0]}`")
    async with connect(where) as (client, namespace):
        found = (await client.ask(namespace, "cancel", {"run": run}))["run"]
    if not dump(found, output):
        print(f"run {run} of {found['reflex']} cancelled ({tally(found) or 'it had not started'})")


async def backfill(
    name: str,
    /,
    *,
    start: Annotated[str, Parameter(name=["--from", "--start"])],
    end: Annotated[str | None, Parameter(name=["--to", "--end"])] = None,
    output: Output = None,
    where: Where = HERE,
) -> None:
    """Queue, oldest first, the occurrences of a past range that never ran, skipped ones included.

    Parameters
    ----------
    name
        A Reflex with a schedule.
    start
        An instant (2026-03-01T00:00:00Z), a time ago (3d), or a date: the whole of that day in the schedule's zone.
    end
        The same for the end, which is included. The default is now.
    """
    name = reflex_name(name)
    async with connect(where) as (client, namespace):
        trigger = (await client.reflex(namespace, name))["spec"].get("trigger", {})
        zone = (trigger.get("clock") or trigger.get("cron") or {}).get("timeZone", "UTC")
        now = datetime.now(UTC)
        first, last = _bounds("--from", start, zone)[0], min(_bounds("--to", end, zone)[1], now) if end else now
        if first > last:
            raise Misuse(f"--from {start} is {'after --to' if first <= now else 'in the future'}")
        arguments = {"start": format_instant(first), "end": format_instant(last)}
        with progress(f"queueing runs of {name}"):
            answer = await client.ask(namespace, "backfill", arguments, name)
    warn(answer)
    listing = Listing(columns.RUNS, output)
    listing.add(answer["runs"])
    listing.close("Nothing to queue: every occurrence in that range has run or is queued, or there is none.")
    if listing.rows:
        part = f", of which these are the first {listing.rows}" if answer["queued"] > listing.rows else ""
        note(f"Queued {count(answer['queued'], 'run')}{part}.")


def _bounds(option: str, text: str, zone_name: str) -> tuple[datetime, datetime]:
    """The first and the last instant of a day in that zone; or one instant, twice."""
    with suppress(ValueError, LookupError, OverflowError):
        day, zone = date.fromisoformat(text), ZoneInfo(zone_name)
        start, end = (datetime.combine(day + timedelta(days), time(), zone).astimezone(UTC) for days in (0, 1))
        return start, end - timedelta.resolution
    instant = moment(option, text)
    return instant, instant


async def release(fact: str, /, *, output: Output = None, where: Where = HERE) -> None:
    """Let a fact through, once, that was parked because its chain grew too long.

    Parameters
    ----------
    fact
        The fact's id.
    """
    checked_id(fact, "fact", "tide facts --state parked")
    async with connect(where) as (client, namespace):
        answer = await client.ask(namespace, "release", {"fact": fact})
    if not dump(answer, output):
        print(f"fact {fact} released")
