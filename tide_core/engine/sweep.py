"""Deleting finished history, a page to a turn, so that other work goes on in between."""

from dataclasses import astuple
from datetime import datetime
from functools import partial
from typing import Any

from tide_core.arguments import duration
from tide_core.engine.journal import Journal
from tide_core.engine.turn import Turn
from tide_core.model.reports import Retention, SweepReport
from tide_core.store.tables import FACTS, RECEIPTS, RUNS, TASKS, Table

PAGE = 1000


async def sweep(journal: Journal, now: datetime, keep: Retention) -> SweepReport:
    facts, runs, tasks = (None if age is None else now - duration("retention", age) for age in astuple(keep))
    report = SweepReport()
    # Tasks first, so that a large run does not take all of its tasks with it in one commit.
    report.tasks = await _sweep_table(journal, now, TASKS, max(filter(None, (runs, tasks)), default=None))
    report.runs = await _sweep_table(journal, now, RUNS, runs)
    while runs is not None and await journal.decide(now, partial(_sweep_receipts, cutoff=runs)):
        pass
    report.facts = await _sweep_table(journal, now, FACTS, facts)
    return report


async def _sweep_receipts(turn: Turn, cutoff: datetime) -> bool:
    if old := await (await turn.reader()).find(RECEIPTS, [("at", "<", cutoff)], PAGE):
        turn.changes.removals[RECEIPTS] = [receipt.id for receipt in old]
    return len(old) == PAGE


async def _sweep_table(journal: Journal, now: datetime, table: Table[Any], cutoff: datetime | None) -> int:
    removed, after = 0, None
    while cutoff is not None:
        count, after = await journal.decide(now, partial(_sweep_page, table=table, after=after, cutoff=cutoff))
        removed += count
        if after is None:
            break
    return removed


async def _sweep_page(turn: Turn, table: Table[Any], after: Any, cutoff: datetime) -> tuple[int, Any]:
    ledger = await turn.reader()
    page = await ledger.aged(table, after, PAGE)
    old = [row for row in page if row.ended is not None and row.ended < cutoff]
    keys = [row.key for row in old]
    if keys and table is FACTS:
        needed = {id for run in turn.work.runs.values() for id in run.fact_ids}
        keys = [key for key in keys if key not in needed]
    if keys and table is RUNS:
        turn.changes.emptied_runs += keys
        for run in await ledger.get(RUNS, [row.key for row in old if row.scheduled]):
            if (at := run.scheduled_at) is not None:
                state = turn.state_of(turn.work.lanes[run.reflex_id])
                state.swept_through = max(at, state.swept_through or at)
                if run.result == "Succeeded":
                    state.swept_success = max(at, state.swept_success or at)
    if keys:
        turn.changes.removals[table] = keys
        turn.changes.origin = None
    # Keys are in the order of making, so after a page of young rows there are no old ones.
    goes_on = len(page) == PAGE and (keys or any(row.ended is None or row.began < cutoff for row in page))
    return len(keys), page[-1].key if goes_on else None
