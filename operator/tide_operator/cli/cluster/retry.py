"""`tide retry`."""

from collections import defaultdict
from typing import TYPE_CHECKING

from tide_core.model.base import format_instant
from tide_operator.cli.cluster import columns, waiting
from tide_operator.cli.cluster.options import (
    HERE,
    Everywhere,
    Output,
    Selector,
    Timeout,
    Wait,
    Where,
    connect,
    is_id,
    moment,
    reflex_name,
    seconds,
)
from tide_operator.cli.cluster.output import Listing, count, note, progress
from tide_operator.errors import Misuse
from tide_operator.resources.base import Json
from tide_operator.resources.request import MAX_RETRIES

if TYPE_CHECKING:
    from tide_operator.client import Client


async def retry(
    *targets: str,
    since: str | None = None,
    selector: Selector = None,
    everywhere: Everywhere = False,
    dry_run: bool = False,
    wait: Wait = False,
    timeout: Timeout = None,
    output: Output = None,
    where: Where = HERE,
) -> int:
    """Give failed or cancelled tasks a fresh set of attempts, or reopen a skipped run. What is done stays done.

    ```
    tide retry RUN
    tide retry TASK
    tide retry charge-due --since 12h
    tide retry -l team=billing --since 12h --dry-run
    ```

    Parameters
    ----------
    targets
        Ids of runs or tasks; or, with --since, names of Reflexes.
    since
        Every run that failed since this long ago (12h) or this instant. With no name or label, of every Reflex.
    dry_run
        List the runs, and retry nothing.
    """
    _check(targets, since, selector, everywhere)
    start, limit = since and format_instant(moment("--since", since)), seconds("--timeout", timeout)
    listing = Listing([*[columns.NAMESPACE] * everywhere, *columns.RUNS], output)
    async with connect(where) as (client, namespace):
        if start:
            names = [reflex_name(target) for target in targets]
            runs = await _failed(client, None if everywhere else namespace, names, selector, start)
            chosen = [(run["namespace"], run["id"]) for run in runs]
        else:
            chosen = [(namespace, target) for target in targets]
            runs = [await _run_of(client, namespace, target) for target in targets] if dry_run else []
        refused = 0
        if not dry_run:
            runs, refused = await _retry(client, chosen)
        if wait and not dry_run:
            async with waiting.within(limit):
                runs = await waiting.ends(client, [(run["namespace"], run["id"]) for run in runs], quiet=True)
    listing.add(runs)
    listing.close("Nothing was retried." if chosen else f"No run has failed since {start}.")
    if runs:
        note(f"{'Would retry' if dry_run else 'Retried'} {count(len(runs), 'run')}{' (dry run)' * dry_run}.")
    return int(bool(refused) or (wait and not dry_run and waiting.exit_code(runs)))


def _check(targets: tuple[str, ...], since: str | None, selector: str | None, everywhere: bool) -> None:
    if since is None:
        if name := next((target for target in targets if not is_id(target)), None):
            raise Misuse(f"{name} is not the id of a run or a task; for a Reflex's failed runs, add --since 12h")
        if selector or everywhere or not targets:
            raise Misuse("pass the id of a run or a task, or --since 12h for all that failed in that time")
    elif any(map(is_id, targets)):
        raise Misuse("--since goes with names of Reflexes, not with ids")
    elif targets and (selector or everywhere):
        raise Misuse("names do not go together with -l or -A")


async def _run_of(client: "Client", namespace: str, row_id: str) -> Json:
    if "." in row_id:
        await client.read(namespace, "tasks", id=row_id)
    return (await client.all(namespace, "runs", id=row_id.partition(".")[0]))[0]


async def _failed(
    client: "Client", namespace: str | None, names: list[str], selector: str | None, since: str
) -> list[Json]:
    """The failed runs of the chosen Reflexes, oldest first."""
    if namespace and names:
        for name in names:
            await client.reflex(namespace, name)
        chosen = {(namespace, name) for name in names}
    else:
        chosen = set(await client.names(namespace, selector))
    only = names[0] if len(names) == 1 else None
    with progress("looking for failed runs"):
        namespaces = sorted({each for each, _ in chosen})
        found = await client.each(namespaces, lambda each: client.all(each, "runs", only, state="failed", since=since))
    runs = (run for part in found for run in part if (run["namespace"], run["reflex"]) in chosen)
    return sorted(runs, key=lambda run: run["id"])


async def _retry(client: "Client", chosen: list[tuple[str, str]]) -> tuple[list[Json], int]:
    """The reopened runs, and how many ids were refused."""
    from tide_operator.client import Refused

    ids = defaultdict(list)
    for namespace, row_id in chosen:
        ids[namespace].append(row_id)
    runs: dict[str, Json] = {}
    refused = 0
    with progress("retrying") as update:
        for namespace, own in ids.items():
            for start in range(0, len(own), MAX_RETRIES):
                try:
                    answer = await client.ask(namespace, "retry", {"ids": own[start : start + MAX_RETRIES]})
                except Refused as error:
                    if len(chosen) == 1 or not (answer := error.answer):
                        raise
                runs |= {each["run"]["id"]: each["run"] for each in answer["retried"]}
                for each in answer["refused"]:
                    note(f"error: {each['message']}")
                refused += len(answer["refused"])
                update(f"retried {len(runs):,} of {len(chosen):,}")
    return list(runs.values()), refused
