"""What an edit does to the coming runs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, zip_longest
from zoneinfo import ZoneInfo

from tide_core.model.reflex import Reflex
from tide_core.model.trigger import Trigger
from tide_core.schedule import (
    Occurrence,
    describe,
    is_skip_date,
    newest_between,
    next_occurrence,
    previous_occurrence,
    same_schedule,
)
from tide_operator.review.coming import coming, local_time
from tide_operator.review.diff.change import Change, Rank, listing
from tide_operator.review.findings import count
from tide_operator.review.offsets import zone_of

SHOWN = 3
_SAMPLE = 6
_SKIPPED = 2000  # occurrences on skip dates that are looked past
_WINDOW, _YEAR = timedelta(days=28), timedelta(days=366)
_PERIODS: dict[str, Callable[[datetime], Hashable]] = {
    "year": lambda local: local.year,
    "month": lambda local: (local.year, local.month),
    "week": lambda local: local.isocalendar()[:2],
    "day": lambda local: local.date(),
}


@dataclass(frozen=True, slots=True)
class Runs:
    """A Reflex's runs around the present."""

    last: Occurrence | None
    next: list[Occurrence]
    zone: ZoneInfo

    @classmethod
    def of(cls, reflex: Reflex, now: datetime, taken: Occurrence | None = None) -> "Runs":
        """A key that is `taken` gets no second run."""
        trigger = reflex.trigger
        if not reflex.enabled:
            return cls(None, [], zone_of(trigger))
        ahead = islice(coming(trigger, now), _SKIPPED)
        running = (each for each in ahead if not is_skip_date(trigger, each) and not (taken and each.key == taken.key))
        last = previous_occurrence(trigger, now + timedelta(microseconds=1))
        return cls(last, list(islice(running, _SAMPLE)), zone_of(trigger))

    def when(self, occurrence: Occurrence) -> str:
        return local_time(occurrence.at, self.zone)

    @property
    def shown(self) -> list[str]:
        return [self.when(occurrence) for occurrence in self.next[:SHOWN]]


def compare_schedules(change: Change, old: Reflex, new: Reflex, now: datetime) -> None:
    """For two scheduled triggers."""
    _skip_dates(change, old.trigger, new.trigger)
    if same_schedule(old.trigger, new.trigger):
        return
    before = Runs.of(old, now)
    after = Runs.of(new, now, taken=before.last)
    if before.next and _only_form_differs(old.trigger, new.trigger, now):
        rekeyed = "; its runs get other keys, and so other idempotency keys" * (before.next != after.next)
        change.say(Rank.REST, f"keeps its times, with the trigger {new.trigger.kind}{rekeyed}")
    else:
        outcome = filter(None, (_move(old.trigger, new.trigger), _next_run(before, after), _rate(old, new, now)))
        change.say(Rank.SCHEDULE, "; ".join(outcome))
    if before.last and new.enabled and (first := next_occurrence(new.trigger, now)) and first.key == before.last.key:
        change.say(Rank.SCHEDULE, f"has run on {before.when(before.last)}, so it does not run on {after.when(first)}")
    if before.next and after.next:
        _drops_and_doubles(change, before, after)


def _only_form_differs(old: Trigger, new: Trigger, now: datetime) -> bool:
    """As with daily at 03:00 as a clock and as cron."""
    if old.kind == new.kind or _skipped(old) != _skipped(new):
        return False
    if _runs_within(old, now, _YEAR) != _runs_within(new, now, _YEAR):
        return False
    first, second = ((each.at for each in islice(coming(trigger, now), 400)) for trigger in (old, new))
    return all(a == b for a, b in zip_longest(first, second))


def _skipped(trigger: Trigger) -> set[str]:
    calendar = trigger.clock or trigger.cron
    return set(calendar.skip_dates if calendar else ())


def _skip_dates(change: Change, old: Trigger, new: Trigger) -> None:
    if added := sorted(_skipped(new) - _skipped(old)):
        change.say(Rank.SCHEDULE, f"now skips {listing(added)}")
    if dropped := sorted(_skipped(old) - _skipped(new)):
        change.say(Rank.SCHEDULE, f"no longer skips {listing(dropped)}")


def _move(old: Trigger, new: Trigger) -> str:
    a, b = old.clock, new.clock
    if a and b and (a.every, a.day) == (b.every, b.day):
        zone = "" if a.time_zone == b.time_zone else f" {a.time_zone}"
        return f"moves from {a.at}{zone} to {b.at} {b.time_zone}"
    return f"runs {describe(new)} instead of {describe(old)}"


def _next_run(before: Runs, after: Runs) -> str:
    if not after.next:
        return "no run is left" if before.next else ""
    if not before.next:
        return f"the next run is on {after.shown[0]}"
    shift = after.next[0].at - before.next[0].at
    if not shift:
        return "the next run stays where it is"
    return f"the next run is {length(abs(shift))} {'earlier' if shift.days < 0 else 'later'}"


def length(span: timedelta) -> str:
    """In its largest unit and the one below it: `1 day 6 hours`."""
    left = round(span.total_seconds())
    parts: list[str] = []
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        number, left = divmod(left, size)
        if number or parts:
            parts.append(count(number, unit) if number else "")
    return " ".join(filter(None, parts[:2])) or "under a second"


def _runs_within(trigger: Trigger, now: datetime, window: timedelta) -> int:
    span, _ = newest_between(trigger, now, now + window, 0)
    return span.count if span else 0


def _rate(old: Reflex, new: Reflex, now: datetime) -> str:
    before, after = (_runs_within(reflex.trigger, now, _WINDOW) for reflex in (old, new))
    if abs(after - before) <= 1 or not (old.enabled and new.enabled):
        return ""
    return f"that is {count(after, 'run')} in the next {_WINDOW.days} days instead of {before:,}"


def _drops_and_doubles(change: Change, before: Runs, after: Runs) -> None:
    """Where both run at most once a day (or week, month, year), an edit between their times loses or repeats one."""

    def period(name: str, occurrence: Occurrence | None) -> Hashable:
        return occurrence and _PERIODS[name](occurrence.at.astimezone(after.zone))

    def fits(name: str, runs: Runs) -> bool:
        sample = [*filter(None, [runs.last]), *runs.next]
        return len({period(name, each) for each in sample}) == len(sample) > 2

    name = next((name for name in _PERIODS if fits(name, before) and fits(name, after)), None)
    if name is None:
        return
    old, new = before.next[0], after.next[0]
    if before.last and period(name, new) == period(name, before.last):
        times = f"at {before.when(before.last)} and again at {after.when(new)}"
        change.say(Rank.LOSS, f"runs twice in one {name} if this is applied now: {times}")
    elif period(name, old) == period(name, after.last):
        change.say(Rank.LOSS, f"loses its run of {before.when(old)} if this is applied now, as the new time has passed")
    elif period(name, old) == period(name, new) and new.at < old.at:
        change.notes.append(f"Applied between {after.when(new)} and {before.when(old)}, this drops that {name}'s run.")
    elif period(name, old) == period(name, new) and new.at > old.at and new.key != old.key:
        change.notes.append(f"Applied between {before.when(old)} and {after.when(new)}, this runs twice that {name}.")
