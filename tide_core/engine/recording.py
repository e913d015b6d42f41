"""Writing down what came of attempts, and keeping the leases of those that go on."""

from tide_core.engine import announce, runs
from tide_core.engine.attempt import Attempt
from tide_core.engine.turn import Turn
from tide_core.model.ledger import Run, Task


def record(turn: Turn, attempt: Attempt) -> None:
    work = turn.work
    task = work.tasks.get(attempt.key)
    if task is None or task.token != attempt.token:
        return
    run, lane = work.runs[task.run_id], work.lanes[task.reflex_id]
    if attempt.done:
        task.output_json, task.error = attempt.output_json, None
        if attempt.emitted:
            turn.fresh += (announce.descend(fact, run, f"task:{task.id}") for fact in attempt.emitted)
        runs.close_task(turn, lane, run, task, "done")
        return
    retry, tries = attempt.compiled.reflex.policy.retry, task.attempt - task.spent
    if attempt.error is not None:
        task.output_json, task.error = attempt.output_json, attempt.error
        if attempt.permanent or tries > retry.max:
            runs.close_task(turn, lane, run, task, "failed")
            return
    work.remove_task(lane, task)
    task.token, task.due = None, turn.now
    turn.tasks[attempt.key] = task
    if attempt.error is not None:
        task.state, task.deadline = "retrying", None
        task.due += retry.delay(tries) if attempt.delay is None else attempt.delay
        turn.report.retrying += 1
        turn.tell("task.retrying", task.reflex_id, None, run, task)
    elif not attempt.started and not attempt.compiled.effect.resumable:
        task.state, task.due = "pending", None
        task.attempt -= 1
    # Otherwise it was handed over: still claimed, under a lease that has just ended.
    work.add_task(lane, run, task)


def renew(turn: Turn) -> None:
    runner = turn.runner
    if runner.renew_at is None or turn.now < runner.renew_at:
        return
    for worker in runner.workers.values():
        row = worker.row_in(turn.work)
        if row is not None and row.token == worker.token and not worker.ended:
            row.due = turn.lease_end
            _save(turn, row)

    def renewed() -> None:
        runner.renew_at = turn.now + turn.settings.lease / 3 if runner.workers else None

    turn.afterwards.append(renewed)


def _save(turn: Turn, row: Run | Task) -> None:
    if isinstance(row, Run):
        turn.runs[row.id] = row
    else:
        turn.tasks[row.run_id, row.seq] = row
