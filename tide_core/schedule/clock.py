"""`clock`: one occurrence in each day, week, month or year, named by that period; or one in all."""

from calendar import monthrange
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from tide_core.model.trigger import WEEKDAYS
from tide_core.schedule.timeline import (
    FIRST_DAY,
    LAST_DAY,
    Numbered,
    Occurrence,
    day_near,
    instant_at,
    local_ticks,
    ticks,
)

_KEY_LENGTH = {"day": len("2026-03-07"), "week": len("2026-03-07"), "month": len("2026-03"), "year": len("2026")}


class Clock(Numbered):
    """Periods are counted in days (a day, a week) or in months (a month, a year), from an offset."""

    def __init__(self, every: str, day: int | str | None, at: str, zone: ZoneInfo) -> None:
        self._time = time.fromisoformat(at)
        self._zone = zone
        self._key_length = _KEY_LENGTH[every]
        self._day_of_month: int | None = None
        if every == "day":
            self._step, self._offset = 1, 0
        elif every == "week":
            self._step, self._offset = 7, 1 + [name[:3] for name in WEEKDAYS].index(str(day))  # day 1 is a Monday
        elif every == "month":
            self._step, self._offset, self._day_of_month = 1, 0, 31 if day == "last" else int(str(day))
        else:
            month, self._day_of_month = map(int, str(day).split("-"))
            self._step, self._offset = 12, month - 1
        self.form = (self._step, self._offset, self._day_of_month, self._time, zone.key)
        self.numbers = range(self._period(FIRST_DAY.toordinal() - 1) + 1, self._period(LAST_DAY.toordinal()) + 1)

    def _period(self, ordinal: int) -> int:
        """The number of the last period that starts on or before this day."""
        if self._day_of_month is None:
            return (ordinal - self._offset) // self._step
        day = date.fromordinal(ordinal)
        return (day.year * 12 + day.month - 1 - self._offset) // self._step

    def _date(self, number: int) -> date:
        place = number * self._step + self._offset
        if self._day_of_month is None:
            return date.fromordinal(place)
        year, month = divmod(place, 12)
        return date(year, month + 1, min(self._day_of_month, monthrange(year, month + 1)[1]))

    def _tick(self, day: date) -> int:
        return local_ticks(datetime.combine(day, self._time), self._zone)

    def occurrence(self, number: int) -> Occurrence:
        day = self._date(number)
        return Occurrence(day.isoformat()[: self._key_length], instant_at(self._tick(day)))

    def first_after(self, tick: int) -> int:
        # Yesterday's can still be ahead, west of Greenwich; none before it can.
        number = max(self._period(day_near(tick) - 1), self.numbers.start)
        while number in self.numbers and self._tick(self._date(number)) <= tick:
            number += 1
        return number

    def local_date(self, occurrence: Occurrence) -> date:
        start = date.fromisoformat((occurrence.key + "-01-01")[:10])
        if self._day_of_month is None:
            return start
        return self._date(start.year if self._step == 12 else self._period(start.toordinal()))


class Once(Numbered):
    numbers = range(1)

    def __init__(self, at: str, zone: ZoneInfo) -> None:
        self._local = datetime.fromisoformat(at)
        self._only = Occurrence(at, instant_at(local_ticks(self._local, zone)))
        self.form = self._only.at

    def occurrence(self, number: int) -> Occurrence:
        return self._only

    def first_after(self, tick: int) -> int:
        return int(tick >= ticks(self._only.at))

    def local_date(self, occurrence: Occurrence) -> date:
        return self._local.date()
