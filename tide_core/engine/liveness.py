"""Noticing a reflex that has stopped firing, or never began."""

from datetime import timedelta

from tide_core.compiled import Compiled
from tide_core.engine import announce
from tide_core.engine.restore import set_timers
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane
from tide_core.model.base import format_duration
from tide_core.model.ledger import Run

_BACKLOG_GRACE = timedelta(minutes=1)


def _by_trigger(compiled: Compiled, run: Run) -> bool:
    """Firing by hand or a backfill says nothing of whether the trigger works."""
    return run.position is None and (not run.by_hand or compiled.reflex.trigger.manual is not None)


def fired(turn: Turn, lane: Lane, compiled: Compiled, run: Run) -> None:
    """Called when a run gets its tasks, since until then it may yet be skipped."""
    if lane.state.fired_at == run.created_at or not _by_trigger(compiled, run):
        return
    state = turn.state_of(lane)
    state.fired_at = max(run.created_at, state.fired_at or run.created_at)
    patience = compiled.reflex.policy.stale_after
    if state.stale and (patience is None or state.fired_at + patience > turn.now):
        state.stale = False
        turn.tell("reflex.live", state.id)
    set_timers(turn.work, turn.rules, lane)


def check(turn: Turn) -> None:
    if (behind := turn.work.behind_since) and turn.now - behind < _BACKLOG_GRACE:
        return  # the fact that keeps a reflex live may be among those that still wait
    for reflex_id in turn.work.stale_timers.pop_due(turn.now):
        lane, compiled = turn.work.lanes[reflex_id], turn.rules.reflexes[reflex_id]
        patience = compiled.reflex.policy.stale_after
        assert patience is not None
        opened = next((run.created_at for run in reversed(lane.pending.values()) if _by_trigger(compiled, run)), None)
        if opened is not None and opened + patience > turn.now:
            turn.work.stale_timers.set(reflex_id, opened + patience)
            continue
        state = turn.state_of(lane)
        state.stale = True
        turn.tell("reflex.stale", reflex_id)
        message = f"its trigger has opened no run for {format_duration(patience)}"
        reason = "stale" if state.fired_at or opened else "never_fired"
        announce.signal(turn, "tide.stale", state.identity, reflex_id, None, reason, message)
