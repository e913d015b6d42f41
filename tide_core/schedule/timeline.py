"""What every kind of schedule can answer.

Schedules count in whole microseconds ("ticks"), which cannot overflow and never compare by wall time.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

TICK = timedelta(microseconds=1)
SECOND = 1_000_000
DAY = 86_400 * SECOND

# Calendars stop a year short of datetime's own limits, so that no offset can push them over.
FIRST_DAY = date(2, 1, 1)
LAST_DAY = date(9998, 12, 31)

_ORIGIN = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One firing of a schedule. A reflex has at most one run for each key."""

    key: str
    at: datetime


def ticks(instant: datetime) -> int:
    if instant.utcoffset() is None:
        raise ValueError(f"{instant} has no time zone; pass an aware datetime")
    return (instant - _ORIGIN) // TICK


def instant_at(tick: int) -> datetime:
    return _ORIGIN + timedelta(microseconds=tick)


def local_ticks(local: datetime, zone: ZoneInfo) -> int:
    """The clock rule: a time in a gap moves forward by the gap, and a repeated one takes the first (fold 0)."""
    return ticks(local.replace(tzinfo=zone))


def day_near(tick: int) -> int:
    """The ordinal of its date in UTC, held within the calendar. A local date is at most one day away."""
    return min(max(tick // DAY + 1, FIRST_DAY.toordinal()), LAST_DAY.toordinal())


END = ticks(datetime.max.replace(tzinfo=UTC))


class Timeline(ABC):
    """A schedule. Every range is `(after, through]`."""

    form: Hashable
    """Equal for two ways of writing one schedule."""

    @abstractmethod
    def forward(self, after: int, through: int) -> Iterator[Occurrence]: ...

    @abstractmethod
    def backward(self, after: int, through: int) -> Iterator[Occurrence]: ...

    @abstractmethod
    def count(self, after: int, through: int) -> int: ...

    @abstractmethod
    def local_date(self, occurrence: Occurrence) -> date:
        """The date that it was scheduled for, even if a gap moved it past midnight."""


class Numbered(Timeline):
    """A schedule whose nth occurrence can be computed, so that any range is settled by arithmetic."""

    numbers: range

    @abstractmethod
    def occurrence(self, number: int) -> Occurrence: ...

    @abstractmethod
    def first_after(self, tick: int) -> int:
        """The number of the first occurrence after `tick`; it may lie outside `numbers`."""

    def _between(self, after: int, through: int) -> range:
        stop = self.numbers.stop if through >= END else min(self.first_after(through), self.numbers.stop)
        return range(max(self.first_after(after), self.numbers.start), stop)

    def forward(self, after: int, through: int) -> Iterator[Occurrence]:
        return map(self.occurrence, self._between(after, through))

    def backward(self, after: int, through: int) -> Iterator[Occurrence]:
        return map(self.occurrence, reversed(self._between(after, through)))

    def count(self, after: int, through: int) -> int:
        return len(self._between(after, through))
