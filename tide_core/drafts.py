"""A reflex before it is saved, as a form or a language model fills it in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from tide_core.errors import TideError
from tide_core.model.base import MAX_DURATION, JsonMap, Model, Name, parse_instant
from tide_core.model.problems import validated
from tide_core.model.reflex import EffectCall, Filled, Reflex, Selection
from tide_core.model.trigger import ClockTrigger, CronTrigger, Trigger
from tide_core.model.zones import ZoneName, zone

DraftTriggerKind = Literal["clock", "cron", "interval", "fact", "manual", "timer"]
OptionalField = Literal["params", "select", "when"]

_Amount = Annotated[float, Field(strict=True, ge=0, le=MAX_DURATION.total_seconds(), allow_inf_nan=False)]


class Timer(Model):
    """Once, this long after the draft is saved."""

    hours: _Amount = 0
    minutes: _Amount = 0
    seconds: _Amount = 0

    @property
    def length(self) -> timedelta:
        return timedelta(hours=self.hours, minutes=self.minutes, seconds=self.seconds)

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if not timedelta() < self.length <= MAX_DURATION:
            raise ValueError("must be longer than 0 seconds and at most 100 years; set hours, minutes or seconds")
        return self


class DraftClock(ClockTrigger):
    time_zone: ZoneName | None = None  # type: ignore[assignment]
    """An IANA time zone. Default: the user's."""


class DraftCron(CronTrigger):
    time_zone: ZoneName | None = None  # type: ignore[assignment]
    """An IANA time zone. Default: the user's."""


class DraftTrigger(Trigger):
    """What wakes the reflex. Set exactly one key."""

    clock: DraftClock | None = None
    """A time on the local calendar: each day, week, month or year, or once."""
    cron: DraftCron | None = None
    """A cron schedule, for what `clock` cannot say."""
    timer: Timer | None = None
    """Once, this long after the draft is saved."""


class Draft(Model):
    """An automation that is not saved yet."""

    id: Name
    """A short name in lower case, with dashes."""
    intent: Filled
    """One sentence that says what it does."""
    trigger: DraftTrigger
    """What wakes it."""
    params: JsonMap | None = None
    """Constants, which templates see as `params`."""
    when: Filled | None = None
    """A CEL condition on the fact. For fact triggers only."""
    select: Selection | None = None
    """The rows that a run works on. Without it, a run has one task."""
    effect: EffectCall
    """The work that each task does."""


@dataclass(frozen=True, slots=True)
class Offer:
    """What a host lets a draft use, beyond `id`, `intent` and `effect`."""

    triggers: Collection[DraftTriggerKind] = get_args(DraftTriggerKind)
    fields: Collection[OptionalField] = ()

    def __post_init__(self) -> None:
        for given, known in ((self.triggers, get_args(DraftTriggerKind)), (self.fields, get_args(OptionalField))):
            if not set(given) <= set(known):
                raise ValueError(f"cannot offer {given!r}; list some of {', '.join(known)}")
        if not self.triggers:
            raise ValueError("an offer needs at least one kind of trigger")

    def read(self, document: Draft | Mapping[str, Any]) -> Draft:
        """The draft, if it is well formed and keeps to this offer."""
        draft = validated(Draft, document)
        if draft.trigger.kind not in self.triggers:
            message = f"trigger.{draft.trigger.kind}: is not offered; use {', '.join(self.triggers)}"
            raise TideError("invalid_reflex", message)
        for field in get_args(OptionalField):
            if field not in self.fields and getattr(draft, field):
                raise TideError("invalid_reflex", f"{field}: is not offered; leave it out")
        return draft

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of a draft, with only what is offered."""
        hidden = {*get_args(DraftTriggerKind), *get_args(OptionalField)} - {*self.triggers, *self.fields}
        schema = Draft.model_json_schema()
        for properties in (schema["properties"], schema["$defs"]["DraftTrigger"]["properties"]):
            for key in hidden & set(properties):
                del properties[key]
        return schema


def anchor_draft(draft: Draft | Mapping[str, Any], *, at: datetime | str, time_zone: str) -> Reflex:
    """The reflex that a draft stands for when it is saved at this instant, by a user in this zone."""
    draft = validated(Draft, draft)
    trigger = draft.trigger.model_dump(exclude_none=True)
    try:
        at, time_zone = parse_instant(at), zone(time_zone).key
        if draft.trigger.timer:
            trigger = {"clock": _one_shot(at + draft.trigger.timer.length, time_zone)}
    except (ValueError, OverflowError) as error:
        raise TideError("invalid_request", f"cannot anchor draft {draft.id}: {error}") from None
    for kind in {"clock", "cron"} & set(trigger):
        trigger[kind].setdefault("timeZone", time_zone)
    return validated(Reflex, {key: value for key, value in draft if value is not None} | {"trigger": trigger})


def _one_shot(due: datetime, time_zone: str) -> dict[str, str]:
    due += timedelta(microseconds=-due.microsecond % 1_000_000)
    local = due.astimezone(zone(time_zone))
    if local.fold:  # a local time that comes twice means the first, so the second can only be named in UTC
        local, time_zone = due.astimezone(UTC), "UTC"
    return {"at": local.replace(tzinfo=None).isoformat(), "timeZone": time_zone}
