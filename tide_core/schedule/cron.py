"""`cron`: times of day on matching days, found a whole day at a time.

cronsim says which local times match. Turning them into instants is done here, by Tide's own rule for
gaps and repeats.
"""

from bisect import bisect_right
from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim

from tide_core.model.base import format_instant
from tide_core.schedule.timeline import (
    DAY,
    FIRST_DAY,
    LAST_DAY,
    SECOND,
    Occurrence,
    Timeline,
    day_near,
    instant_at,
    local_ticks,
    ticks,
)

_FIRST, _LAST = FIRST_DAY.toordinal(), LAST_DAY.toordinal()


@lru_cache(maxsize=4096)
def _bounds(zone: ZoneInfo, day: int) -> tuple[int, int, bool]:
    """When a local day starts and ends, and whether the offset is steady from the day before to the day after."""
    before, start, end, after = (local_ticks(datetime.fromordinal(day + n), zone) for n in (-1, 0, 1, 2))
    return start, end, start - before == end - start == after - end == DAY


@lru_cache(maxsize=4096)
def _times(hours: frozenset[int], minutes: frozenset[int]) -> tuple[int, ...]:
    return tuple(sorted((hour * 60 + minute) * 60 * SECOND for hour in hours for minute in minutes))


class Cron(Timeline):
    def __init__(self, fields: CronSim, zone: ZoneInfo) -> None:
        self._fields = fields
        self._zone = zone
        self._times = _times(frozenset(fields.hours), frozenset(fields.minutes))
        self._follows_real_time = len(fields.hours) == 24
        self._near_a_change = lru_cache(maxsize=4)(self._resolve_day)
        self.form = (self._times, frozenset(fields.months), _day_form(fields), zone.key)

    def forward(self, after: int, through: int) -> Iterator[Occurrence]:
        for start, times, places in self._days(after, through, 1):
            for place in places:
                yield _occurrence(start + times[place])

    def backward(self, after: int, through: int) -> Iterator[Occurrence]:
        for start, times, places in self._days(after, through, -1):
            for place in reversed(places):
                yield _occurrence(start + times[place])

    def count(self, after: int, through: int) -> int:
        return sum(len(places) for _, _, places in self._days(after, through, 1))

    def local_date(self, occurrence: Occurrence) -> date:
        local = occurrence.at.astimezone(self._zone)
        if (
            self._matches(local.toordinal())
            and local.hour in self._fields.hours
            and local.minute in self._fields.minutes
        ):
            return local.date()
        # A gap moved it, so it was meant by the offset that held before.
        day = timedelta(days=1)
        return ((occurrence.at - day).astimezone(self._zone) + day).date()

    def _matches(self, ordinal: int) -> bool:
        day = date.fromordinal(ordinal)
        return _FIRST <= ordinal <= _LAST and day.month in self._fields.months and self._fields.match_day(day)

    def _days(self, after: int, through: int, step: int) -> Iterator[tuple[int, Sequence[int], range]]:
        """For each local day: its start, its times since then, and which of those lie in the range."""
        for day in self._candidates(day_near(after) - 1, day_near(through) + 1, step):
            start, end, steady = _bounds(self._zone, day)
            if end <= after or start > through or (steady and not self._matches(day)):
                continue
            times = self._times if steady else self._near_a_change(day)
            yield start, times, range(bisect_right(times, after - start), bisect_right(times, through - start))

    def _candidates(self, first: int, last: int, step: int) -> Iterator[int]:
        """The days from `first` to `last` that match, and their neighbours, into which a change of offset can reach."""
        day = (first if step > 0 else last) - step
        done = day
        while first - 1 <= day <= last + 1:
            today = date.fromordinal(day)
            if today.month not in self._fields.months:
                day += monthrange(today.year, today.month)[1] - today.day + 1 if step > 0 else -today.day
                continue
            if self._fields.match_day(today):
                for near in (day - step, day, day + step):
                    if (near - done) * step > 0 and first <= near <= last:
                        done = near
                        yield near
            day += step

    def _resolve_day(self, day: int) -> tuple[int, ...]:
        start, end, _ = _bounds(self._zone, day)
        found = set()
        for source in filter(self._matches, (day - 1, day, day + 1)):
            midnight = datetime.fromordinal(source).replace(tzinfo=self._zone)
            for time in self._times:
                local = midnight + timedelta(microseconds=time)
                first, second = ticks(local), ticks(local.replace(fold=1))
                if not self._follows_real_time:
                    found.add(first)
                elif first <= second:  # in a gap, the two readings come the other way round
                    found.update((first, second))
        return tuple(sorted(tick - start for tick in found if start <= tick < end))


def _occurrence(tick: int) -> Occurrence:
    at = instant_at(tick)
    return Occurrence(format_instant(at), at)


def _day_form(fields: CronSim) -> object:
    """The two day fields as alternatives, or None for every day."""
    weekdays = frozenset(day % 7 if isinstance(day, int) else (day[0] % 7, day[1]) for day in fields.weekdays)
    all_days, all_weekdays = fields.days >= set(range(1, 32)), weekdays >= set(range(7))
    if (all_days and all_weekdays) or (not fields.day_and and (all_days or all_weekdays)):
        return None
    return frozenset(() if all_days else fields.days), frozenset(() if all_weekdays else weekdays)
