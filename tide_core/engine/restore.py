"""Reading open work from the store into memory."""

from tide_core.engine.rules import Rules
from tide_core.engine.runner import Runner
from tide_core.engine.work import Lane, Work, position
from tide_core.ids import stay_after
from tide_core.store.port import Conflict, Session
from tide_core.store.tables import STATES


async def restore(ledger: Session, rules: Rules, runner: Runner) -> Work:
    head = await ledger.head()
    states = await ledger.find(STATES)
    runs, tasks = await ledger.open_work()
    if await ledger.head() != head:
        raise Conflict
    work = Work(head)
    for state in states:
        lane = work.lanes[state.id] = Lane(state)
        follow(work, rules, lane)
    runs.sort(key=position)
    for run in runs:
        work.add_run(run)
        if runner.holds(run.id, run.token):
            work.run_timers.set(run.id, None)
    if runs:
        stay_after(position(runs[-1]))
    for task in tasks:
        ours = runner.holds((task.run_id, task.seq), task.token)
        work.add_task(work.lanes[task.reflex_id], work.runs[task.run_id], task, ours)
    for worker in list(runner.workers.values()):
        row = worker.row_in(work)
        if row is None or row.token != worker.token:
            worker.stop("cancel" if row is None else "fencing")
    return work


def follow(work: Work, rules: Rules, lane: Lane) -> None:
    """Bring a lane in line with its reflex's definition."""
    set_timers(work, rules, lane)
    if compiled := rules.reflexes.get(lane.state.id):
        work.regroup(lane, compiled.concurrency_key is not None)


def set_timers(work: Work, rules: Rules, lane: Lane) -> None:
    state = lane.state
    work.occurrence_timers.set(state.id, state.next_at)
    compiled = rules.reflexes.get(state.id)
    patience = compiled.reflex.policy.stale_after if compiled and state.enabled and not state.stale else None
    work.stale_timers.set(state.id, None if patience is None else state.quiet_since + patience)
