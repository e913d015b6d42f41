"""Making an admitted set of reflexes the store's current one: arming, edits and removals."""

from dataclasses import replace

from pydantic import ValidationError

from tide_core import schedule
from tide_core.compiled import Compiled
from tide_core.engine import occurrences, runs
from tide_core.engine.restore import follow, set_timers
from tide_core.engine.rules import Rules
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane
from tide_core.errors import TideError
from tide_core.model.ledger import Definition, ReflexState, SkipReason
from tide_core.model.reflex import Reflex
from tide_core.store.tables import DEFINITIONS


async def definitions(turn: Turn) -> dict[str, str]:
    """The last accepted definition of each reflex, if this engine may load."""
    await turn.verify()
    settings, owner = turn.settings, turn.work.head.owner
    if owner not in (None, settings.name) and not (settings.exclusive and turn.rules.since is None):
        raise TideError("fenced", "an exclusive engine has taken over this store; this one cannot load")
    if turn.work.definitions is None:
        rows = await (await turn.reader()).find(DEFINITIONS)
        turn.work.definitions = {row.id: row.document_json for row in rows}
    return turn.work.definitions


def apply(turn: Turn, rules: Rules, previous: dict[str, str], accepted: dict[str, str]) -> None:
    work, changes, before = turn.work, turn.changes, turn.rules
    turn.rules, turn.fenced = rules, False
    changes.first_load = work.head.digest is None
    changes.head.digest = rules.digest
    work.unread = True
    for reflex_id in previous:
        compiled, lane = rules.reflexes.get(reflex_id), work.lanes[reflex_id]
        if compiled is None or compiled.reflex.identity != lane.state.identity:
            _remove(turn, lane, previous[reflex_id])
    for reflex_id, compiled in rules.reflexes.items():
        known = work.lanes.get(reflex_id)
        if known is None or known.state.removed:
            lane = _arm(turn, compiled, known)
        elif (known.state.version, known.state.enabled) != (compiled.version, compiled.reflex.enabled):
            lane = _edit(turn, compiled, known, previous[reflex_id])
        elif before.reflexes.get(reflex_id) is compiled:
            continue
        else:
            lane = known
        follow(work, rules, lane)
    if turn.settings.exclusive and work.head.owner != turn.settings.name:
        changes.head.owner = turn.settings.name
        _take_over(turn)
    if new := [Definition(id, text) for id, text in accepted.items() if id not in previous]:
        changes.inserts[DEFINITIONS] = new
    if edited := [Definition(id, text) for id, text in accepted.items() if previous.get(id, text) != text]:
        changes.updates[DEFINITIONS] = edited
    if gone := [id for id in previous if id not in accepted]:
        changes.removals[DEFINITIONS] = gone
    work.definitions = accepted


def _arm(turn: Turn, compiled: Compiled, earlier: Lane | None) -> Lane:
    reflex, now = compiled.reflex, turn.now
    state = ReflexState(reflex.id, reflex.identity, compiled.version, now, now, now, reflex.enabled)
    if earlier is None:
        turn.new_states[reflex.id] = state
    else:
        old = earlier.state
        state = replace(state, cursor=max(old.cursor, now), last_key=old.last_key, swept_through=old.swept_through)
        if old.identity == reflex.identity:
            state.last_success, state.swept_success = old.last_success, old.swept_success
        turn.states[reflex.id] = state
    state.next_at = occurrences.upcoming(reflex, state)
    turn.work.ready.pop(reflex.id, None)
    turn.work.starting.pop(reflex.id, None)
    lane = turn.work.lanes[reflex.id] = Lane(state)
    return lane


def _edit(turn: Turn, compiled: Compiled, lane: Lane, definition: str) -> Lane:
    reflex, state, old = compiled.reflex, turn.state_of(lane), _parsed(definition)
    if not reflex.enabled:
        _give_up_due(turn, state, old, "disabled", "the reflex was disabled first")
    elif not state.enabled:
        state.cursor, state.enabled_at = max(state.cursor, turn.now), turn.now
    elif old is None or not schedule.same_schedule(old.trigger, reflex.trigger):
        _give_up_due(turn, state, old, "edited", "the schedule was changed first")
    state.version, state.enabled = compiled.version, reflex.enabled
    state.next_at = occurrences.upcoming(reflex, state)
    patience = reflex.policy.stale_after
    if state.stale and not (state.enabled and patience and state.quiet_since + patience <= turn.now):
        state.stale = False
        turn.tell("reflex.live", state.id)
    if lane.lines:  # its limits may be wider now
        lane.ready.update(lane.lines)
        turn.work.ready[state.id] = lane
    return lane


def _remove(turn: Turn, lane: Lane, definition: str) -> None:
    state = turn.state_of(lane)
    _give_up_due(turn, state, _parsed(definition), "edited", "the reflex was removed first")
    state.removed, state.enabled, state.next_at = True, False, None
    for run in reversed(list(lane.runs.values())):
        runs.cancel(turn, run, "removal", "the reflex was removed")
    set_timers(turn.work, turn.rules, lane)


def _give_up_due(turn: Turn, state: ReflexState, old: Reflex | None, reason: SkipReason, why: str) -> None:
    """What the old schedule owed, as after downtime, does not run. A row says so."""
    if old is not None and state.enabled:
        span, _ = schedule.newest_between(old.trigger, state.cursor, turn.now, 0)
        if span and not (span.count == 1 and span.first.key == state.last_key):
            occurrences.skip_span(turn, state, span, reason, why)
    state.cursor = max(state.cursor, turn.now)


def _parsed(definition: str) -> Reflex | None:
    try:
        return Reflex.model_validate_json(definition)
    except ValidationError:  # its time zone may be gone
        return None


def _take_over(turn: Turn) -> None:
    """Work that is safe to pick up need not wait for the old leader's leases."""
    work = turn.work
    for run in work.runs.values():
        if run.token is not None:
            run.due = turn.now
            turn.runs[run.id] = run
            work.run_timers.set(run.id, turn.now)
    for reflex_id, compiled in turn.rules.reflexes.items():
        for key in work.lanes[reflex_id].foreign if compiled.effect.resumable else ():
            task = turn.tasks[key] = work.tasks[key]
            task.due = turn.now
            work.task_timers.set(key, turn.now)
