"""Giving pending runs their tasks: one at once, or as many as the selection finds."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic_core import to_json

from tide_core.compiled import Compiled
from tide_core.engine import announce, liveness, runs, scope
from tide_core.engine.selection import Chunk, Selection
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane
from tide_core.model.base import format_instant, parse_instant
from tide_core.model.ledger import ReflexState, Run, StoredFact, Task
from tide_core.store.port import UNREAD, Condition, Session
from tide_core.store.tables import FACTS, RUNS

SELECTIONS_PER_REFLEX = 64
FIRST_WAIT = timedelta(seconds=1)
LONGEST_WAIT = timedelta(minutes=1)
ALARM_AFTER = timedelta(minutes=15)


async def start_runs(turn: Turn) -> None:
    work = turn.work
    for run_id in work.run_timers.pop_due(turn.now):
        work.let_start(work.runs[run_id])
    for reflex_id, lane in list(work.starting.items()):
        compiled = turn.rules.reflexes.get(reflex_id)
        if compiled is not None:
            room = SELECTIONS_PER_REFLEX - turn.runner.selecting[reflex_id] if compiled.query else len(lane.startable)
            starting = [lane.startable.popitem(last=False)[1] for _ in range(min(room, len(lane.startable)))]
            await _start(turn, lane, compiled, starting)
        if not lane.startable:
            del work.starting[reflex_id]


async def _start(turn: Turn, lane: Lane, compiled: Compiled, starting: Sequence[Run]) -> None:
    key = compiled.concurrency_key
    if key and not compiled.query and (ids := [i for run in starting for i in run.fact_ids if i not in turn.in_hand]):
        turn.in_hand.update((fact.id, fact) for fact in await (await turn.reader()).get(FACTS, ids))
    for run in starting:
        turn.runs[run.id] = run
        if run.token is not None or run.deferrals:
            turn.changes.emptied_runs.append(run.id)  # what an earlier selection staged
            if not compiled.query:  # it was edited away; the one task must not share a commit with that removal
                run.token, run.deferrals, run.due = None, 0, turn.now
                turn.work.run_timers.set(run.id, turn.now)
                continue
        if occurrence := run.occurrence_json and run.occurrence:
            at = parse_instant(occurrence["at"])
            success = lane.state.last_success
            if success is not None and success >= at:
                success = await last_success(await turn.reader(), lane.state, at, list(turn.runs.values()))
            occurrence.update(
                lagSeconds=(turn.now - at).total_seconds(), lastSuccess=success and format_instant(success)
            )
            run.occurrence_json = to_json(occurrence).decode()
        if compiled.query:
            _select(turn, lane, compiled, run)
            continue
        task = Task(run.id, 0, run.reflex_id)
        if key:
            env = scope.variables(
                compiled, key.uses, turn.now, facts_in_hand(turn, run.fact_ids) or (), run.occurrence_json
            )
            try:
                task.line = scope.key_of(key, env)
            except Exception as error:
                runs.skip(turn, run, "error", f"policy.concurrencyKey: {error}")
                continue
        _fan(turn, lane, compiled, run, (), (task,))


async def last_success(
    ledger: Session, state: ReflexState, before: datetime, unsaved: Sequence[Run] = ()
) -> datetime | None:
    """For a run that is older than the newest success: a backfill, or a retry."""
    where: list[Condition] = [("reflex_id", "=", state.id), ("scheduled_at", "<", before), ("state", "=", "settled")]
    stored = await ledger.find(RUNS, [*where, ("failed", "=", 0), ("cancelled", "=", 0)], 1, order="scheduled_at")
    times = [run.scheduled_at for run in (*stored, *unsaved) if run.reflex_id == state.id and run.result == "Succeeded"]
    return max((at for at in (*times, state.swept_success) if at and at < before), default=None)


def facts_in_hand(turn: Turn, ids: Sequence[str]) -> list[StoredFact] | None:
    try:
        return list(map(turn.in_hand.__getitem__, ids))
    except KeyError:
        return None


def _select(turn: Turn, lane: Lane, compiled: Compiled, run: Run) -> None:
    turn.work.close_group(lane, run)
    run.token, run.due = turn.token, turn.lease_end
    selection = Selection(turn.runner, compiled, run, turn.token, turn.now, turn.runner.stage)
    selection.facts = facts_in_hand(turn, selection.fact_ids)
    turn.runner.add(selection)
    turn.workers.append(selection)


def _selecting(turn: Turn, selection: Selection) -> Run | None:
    run = turn.work.runs.get(selection.key)
    return run if run is not None and run.token == selection.token else None


def stage(turn: Turn, chunk: Chunk) -> None:
    if _selecting(turn, chunk.selection) and not chunk.selection.ended:
        chunk.tasks = chunk.selection.tasks_for(chunk.first, chunk.units)
        turn.new_tasks.update(((task.run_id, task.seq), task) for task in chunk.tasks)


def record_selection(turn: Turn, selection: Selection) -> None:
    if (run := _selecting(turn, selection)) is None:
        return
    turn.runs[run.id] = run
    if selection.rest is not None:
        if selection.handed_in:  # the turn that failed may have claimed some of them
            selection.staged = [Task(t.run_id, t.seq, t.reflex_id, t.unit, t.line, UNREAD) for t in selection.staged]
        selection.handed_in = True
        lane = turn.work.lanes[run.reflex_id]
        _fan(
            turn,
            lane,
            selection.compiled,
            run,
            selection.staged,
            selection.tasks_for(len(selection.staged), selection.rest),
        )
    elif selection.permanent:
        runs.skip(turn, run, "error", selection.error or "")
    else:
        run.due = turn.now
        if selection.error is not None:
            _defer(turn, run, selection.error)
        turn.work.run_timers.set(run.id, run.due)


def _defer(turn: Turn, run: Run, error: str) -> None:
    first = run.deferred_at = run.deferred_at or turn.now
    run.due = turn.now + min(FIRST_WAIT * 2 ** min(run.deferrals, 16), LONGEST_WAIT)
    run.token, run.note = None, f"the selection failed, and is tried again: {error}"
    run.deferrals += 1
    turn.tell("run.deferred", run.reflex_id, run=run)
    if turn.now - first >= ALARM_AFTER and run.reason is None:
        run.reason = "error"
        announce.failure(turn, run, "deferred", f"the selection has been failing for 15 minutes: {error}")


def _fan(turn: Turn, lane: Lane, compiled: Compiled, run: Run, staged: Sequence[Task], new: Sequence[Task]) -> None:
    work = turn.work
    work.leave_pending(lane, run)
    run.state, run.total, run.note, run.reason = "fanned", len(staged) + len(new), None, None
    turn.report.tasks_created += run.total
    liveness.fired(turn, lane, compiled, run)
    for task in staged:
        work.add_task(lane, run, task)
    for task in new:
        turn.new_tasks[task.run_id, task.seq] = task
        work.add_task(lane, run, task)
    if not run.total:
        runs.settle(turn, lane, run)
