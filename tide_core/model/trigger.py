"""What wakes a reflex."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationInfo, field_validator, model_validator

from tide_core.model.base import Duration, FieldError, Instant, Model, Name, Names, Text, exactly_one, shown
from tide_core.model.cron import parse_cron
from tide_core.model.zones import ZoneName, zone

Op = Literal["insert", "update", "delete"]

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_TIME = re.compile(r"([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?")
_LOCAL = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}(:[0-9]{2})?")
_DAY_FORMS = {
    "week": "a weekday, such as mon",
    "month": "a number from 1 to 31, or last",
    "year": 'a month and a day that exist, such as "12-25"',
}
_NAME: TypeAdapter[str] = TypeAdapter(Name)
_NAMES: TypeAdapter[tuple[str, ...]] = TypeAdapter(Names)


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _is_day_of_year(text: str) -> bool:
    return _is_date(f"2000-{text}")  # a leap year


def _skip_date(value: object) -> str:
    text = value.isoformat() if isinstance(value, date) else value
    if isinstance(text, str) and (_is_date(text) or _is_day_of_year(text)):
        return text
    raise ValueError(f'{shown(value)} is not a date; write "2026-12-25", or "12-25" for each year')


SkipDates = Annotated[
    tuple[Annotated[str, BeforeValidator(_skip_date)], ...], AfterValidator(lambda dates: tuple(sorted(set(dates))))
]


class ClockTrigger(Model):
    """A time on the local calendar: each day, week, month or year, or once."""

    every: Literal["day", "week", "month", "year"] | None = None
    """How often it fires. Leave it out to fire once."""
    day: int | str | None = None
    """For a week: `mon` to `sun`. For a month: 1 to 31, or `last`. For a year: `MM-DD`.
    A day past the month's end means its last day."""
    at: Text
    """The local time, as `03:00`. Without `every`: the local date and time, as `2026-09-14T09:00`.
    Seconds are optional."""
    time_zone: ZoneName
    """An IANA time zone, such as `Europe/Vienna` or `UTC`."""
    skip_dates: SkipDates = ()
    """Local dates on which the run is recorded as skipped: `2026-12-25`, or `12-25` for each year."""

    @model_validator(mode="before")
    @classmethod
    def _time_as_text(cls, data: Any) -> Any:
        at = data.get("at") if isinstance(data, Mapping) else None
        if isinstance(at, datetime) and at.tzinfo:
            name = data.get("timeZone", data.get("time_zone"))
            if not isinstance(name, str) or at.replace(tzinfo=zone(name), fold=0).utcoffset() != at.utcoffset():
                raise FieldError("at", f"{at} has another offset than `timeZone`; write the local time with none")
            at = at.replace(tzinfo=None)
        if isinstance(at, date | time):
            return {**data, "at": at.isoformat().removesuffix(":00")}
        return data

    @field_validator("day", mode="before")
    @classmethod
    def _day_fits_every(cls, day: object, info: ValidationInfo) -> object:
        every = info.data.get("every")
        if day is None or "every" not in info.data:
            return None
        if every not in _DAY_FORMS:
            raise ValueError("goes with `every: week`, `month` or `year` only; remove it")
        text = day.lower() if isinstance(day, str) else shown(day)
        if every == "week" and any(text in (name, name[:3]) for name in WEEKDAYS):
            return text[:3]
        if every == "month" and re.fullmatch(r"last|0?[1-9]|[12][0-9]|3[01]", text):
            return text if text == "last" else int(text)
        if every == "year" and _is_day_of_year(text):
            return text
        raise ValueError(f"{shown(day)} is not a day of the {every}; write {_DAY_FORMS[every]}")

    @field_validator("at")
    @classmethod
    def _at_fits_every(cls, at: str, info: ValidationInfo) -> str:
        if "every" not in info.data:
            return at
        if info.data["every"]:
            if not _TIME.fullmatch(at):
                raise ValueError(f'{shown(at)} is not a time of day; write one from "00:00" to "23:59"')
            padded = at.zfill(5 if at.count(":") == 1 else 8)
            return padded[:5] + padded[5:].removesuffix(":00")
        if not _LOCAL.fullmatch(at):
            raise ValueError(
                f'{shown(at)} is not a local date and time; write "2026-09-14T09:00", with no offset, to fire once, '
                "or add `every` to repeat"
            )
        if not (_is_date(at[:10]) and _TIME.fullmatch(at[11:]) and "0002" <= at[:4] <= "9998"):
            raise ValueError(f"{shown(at)} does not exist on the calendar; correct the date or the time")
        return at

    @model_validator(mode="after")
    def _has_day(self) -> Self:
        if self.day is None and self.every in _DAY_FORMS:
            raise FieldError("day", f"is required with `every: {self.every}`; write {_DAY_FORMS[self.every]}")
        return self


