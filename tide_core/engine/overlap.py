"""What happens when an occurrence or a manual fact finds an earlier run unsettled."""

from collections.abc import Sequence

from tide_core.compiled import Compiled
from tide_core.engine import runs
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane
from tide_core.model.ledger import Run


def admit(turn: Turn, lane: Lane, compiled: Compiled, due: Sequence[Run]) -> None:
    """Open or skip runs that came due together. They never skip or replace each other."""
    policy = compiled.reflex.policy
    earlier = next(iter(lane.runs), None)
    if due and policy.overlap == "replace":
        for run in reversed(list(lane.runs.values())):
            runs.cancel(turn, run, "replace", f"replaced by run {due[0].id}")
        earlier = None
    waiting = sum(run.queued and run.id != earlier for run in lane.pending.values()) if earlier else 0
    for run in due:
        if earlier is None or policy.overlap == "allow":
            pass
        elif policy.overlap == "skip" and not _only_for_downtime(turn, lane, compiled, run):
            runs.skip(turn, run, "overlap", f"overlap: run {earlier} has not settled")
            continue
        elif (waiting := waiting + 1) > policy.max_catch_up:
            runs.skip(turn, run, "overlap", f"overlap: {policy.max_catch_up} runs are already waiting (maxCatchUp)")
            continue
        run.queued = policy.overlap != "allow"
        runs.open_run(turn, run)


def _only_for_downtime(turn: Turn, lane: Lane, compiled: Compiled, run: Run) -> bool:
    """Whether the earlier run may be open only because its process died. Then this one waits, and is not lost."""
    if run.scheduled_at is None or compiled.effect.resumable:  # resumable work goes on with no process
        return False
    missed = turn.rules.since is not None and run.scheduled_at <= turn.rules.since
    return missed or (turn.settings.exclusive and bool(lane.foreign))
