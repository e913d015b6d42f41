"""`tide runs`, `tide tasks` and `tide facts`."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from tide_core.model.base import format_instant
from tide_core.model.ledger import FactState, TaskState
from tide_operator.cli.cluster import columns
from tide_operator.cli.cluster.options import (
    HERE,
    Everywhere,
    Output,
    Where,
    connect,
    is_id,
    moment,
    reflex_name,
    run_id,
)
from tide_operator.cli.cluster.output import Listing, note
from tide_operator.errors import Misuse
from tide_operator.resources.base import Json

if TYPE_CHECKING:
    from tide_operator.client import Client

Limit = Annotated[int, Parameter(validator=validators.Number(gte=0), help="The most rows to list; 0 for all.")]


async def runs(
    name: str | None = None,
    /,
    *,
    failed: bool = False,
    state: Literal["pending", "fanned", "settled", "skipped"] | None = None,
    since: str | None = None,
    limit: Limit = 100,
    everywhere: Everywhere = False,
    output: Output = None,
    where: Where = HERE,
) -> None:
    """List runs, newest first, skipped ones included.

    Parameters
    ----------
    name
        A Reflex, or the id of one run. The default is every Reflex of the namespace.
    failed
        Only runs with a failed task, or skipped for an error.
    state
        Only runs in this state; a fanned run is one whose tasks are under way.
    since
        Only runs from this long ago (12h) or this instant on.
    """
    if failed and state:
        raise Misuse("--failed and --state do not go together; pass one")
    filters = {"state": "failed" if failed else state, "since": since and format_instant(moment("--since", since))}
    listing = Listing([*[columns.NAMESPACE] * everywhere, *columns.RUNS], output)
    await _list("runs", name, listing, limit, everywhere, where, filters)


async def facts(
    name: str | None = None,
    /,
    *,
    state: FactState | None = None,
    limit: Limit = 100,
    everywhere: Everywhere = False,
    output: Output = None,
    where: Where = HERE,
) -> None:
    """List facts, newest first: writes, signals, firings and the ends of runs.

    Parameters
    ----------
    name
        A Reflex, for the facts that opened its runs; or the id of one fact.
    state
        Only facts in this state. `tide release` lets a parked one through.
    """
    listing = Listing([*[columns.NAMESPACE] * everywhere, *columns.FACTS], output)
    await _list("facts", name, listing, limit, everywhere, where, {"state": state})


async def tasks(
    run: str,
    /,
    *,
    failed: bool = False,
    state: TaskState | None = None,
    limit: Limit = 0,
    output: Output = None,
    where: Where = HERE,
) -> None:
    """List a run's tasks, last first, each with its output or error.

    Parameters
    ----------
    run
        A run's id, a task's id, or a Reflex's name for its newest run that was not skipped.
    failed
        The same as --state failed.
    state
        Only tasks in this state.
    """
    if failed and state:
        raise Misuse("--failed and --state do not go together; pass one")
    state = "failed" if failed else state
    listing = Listing(columns.TASKS, output)
    async with connect(where) as (client, namespace):
        found = await run_id(client, namespace, run)
        more = await _print(client.pages(namespace, "tasks", None, limit or None, id=found, state=state), listing)
    _close(listing, more, f"Run {found} has no {f'{state} ' if state else ''}tasks.")


async def _list(
    view: str, name: str | None, listing: Listing, limit: int, everywhere: bool, where: Where, filters: dict[str, Any]
) -> None:
    reflex = None
    if name is not None and is_id(name):
        if everywhere:
            raise Misuse("an id cannot be looked up across namespaces; pass -n in place of -A")
        filters["id"] = name
    elif name is not None:
        reflex = reflex_name(name)
    async with connect(where) as (client, namespace):
        if everywhere:
            more = await _print_merged(client, view, reflex, listing, limit, filters)
        else:
            more = await _print(client.pages(namespace, view, reflex, limit or None, **filters), listing)
            if reflex and not listing.rows:  # the history of a deleted Reflex stays, so this comes last
                await client.reflex(namespace, reflex)
    _close(listing, more, f"No {view} found{'' if everywhere else f' in namespace {namespace}'}.")


async def _print(pages: AsyncIterator[Json], listing: Listing) -> bool:
    """Whether there are more."""
    more = False
    async for page in pages:
        listing.add(page["items"])
        more = bool(page["next"])
    return more


async def _print_merged(
    client: "Client", view: str, reflex: str | None, listing: Listing, limit: int, filters: dict[str, Any]
) -> bool:
    namespaces = sorted({namespace for namespace, name in await client.names(None) if reflex in (None, name)})
    found = await client.each(
        namespaces, lambda each: client.all(each, view, reflex, limit=limit + 1 if limit else None, **filters)
    )
    items = sorted((item for part in found for item in part), key=lambda item: item["id"], reverse=True)
    listing.add(items[: limit or None])
    return listing.rows < len(items)


def _close(listing: Listing, more: bool, if_empty: str) -> None:
    listing.close(if_empty)
    if more:
        note(f"These are the newest {listing.rows:,}; --limit 0 lists all.")