class CronTrigger(Model):
    """A schedule as a Kubernetes CronJob writes it."""

    schedule: Text
    """Five fields (minute, hour, day of month, month, day of week), or a macro such as `@daily`.
    `L` (last) and `#` (nth weekday) work too."""
    time_zone: ZoneName = "UTC"
    """An IANA time zone, such as `Europe/Vienna`. Default: UTC."""
    skip_dates: SkipDates = ()
    """Local dates on which the runs are recorded as skipped: `2026-12-25`, or `12-25` for each year."""

    @field_validator("schedule")
    @classmethod
    def _parses(cls, schedule: str) -> str:
        schedule = " ".join(schedule.split())
        parse_cron(schedule)
        return schedule


class IntervalTrigger(Model):
    """A fixed grid in real time: slot n is at `epoch` plus n times `every`."""

    every: Duration
    """The length of a slot, such as `5m`. At least `1s`."""
    epoch: Instant = UNIX_EPOCH
    """The instant of slot 0, which aligns the grid. Default: 1970-01-01T00:00:00Z."""

    @field_validator("every")
    @classmethod
    def _not_too_short(cls, every: timedelta) -> timedelta:
        if every < timedelta(seconds=1):
            raise ValueError(f"must be at least 1s; found {every.total_seconds()}s")
        return every


class FactTrigger(Model):
    """Something that happened. Set one of `entity`, `signal` and `run`."""

    entity: Name | None = None
    """Wake on writes to this entity, such as a table."""
    op: Op | None = None
    """With `entity`: only this kind of write. Default: all."""
    signal: str | tuple[str, ...] | None = None
    """Wake on the signal of this name, or on any in a list of names."""
    run: Name | None = None
    """Wake when a run of this reflex settles."""
    result: Literal["Succeeded", "Failed"] | None = None
    """With `run`: only runs with this result. Default: all."""

    @property
    def signals(self) -> tuple[str, ...]:
        return (self.signal,) if isinstance(self.signal, str) else self.signal or ()

    @field_validator("signal", mode="before")
    @classmethod
    def _one_or_many(cls, signal: object) -> object:
        if signal is None:
            return None
        if not isinstance(signal, list | tuple):
            return _NAME.validate_python(signal)
        names = _NAMES.validate_python(signal)
        if not names:
            raise ValueError("is an empty list, which nothing can match; name a signal")
        return names[0] if len(names) == 1 else names

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        source = exactly_one(self, "entity", "signal", "run")
        if self.op and source != "entity":
            raise FieldError("op", f"goes with `entity`, not with `{source}`; remove it")
        if self.result and source != "run":
            raise FieldError("result", f"goes with `run`, not with `{source}`; remove it")
        return self


class ManualTrigger(Model):
    """Nothing but a request to fire it."""


class Trigger(Model, revalidate_instances="subclass-instances"):  # a draft's trigger is not a reflex's
    """What wakes the reflex. Set exactly one key."""

    clock: ClockTrigger | None = None
    """A time on the local calendar: each day, week, month or year, or once."""
    cron: CronTrigger | None = None
    """A schedule as a Kubernetes CronJob writes it."""
    interval: IntervalTrigger | None = None
    """A fixed grid in real time."""
    fact: FactTrigger | None = None
    """A write, a signal, or the end of another reflex's run."""
    manual: ManualTrigger | None = None
    """Run only when fired by hand. Write `manual: {}`."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.model_fields_set == {"manual"} and self.manual is None:
            raise FieldError("manual", "is empty; write `manual: {}`")
        exactly_one(self, *type(self).model_fields)
        return self

    @property
    def kind(self) -> str:
        return exactly_one(self, *type(self).model_fields)
