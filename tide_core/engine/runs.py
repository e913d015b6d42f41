"""The life of a run: opened, and then settled, skipped or cancelled."""

from datetime import datetime
from functools import partial

from tide_core.effect import Stop
from tide_core.engine import announce
from tide_core.engine.restore import set_timers
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane
from tide_core.ids import new_id
from tide_core.model.ledger import ReflexState, Run, SkipReason, Task, TaskState
from tide_core.values import clean_text


def new_run(turn: Turn, reflex: ReflexState, cause: str) -> Run:
    """A row, for the caller to open or skip."""
    run = Run(new_id(), reflex.id, reflex.identity, cause, reflex.version, turn.now)
    turn.new_runs[run.id] = run
    return run


def open_run(turn: Turn, run: Run, due: datetime | None = None) -> None:
    run.due = due
    turn.work.add_run(run)
    turn.report.runs_created += 1
    turn.tell("run.created", run.reflex_id, run=run)


def skip(turn: Turn, run: Run, reason: SkipReason, note: str) -> None:
    """End a run that has no tasks: a new one, or a pending one."""
    work = turn.work
    if run.id in work.runs:
        lane = work.lanes[run.reflex_id]
        if run.token is not None or run.deferrals:
            turn.changes.emptied_runs.append(run.id)
        work.leave_pending(lane, run)
        work.remove_run(lane, run)
        set_timers(work, turn.rules, lane)
    run.state, run.reason, run.note, run.settled_at = "skipped", reason, clean_text(note), turn.now
    turn.runs[run.id] = run
    turn.tell("run.skipped", run.reflex_id, run=run)
    if reason == "error":
        announce.failure(turn, run, "error", note)


def close_task(turn: Turn, lane: Lane, run: Run, task: Task, state: TaskState) -> None:
    turn.work.remove_task(lane, task)
    task.state, task.settled_at = state, turn.now
    task.due = task.token = task.deadline = None
    turn.tasks[task.run_id, task.seq] = task
    turn.runs[run.id] = run
    if state == "done":
        run.done += 1
        turn.report.succeeded += 1
        turn.tell("task.done", run.reflex_id, None, run, task)
    elif state == "failed":
        run.failed += 1
        turn.report.failed += 1
        turn.tell("task.failed", run.reflex_id, None, run, task)
    else:
        run.cancelled += 1
    if run.done + run.failed + run.cancelled == run.total:
        settle(turn, lane, run)


def settle(turn: Turn, lane: Lane, run: Run) -> None:
    run.state, run.settled_at = "settled", turn.now
    turn.work.remove_run(lane, run)
    turn.report.runs_settled += 1
    if run.done == run.total:
        state = turn.state_of(lane)
        state.succeeded_at = turn.now
        if run.scheduled_at is not None:
            state.last_success = max(run.scheduled_at, state.last_success or run.scheduled_at)
    elif run.failed:
        announce.failure(turn, run, "failed", f"{run.failed} of {run.total} tasks failed")
    announce.settlement(turn, run)
    turn.tell("run.settled", run.reflex_id, run=run)


def cancel(turn: Turn, run: Run, why: Stop, note: str) -> None:
    work = turn.work
    if run.state == "pending":
        _stop_worker(turn, run.id, why)
        skip(turn, run, "cancelled", note)
        return
    lane = work.lanes[run.reflex_id]
    run.note = note
    for seq in range(run.total):
        if task := work.tasks.get((run.id, seq)):
            _stop_worker(turn, (run.id, seq), why)
            close_task(turn, lane, run, task, "cancelled")


def _stop_worker(turn: Turn, key: tuple[str, int] | str, why: Stop) -> None:
    if worker := turn.runner.workers.get(key):
        turn.afterwards.append(partial(worker.stop, why))
    else:
        turn.changes.origin = turn.settings.name  # another engine may be running it
