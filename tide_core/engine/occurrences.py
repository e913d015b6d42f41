"""Opening a run, or a skipped row, for each occurrence that has come due."""

import hashlib
from datetime import datetime, timedelta

from pydantic_core import to_json

from tide_core import schedule
from tide_core.compiled import Compiled
from tide_core.engine import overlap, runs
from tide_core.engine.turn import RUNS_PER_TURN, Turn
from tide_core.engine.work import Lane
from tide_core.model.base import format_duration, format_instant
from tide_core.model.ledger import ReflexState, Run, SkipReason
from tide_core.model.reflex import Reflex
from tide_core.schedule import Occurrence, Span
from tide_core.values import YEARS

_LOOK_AHEAD = 5000  # occurrences, past those on skip dates


def opens_at(reflex: Reflex, occurrence: Occurrence) -> datetime:
    """The occurrence's instant, with its jitter."""
    if not reflex.policy.jitter:
        return occurrence.at
    digest = hashlib.sha256(f"{reflex.id}\0{occurrence.key}".encode()).digest()
    micros = int.from_bytes(digest[:8]) % (reflex.policy.jitter // timedelta(microseconds=1))
    return occurrence.at + timedelta(microseconds=micros)


def _next(reflex: Reflex, after: datetime) -> Occurrence | None:
    occurrence = schedule.next_occurrence(reflex.trigger, after)
    return occurrence if occurrence and occurrence.at.year in YEARS else None


def upcoming(reflex: Reflex, state: ReflexState, *, running: bool = False) -> datetime | None:
    """When the next occurrence opens; with `running`, the next that is not on a skip date."""
    after = state.cursor
    for _ in range(_LOOK_AHEAD if state.enabled else 0):
        if (occurrence := _next(reflex, after)) is None:
            break
        after = occurrence.at
        if running and schedule.is_skip_date(reflex.trigger, occurrence):
            # No whole day lies between two instants that are half a day apart.
            later = schedule.previous_occurrence(reflex.trigger, after + timedelta(hours=12))
            after = later.at if later and schedule.is_skip_date(reflex.trigger, later) else after
        elif occurrence.key != state.last_key:  # after an edit from 14:00 to 15:00, today's key is taken
            return opens_at(reflex, occurrence)
    return None


def occurrence_json(reflex: Reflex, occurrence: Occurrence) -> str:
    """`lagSeconds` and `lastSuccess` are filled in when the run starts."""
    previous = schedule.previous_occurrence(reflex.trigger, occurrence.at)
    document = {
        "key": occurrence.key,
        "at": format_instant(occurrence.at),
        "lagSeconds": 0.0,
        "slot": schedule.slot_of(reflex.trigger, occurrence),
        "previous": previous and format_instant(previous.at),
        "lastSuccess": None,
    }
    return to_json(document).decode()


def scheduled_run(turn: Turn, compiled: Compiled, occurrence: Occurrence) -> Run:
    run = runs.new_run(turn, turn.work.lanes[compiled.reflex.id].state, cause_of(occurrence))
    run.scheduled_at, run.occurrence_json = occurrence.at, occurrence_json(compiled.reflex, occurrence)
    return run


def cause_of(occurrence: Occurrence) -> str:
    return f"occurrence:{occurrence.key}"


async def open_due(turn: Turn) -> None:
    due = []
    room = RUNS_PER_TURN
    while room > 0 and (reflex_id := turn.work.occurrence_timers.pop(turn.now)) is not None:
        lane, compiled = turn.work.lanes[reflex_id], turn.rules.reflexes[reflex_id]
        through = _due_through(compiled.reflex, lane.state.cursor, turn.now)
        count = compiled.reflex.policy.max_catch_up
        older, newest = schedule.newest_between(compiled.reflex.trigger, lane.state.cursor, through, count)
        due.append((lane, compiled, through, older, newest))
        room -= len(newest) + 1
    if not due:
        return
    # A backfill, or the schedule before an edit, may have opened one of these keys.
    pairs = [(lane.state.id, cause_of(each)) for lane, _, _, _, newest in due for each in newest]
    taken = {(run.reflex_id, run.cause) for run in await (await turn.reader()).runs_caused(pairs)}
    for lane, compiled, through, older, newest in due:
        state = turn.state_of(lane)
        if older:
            why = f"only the newest {compiled.reflex.policy.max_catch_up} are caught up (maxCatchUp)"
            skip_span(turn, state, older, "catch_up", why)
        _open(turn, lane, compiled, [o for o in newest if (state.id, cause_of(o)) not in taken], state.last_key)
        state.cursor = through
        state.last_key = newest[-1].key if newest else state.last_key
        state.next_at = upcoming(compiled.reflex, state)
        turn.work.occurrence_timers.set(state.id, state.next_at)


def _due_through(reflex: Reflex, cursor: datetime, now: datetime) -> datetime:
    """Occurrences open in order, so one that its jitter still holds back holds those after it."""
    through = max(cursor, now - (reflex.policy.jitter or timedelta()))
    while reflex.policy.jitter and (occurrence := _next(reflex, through)):
        if opens_at(reflex, occurrence) > now:
            break
        through = occurrence.at
    return through


def _open(turn: Turn, lane: Lane, compiled: Compiled, due: list[Occurrence], last_key: str | None) -> None:
    reflex = compiled.reflex
    verdicts = [(each, _verdict(turn, reflex, each)) for each in due if each.key != last_key]
    latest = next((each for each, verdict in reversed(verdicts) if verdict is None), None)
    passed = []
    for occurrence, verdict in verdicts:
        if verdict is None and latest and occurrence is not latest and reflex.policy.catch_up == "latest":
            verdict = "catch_up", f"catchUp is `latest`, and {latest.key} was due too"
        run = scheduled_run(turn, compiled, occurrence)
        if verdict:
            runs.skip(turn, run, *verdict)
        else:
            passed.append(run)
    overlap.admit(turn, lane, compiled, passed)
    opened = sum(run.state == "pending" for run in passed)
    turn.report.materialized += opened
    turn.report.skipped_occurrences += len(verdicts) - opened


def _verdict(turn: Turn, reflex: Reflex, occurrence: Occurrence) -> tuple[SkipReason, str] | None:
    if (before := turn.settings.skip_before) and occurrence.at < before:
        return "skip_before", f"it lies before {format_instant(before)} (skipBefore)"
    if schedule.is_skip_date(reflex.trigger, occurrence):
        return "skip_date", "its date is in skipDates"
    late = turn.now - opens_at(reflex, occurrence)
    if (limit := reflex.policy.late_limit) is not None and late > limit:
        return "late", f"it is {format_duration(late)} late, and lateAfter is {format_duration(limit)}"
    return None


def skip_span(turn: Turn, state: ReflexState, span: Span, reason: SkipReason, why: str) -> None:
    """One row for many occurrences. Its cause is no occurrence's own, so each can still be backfilled."""
    # The cursor only moves forward, so the instants make the cause unique where keys could repeat after an edit.
    run = runs.new_run(turn, state, f"occurrence:{format_instant(span.first.at)}..{format_instant(span.last.at)}")
    run.scheduled_at = span.last.at
    which = f"{span.count} occurrences, {span.first.key} to {span.last.key},"
    runs.skip(turn, run, reason, f"{which if span.count > 1 else f'1 occurrence, {span.last.key},'} did not run: {why}")
    turn.report.skipped_occurrences += span.count
