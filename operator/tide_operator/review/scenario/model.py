"""The form of a scenario file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from tide_core.model.base import Count, Duration, FieldError, Flag, Instant, Json, JsonMap, Model, Name, Text
from tide_core.model.ledger import RunResult, SkipReason
from tide_core.model.trigger import Op
from tide_operator.resources.base import NamespaceName

Number = Annotated[int, Field(strict=True, ge=0)]
Unit = Annotated[
    Text, BeforeValidator(lambda unit: str(unit) if type(unit) is int else unit, json_schema_input_type=str | int)
]


class Signal(Model):
    """A signal, as an Intake would make it."""

    name: Name
    payload: Json = Field(default_factory=dict)
    headers: dict[str, Text] = Field(default_factory=dict)
    dedupe_key: Name | None = None


class Write(Model):
    """A write, as an outbox would bring it."""

    entity: Name
    op: Op
    row: JsonMap = Field(default_factory=dict)
    dedupe_key: Name | None = None


class Fire(Model):
    """As `tide fire`."""

    reflex: Name
    input: Json = None


class Result(Model):
    """What an attempt of the effect comes to. The first entry that fits, and is not used up, answers."""

    unit: Unit | None = None
    """Only for the task of this row."""
    times: Count | None = None
    """Only for this many attempts."""
    output: Json = None
    """What the effect returns, which `then` sees."""
    error: Text | None = None
    """The attempt fails with this message."""
    permanent: Flag = False
    """With `error`: the task is not retried."""
    signals: tuple[Signal, ...] = ()
    """Signals that the effect itself causes."""
    writes: tuple[Write, ...] = ()
    """Writes that the effect itself causes."""


class Outage(Model):
    """The selection fails, and is tried again until other rows are given."""

    error: Text


class ExpectedRun(Model):
    """Only the keys that are written are checked."""

    result: RunResult | None = None
    at: Instant | None = None
    """When it was opened."""
    key: Unit | None = None
    """Its occurrence's key."""
    reason: SkipReason | None = None
    """Why it was skipped."""
    total: Number | None = None
    done: Number | None = None
    failed: Number | None = None


def _list_or(other: Any, item: Any) -> Any:
    """A union that is told apart by shape, so that a mistake gets one message and not one for each side."""
    many, one = TypeAdapter(list[item]), TypeAdapter(other)
    return PlainValidator(
        lambda value: (many if isinstance(value, list) else one).validate_python(value),
        json_schema_input_type=list[item] | other,
    )


Runs = Annotated[list[ExpectedRun] | int, _list_or(Number, ExpectedRun)]
Rows = Annotated[list[dict[str, Any]] | Outage, _list_or(Outage, JsonMap)]


class Expected(Model):
    """What one Reflex did since the last `expect`."""

    runs: Runs | None = None
    """The runs that were opened, ended or skipped: a list of them, or how many there are that were not skipped."""
    attempts: Number | None = None
    """How often the effect was called."""
    inputs: list[Json] | None = None
    """The effect's input at each call. Of a map, only the keys that are written are checked."""
    queries: list[Json] | None = None
    """The selection, as rendered for each run."""


class World(Model):
    rows: dict[str, Rows] = Field(default_factory=dict)
    """For each Reflex, what its selection answers from now on."""
    results: dict[str, list[Result]] = Field(default_factory=dict)
    """For each Reflex, what its effect comes to from now on. By default it succeeds."""


class Step(World):
    """Set exactly one key."""

    wait: Duration | None = None
    """Let this much time pass."""
    until: Instant | None = None
    """Let time pass up to and including this instant."""
    down: Duration | None = None
    """Stop the operator for this long, and start it again."""
    signal: Signal | None = None
    write: Write | None = None
    fire: Fire | None = None
    apply: list[Text] | None = None
    """Replace the set of Reflexes with those in these files and folders."""
    expect: dict[str, Expected] | None = None
    """For each Reflex, what it did since the last `expect`."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if len(self.model_fields_set) != 1 or getattr(self, self.action) is None:
            found = " and ".join(sorted(self.model_fields_set)) or "none"
            raise ValueError(f"needs exactly one of {', '.join(type(self).model_fields)}, with a value; found {found}")
        return self

    @property
    def action(self) -> str:
        return next(iter(self.model_fields_set))


class Scenario(World):
    """Facts, rows, downtime and effect results go in; runs and inputs are checked."""

    name: Text | None = None
    """What it shows."""
    manifests: list[Text] | None = None
    """Files and folders, relative to this file. Default: its folder or, if that is `tests`, the one above."""
    namespace: NamespaceName | None = None
    """The namespace of the facts, and of the Reflexes that are named here. Default: the only one."""
    start: Instant
    """When the Reflexes are applied."""
    steps: list[Step]

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not any(each.model_fields_set for step in self.steps for each in (step.expect or {}).values()):
            raise FieldError("steps", "checks nothing; add a step such as `expect: {my-reflex: {runs: 1}}`")
        return self
