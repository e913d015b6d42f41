"""What people do to the ledger: retry, cancel, backfill, release."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tide_core import schedule
from tide_core.engine import occurrences, runs
from tide_core.engine.matching import passes_when
from tide_core.engine.turn import Turn
from tide_core.errors import TideError
from tide_core.ids import new_id, parse_id, parse_task_id
from tide_core.model.base import format_instant, shown
from tide_core.model.ledger import Receipt, Run, StoredFact, Task
from tide_core.store.port import UNREAD, Conflict
from tide_core.store.tables import FACTS, RECEIPTS, RUNS, TASKS

MAX_BACKFILL = 10_000
FENCED = "the store has a newer set of reflexes, or an exclusive engine; load again"


async def begin(turn: Turn, once: str | None) -> bool:
    """False if the verb was carried out before."""
    await turn.verify()
    if turn.fenced:
        raise TideError("fenced", FENCED)
    return once is None or not await (await turn.reader()).get(RECEIPTS, [once])


def _receipt(turn: Turn, once: str | None) -> None:
    if once is not None:
        turn.changes.inserts[RECEIPTS] = [Receipt(once, turn.now)]


async def _run(turn: Turn, run_id: str) -> Run:
    id = parse_id(run_id)
    if id in turn.work.runs:
        return turn.work.runs[id]
    found = await (await turn.reader()).get(RUNS, [id] if id else [])
    if not found:
        raise TideError("not_found", f"there is no run {shown(run_id)}")
    if found[0].settled_at is None:
        raise Conflict  # another engine has just opened it
    return found[0]


async def cancel(turn: Turn, run_id: str) -> Run:
    await begin(turn, None)
    run = await _run(turn, run_id)
    if run.settled_at is None:
        runs.cancel(turn, run, "cancel", "cancelled")
    return RUNS.copy(run)


async def retry_task(turn: Turn, task_id: str, once: str | None) -> Run:
    first_time = await begin(turn, once)
    key = parse_task_id(task_id)
    tasks = await (await turn.reader()).get(TASKS, [key] if key else [])
    if not tasks:
        raise TideError("not_found", f"there is no task {shown(task_id)}")
    run = await _run(turn, tasks[0].run_id)
    if first_time:
        if tasks[0].state not in ("failed", "cancelled"):
            raise TideError(
                "invalid_request", f"task {task_id} is {tasks[0].state}; only failed and cancelled ones are retried"
            )
        await _facts_of(turn, run)
        _reopen_tasks(turn, run, tasks)
        _receipt(turn, once)
    return RUNS.copy(run)


async def retry_run(turn: Turn, run_id: str, once: str | None) -> Run:
    first_time = await begin(turn, once)
    run = await _run(turn, run_id)
    if not first_time:
        return RUNS.copy(run)
    if run.state == "skipped":
        await _check_skipped(turn, run)
        overlaps = turn.rules.loaded(run.reflex_id).reflex.policy.overlap == "allow"
        _reopen_skipped(turn, run, queued=not overlaps and (run.by_hand or run.scheduled_at is not None))
    elif run.failed or run.cancelled:
        await _facts_of(turn, run)
        ledger = await turn.reader()
        tasks = await ledger.find(TASKS, [("run_id", "=", run.id), ("state", "in", ("failed", "cancelled"))])
        if not tasks:
            raise TideError("invalid_request", f"the tasks of run {run.id} were swept, so it cannot be retried")
        _reopen_tasks(turn, run, tasks[::-1])
    else:
        raise TideError("invalid_request", f"run {run.id} has no failed or cancelled task to retry")
    _receipt(turn, once)
    return RUNS.copy(run)


async def _facts_of(turn: Turn, run: Run) -> list[StoredFact]:
    if turn.rules.loaded(run.reflex_id).reflex.identity != run.identity:
        raise TideError("unknown_reflex", f"the reflex of run {run.id} now belongs to another identity")
    facts = await (await turn.reader()).get(FACTS, run.fact_ids)
    if len(facts) < len(run.fact_ids):
        raise TideError("invalid_request", f"the fact that caused run {run.id} was swept, so it cannot be retried")
    return facts


async def _check_skipped(turn: Turn, run: Run) -> None:
    if run.scheduled_at is not None and run.occurrence_json is None:
        raise TideError("invalid_request", f"run {run.id} stands for a range of occurrences; use backfill for those")
    for fact in await _facts_of(turn, run):
        try:  # it may have been skipped because `when` could not say
            wanted = fact.id != run.fact_id or passes_when(turn.rules.loaded(run.reflex_id), fact, turn.now)
        except Exception as error:
            raise TideError("invalid_request", f"run {run.id} cannot be retried: when: {error}") from None
        if not wanted:
            raise TideError("invalid_request", f"run {run.id} cannot be retried: `when` is false for its fact")


def _reopen_tasks(turn: Turn, run: Run, tasks: Sequence[Task]) -> None:
    work = turn.work
    turn.runs[run.id] = run
    if run.state == "settled":
        run.state, run.settled_at, run.note = "fanned", None, None
        work.add_run(run)
    for task in tasks:
        run.failed -= task.state == "failed"
        run.cancelled -= task.state == "cancelled"
        task.state, task.spent, task.settled_at, task.row_json = "pending", task.attempt, None, task.row_json and UNREAD
        turn.tasks[run.id, task.seq] = task
        work.add_task(work.lanes[run.reflex_id], run, task)


def _reopen_skipped(turn: Turn, run: Run, queued: bool) -> None:
    run.state, run.queued, run.position, run.deferrals = "pending", queued, new_id(), 0
    run.reason = run.note = run.settled_at = run.deferred_at = None
    turn.runs[run.id] = run
    runs.open_run(turn, run)


async def backfill(turn: Turn, reflex_id: str, start: datetime, end: datetime, once: str | None) -> list[Run]:
    if not await begin(turn, once):
        return []
    compiled = turn.rules.loaded(reflex_id)
    trigger, swept = compiled.reflex.trigger, turn.work.lanes[reflex_id].state.swept_through
    if not schedule.is_scheduled(trigger):
        raise TideError("invalid_request", f"{reflex_id} has no schedule to backfill; fire it instead")
    if end < start:
        raise TideError("invalid_request", f"the range ends at {format_instant(end)}, before it starts")
    if swept is not None and start <= swept:
        raise TideError(
            "invalid_request",
            f"the history of {reflex_id} was swept through {format_instant(swept)}, so what ran is lost; start later",
        )
    after = start - timedelta(microseconds=1)
    due = schedule.occurrences_between(trigger, after, min(end, turn.now), limit=MAX_BACKFILL + 1)
    if len(due) > MAX_BACKFILL:
        raise TideError("invalid_request", f"the range has more than {MAX_BACKFILL} occurrences; split it")
    pairs = [(reflex_id, occurrences.cause_of(occurrence)) for occurrence in due]
    known = {run.cause: run for run in await (await turn.reader()).runs_caused(pairs)}
    queued = []
    for occurrence, (_, cause) in zip(due, pairs, strict=True):
        run = known.get(cause) or occurrences.scheduled_run(turn, compiled, occurrence)
        if cause not in known or (run.state == "skipped" and run.identity == compiled.reflex.identity):
            _reopen_skipped(turn, run, queued=True)
            queued.append(RUNS.copy(run))
    _receipt(turn, once)
    return queued


async def release(turn: Turn, fact_id: str) -> bool:
    id = parse_id(fact_id)
    for fact in await (await turn.reader()).get(FACTS, [id] if id else []):
        if fact.state == "parked":
            fact.state, fact.released, fact.note = "pending", True, None
            turn.facts[fact.id] = fact
            turn.work.unread = True
            return True
    return False
