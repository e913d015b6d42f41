"""When a trigger fires. The engine and every tool ask here, so they cannot disagree.

A trigger is the model or its document. One that is not a schedule has no occurrences.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from tide_core.model.cron import parse_cron
from tide_core.model.problems import validated
from tide_core.model.trigger import UNIX_EPOCH, Trigger
from tide_core.schedule.clock import Clock, Once
from tide_core.schedule.cron import Cron
from tide_core.schedule.grid import Grid
from tide_core.schedule.timeline import END, Occurrence, Timeline, ticks
from tide_core.schedule.words import in_words

__all__ = [
    "Occurrence",
    "Span",
    "describe",
    "is_scheduled",
    "is_skip_date",
    "newest_between",
    "next_occurrence",
    "occurrences_between",
    "previous_occurrence",
    "same_schedule",
    "slot_of",
]

TriggerInput = Trigger | Mapping[str, Any]

_CACHED = 32_768  # well above the 10,000 reflexes of a large installation


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of occurrences that is counted and not listed."""

    count: int
    first: Occurrence
    last: Occurrence


def occurrences_between(
    trigger: TriggerInput, after: datetime, through: datetime, limit: int | None = None
) -> list[Occurrence]:
    """Those in `(after, through]`, oldest first; with `limit`, only the oldest that many."""
    timeline = _timeline(trigger)
    return list(islice(timeline.forward(ticks(after), ticks(through)), limit)) if timeline else []


def next_occurrence(trigger: TriggerInput, after: datetime) -> Occurrence | None:
    """The first one strictly after `after`."""
    timeline = _timeline(trigger)
    return next(timeline.forward(ticks(after), END), None) if timeline else None


def previous_occurrence(trigger: TriggerInput, before: datetime) -> Occurrence | None:
    """The last one strictly before `before`."""
    timeline = _timeline(trigger)
    return next(timeline.backward(-1, ticks(before) - 1), None) if timeline else None


def newest_between(
    trigger: TriggerInput, after: datetime, through: datetime, count: int
) -> tuple[Span | None, list[Occurrence]]:
    """Splits `(after, through]` into a span of older occurrences and the newest `count`, oldest first."""
    timeline = _timeline(trigger)
    if timeline is None:
        return None, []
    bounds = ticks(after), ticks(through)
    newest = list(islice(timeline.backward(*bounds), count + 1))
    older = None
    if len(newest) > count:
        older = Span(timeline.count(*bounds) - count, next(timeline.forward(*bounds)), newest.pop())
    return older, newest[::-1]


def is_scheduled(trigger: TriggerInput) -> bool:
    model = _model(trigger)
    return model.fact is None and model.manual is None


def is_skip_date(trigger: TriggerInput, occurrence: Occurrence) -> bool:
    model = _model(trigger)
    calendar = model.clock or model.cron
    if not (calendar and calendar.skip_dates and (timeline := _timeline(model))):
        return False
    day = timeline.local_date(occurrence).isoformat()
    return day in calendar.skip_dates or day[5:] in calendar.skip_dates


def slot_of(trigger: TriggerInput, occurrence: Occurrence) -> int | None:
    """On an interval, the number of the slot in which it lies."""
    interval = _model(trigger).interval
    return (occurrence.at - interval.epoch) // interval.every if interval else None


def same_schedule(a: TriggerInput, b: TriggerInput) -> bool:
    """Whether an edit from one to the other leaves the occurrences as they are, `skipDates` aside."""
    first, second = _timeline(a), _timeline(b)
    return (first and first.form) == (second and second.form)


def describe(trigger: TriggerInput) -> str:
    """The trigger in a few words: `every day at 03:00 Europe/Vienna`."""
    return in_words(_model(trigger))


def _model(trigger: TriggerInput) -> Trigger:
    return trigger if isinstance(trigger, Trigger) else validated(Trigger, trigger)


def _timeline(trigger: TriggerInput) -> Timeline | None:
    model = _model(trigger)
    if model.interval:
        return _grid(model.interval.every, model.interval.epoch)
    if model.cron:
        return _cron(model.cron.schedule, model.cron.time_zone)
    if model.clock:
        return _clock(model.clock.every, model.clock.day, model.clock.at, model.clock.time_zone)
    return None


@lru_cache(maxsize=_CACHED)
def _grid(every: timedelta, epoch: datetime) -> Timeline:
    return Grid(every, epoch, ZoneInfo("UTC"))


@lru_cache(maxsize=_CACHED)
def _cron(schedule: str, zone: str) -> Timeline:
    fields = parse_cron(schedule)
    return Grid(fields, UNIX_EPOCH, ZoneInfo(zone)) if isinstance(fields, timedelta) else Cron(fields, ZoneInfo(zone))


@lru_cache(maxsize=_CACHED)
def _clock(every: str | None, day: int | str | None, at: str, zone: str) -> Timeline:
    return Clock(every, day, at, ZoneInfo(zone)) if every else Once(at, ZoneInfo(zone))
