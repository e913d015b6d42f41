"""A reflex: one trigger, an optional selection of rows, one effect."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tide_core.model.base import (
    MAX_BYTES,
    FieldError,
    Flag,
    Json,
    JsonMap,
    Model,
    Name,
    Names,
    Text,
    exactly_one,
    format_duration,
    parse_duration,
    shown,
)
from tide_core.model.policy import DEFAULT_LATE_AFTER, Policy
from tide_core.model.trigger import Op, Trigger

ENGINE_SIGNALS = "tide."


def _not_reserved(signal: str) -> str:
    if signal.startswith(ENGINE_SIGNALS):
        raise ValueError(f"{shown(signal)} is reserved: only Tide raises `tide.*` signals; choose another name")
    return signal


def _not_a_template(name: str) -> str:
    if "${" in name:
        raise ValueError(
            f"{shown(name)} cannot be a template, since loops are found by name; write one `then` entry for each name"
        )
    return name


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Filled = Annotated[Text, AfterValidator(_not_blank)]
FixedName = Annotated[Name, AfterValidator(_not_a_template)]
EmittedSignals = Annotated[Names, AfterValidator(lambda names: tuple(map(_not_reserved, names)))]


class Selection(Model):
    """The rows that a run works on."""

    query: Json
    """A template, whose value goes to the host's `select`."""
    mode: Literal["each", "batch"] = "each"
    """`each` (the default) makes a task for each row; `batch` makes one task with all of them."""
    unit_key: Name | None = None
    """The column that names a row, such as `id`. Required with `mode: each`."""

    @model_validator(mode="after")
    def _names_its_rows(self) -> Self:
        if self.mode == "each" and self.unit_key is None:
            raise FieldError("unitKey", "is required: name the column that identifies a row, or set `mode: batch`")
        return self


class Emit(Model):
    """A fact to store: a signal with its `payload`, or a write to an entity with its `op` and `row`."""

    signal: Annotated[FixedName, AfterValidator(_not_reserved)] | None = None
    """The name of the signal."""
    payload: Json = None
    """With `signal`: a template for its payload."""
    entity: FixedName | None = None
    """The entity that was written."""
    op: Op | None = None
    """With `entity`: the kind of write."""
    row: Json = None
    """With `entity`: a template for the row."""
    after: Text | None = None
    """Delays the fact: a duration such as `3d`, or a template for one."""
    dedupe_key: Filled | None = None
    """A template. A second fact of this name with the same key is dropped."""

    @field_validator("after", mode="before")
    @classmethod
    def _duration_or_template(cls, after: object) -> object:
        if after is None or (isinstance(after, str) and "${" in after):
            return after
        return format_duration(parse_duration(after))

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kind = exactly_one(self, "signal", "entity")
        for field in ("op", "row") if kind == "signal" else ("payload",):
            if getattr(self, field) is not None:
                raise FieldError(field, f"does not go with `{kind}`; write {{signal, payload}} or {{entity, op, row}}")
        if kind == "entity" and self.op is None:
            raise FieldError("op", "is required with `entity`; write insert, update or delete")
        if not isinstance(self.row, dict | str | None):
            raise FieldError("row", f"must be a map, or a template for one; found {shown(self.row)}")
        return self


class Then(Model):
    """A fact to emit when the effect succeeds. Its templates see the effect's result as `output`."""

    when: Filled | None = None
    """A CEL condition. Default: always."""
    emit: Emit
    """The fact."""


class EffectCall(Model):
    """The work that each task does."""

    name: Name
    """The name under which the host offers the effect."""
    input: Json = Field(default_factory=dict)
    """A template, whose value goes to the handler."""
    then: Annotated[tuple[Then, ...], Field(max_length=100)] = ()
    """Facts to emit on success. They commit together with the attempt."""
    writes: Names | None = None
    """The entities that the effect writes, for finding loops. Overrides what the effect declares."""
    emits: EmittedSignals | None = None
    """The signals that the effect causes, for finding loops. Overrides what the effect declares."""


class Reflex(Model):
    """An automation, written as data."""

    id: Name
    """Unique among the loaded reflexes."""
    intent: Filled
    """One sentence that says what it does."""
    identity: Name | None = None
    """The tenant that it runs as. It sees only facts of the same identity."""
    trigger: Trigger
    """What wakes it."""
    params: JsonMap = Field(default_factory=dict)
    """Constants, which templates see as `params`."""
    when: Filled | None = None
    """A CEL condition on the fact. For fact triggers only."""
    select: Selection | None = None
    """The rows that a run works on. Without it, a run has one task."""
    effect: EffectCall
    """The work that each task does."""
    policy: Policy = Policy()
    """How runs are retried, ordered, limited and watched."""
    enabled: Flag = True
    """A disabled reflex finishes its open work and starts no more, unless it is fired by hand."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.trigger.fact is None:
            for field, value in (("when", self.when), ("policy.coalesce", self.policy.coalesce)):
                if value is not None:
                    raise FieldError(field, f"needs a `fact` trigger, but this one is `{self.trigger.kind}`; remove it")
        if (size := len(self.model_dump_json().encode())) > MAX_BYTES:
            raise ValueError(
                f"is {size} bytes as JSON, and the limit is 1 MiB; keep large data elsewhere and select it"
            )
        return self


def version_of(reflex: Reflex | Mapping[str, Any]) -> str:
    """A hash of the definition, the same however it is spelled, and whether or not it is enabled."""
    reflex = Reflex.model_validate(reflex)
    document = reflex.model_dump(mode="json", exclude={"enabled"}, exclude_defaults=True)
    # Leaving defaults out, rather than in, keeps versions stable when a release adds a field.
    if reflex.policy.catch_up == "skip" and reflex.policy.late_after == DEFAULT_LATE_AFTER:
        del document["policy"]["lateAfter"]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]
