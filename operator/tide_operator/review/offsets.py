"""Scheduled local times that a change of offset removes or repeats."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from tide_core.model.cron import parse_cron
from tide_core.model.trigger import Trigger
from tide_core.schedule import occurrences_between

HORIZON_DAYS = 400
_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Shift:
    local: datetime  # on the wall clock
    change: timedelta  # positive if the time does not exist, negative if it comes twice

    @property
    def is_gap(self) -> bool:
        return self.change > timedelta(0)

    def __str__(self) -> str:
        return f"{self.local:%H:%M} {'does not exist' if self.is_gap else 'comes twice'} on {self.local:%Y-%m-%d}"


def zone_of(trigger: Trigger) -> ZoneInfo:
    calendar = trigger.clock or trigger.cron
    return ZoneInfo(calendar.time_zone if calendar else "UTC")


def shifts(trigger: Trigger, now: datetime) -> list[Shift]:
    """For each coming change of offset, the first scheduled time that it touches."""
    calendar = trigger.clock or trigger.cron
    if calendar is None or not (changes := _changes(calendar.time_zone, now.date())):
        return []
    if trigger.cron:
        fields = parse_cron(trigger.cron.schedule)
        if isinstance(fields, timedelta) or len(fields.hours) == 24:  # follows real time
            return []
    # In UTC, a schedule's instants are its wall-clock times.
    on_the_wall = trigger.model_copy(update={trigger.kind: calendar.model_copy(update={"time_zone": "UTC"})})
    tick = timedelta(microseconds=1)
    return [
        Shift(occurrence.at, change)
        for start, change in changes
        for occurrence in occurrences_between(on_the_wall, start - tick, start + abs(change) - tick, limit=1)
    ]


@cache
def _changes(name: str, today: date) -> list[tuple[datetime, timedelta]]:
    """Each change of offset: the first wall-clock time that it touches, and its size."""
    zone = ZoneInfo(name)

    def offset(instant: datetime) -> timedelta:
        return instant.astimezone(zone).utcoffset() or timedelta(0)

    def moment(day: datetime) -> datetime:
        minute = bisect_left(range(_DAY // _MINUTE), True, key=lambda n: offset(day + n * _MINUTE) != offset(day))
        return day + minute * _MINUTE

    changes = []
    for number in range(HORIZON_DAYS):
        day = datetime.combine(today, time(), UTC) + number * _DAY
        before, after = offset(day), offset(day + _DAY)
        if before != after:
            changes.append((moment(day) + min(before, after), after - before))
    return changes
