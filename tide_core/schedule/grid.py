"""`interval`: slot n is at `epoch + n * every`, from slot 0."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from tide_core.model.base import format_instant
from tide_core.schedule.timeline import END, TICK, Numbered, Occurrence, day_near, instant_at, ticks


class Grid(Numbered):
    def __init__(self, every: timedelta, epoch: datetime, zone: ZoneInfo) -> None:
        self._every = every // TICK
        self._epoch = ticks(epoch)
        self._zone = zone
        self.form = (every, epoch)
        self.numbers = range(self.first_after(END))

    def occurrence(self, number: int) -> Occurrence:
        at = instant_at(self._epoch + number * self._every)
        return Occurrence(format_instant(at), at)

    def first_after(self, tick: int) -> int:
        return (tick - self._epoch) // self._every + 1

    def local_date(self, occurrence: Occurrence) -> date:
        try:
            return occurrence.at.astimezone(self._zone).date()
        except OverflowError:
            return date.fromordinal(day_near(ticks(occurrence.at)))
