"""ReflexRequest: one verb for the leader to carry out, and its answer."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from tide_core.model.base import Instant, Model, exactly_one
from tide_operator.resources.base import REQUEST, Column, Condition, Definition, ObjectName, Timestamp

# Marks a request that a command waits for. The leader deletes one that is left behind.
TRANSIENT_LABEL = "tide.dev/transient"
WRITES = ("fire", "retry", "cancel", "backfill", "release")
VERBS = (*WRITES, "preview", "read")
MAX_PAGE = 1000
MAX_RETRIES = 100
PREVIEW_SECONDS = 120

Id = Annotated[str, Field(min_length=1, max_length=80)]
View = Literal["runs", "tasks", "facts", "why", "trouble", "timeline", "graph"]


class Fire(Model):
    """Start the Reflex now, even if it is suspended."""

    input: Any = None
    """What the Reflex sees as `fact.payload`."""
    input_json: str | None = None
    """The input as JSON text, in place of `input`, where Kubernetes turns 1.0 into 1 and rounds huge numbers."""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.input is not None and self.input_json is not None:
            raise ValueError("has both input and inputJson; keep one")
        return self


class RetryWork(Model):
    """Give failed or cancelled tasks a fresh set of attempts, or reopen skipped runs."""

    ids: list[Id] = Field(min_length=1, max_length=MAX_RETRIES)
    """Ids of runs, or of single tasks."""


class Cancel(Model):
    """Stop a run's running tasks and cancel the rest."""

    run: Id
    """The run's id."""


class Backfill(Model):
    """Queue, oldest first, the occurrences in a range that never ran."""

    start: Instant
    """The first instant of the range, included."""
    end: Instant
    """The last instant of the range, included."""


class Release(Model):
    """Let a parked fact through, once."""

    fact: Id
    """The fact's id."""


class PreviewRun(Model):
    """Show what a run would do, against real rows and with no effect."""

    spec: dict[str, Any] | None = None
    """A Reflex's `spec` to preview in place of the applied one."""
    fact: Id | None = None
    """The id of a stored fact to try the Reflex on."""
    payload_json: str | None = None
    """JSON text to try the Reflex on: the payload of a signal or of a firing, or the row of a write."""
    limit: int = Field(20, ge=1, le=MAX_PAGE)
    """How many units to show. The default is 20."""


class Read(Model):
    """Read one page of the ledger."""

    view: View
    """What to read: `runs`, `tasks` or `facts`; `why` (a run with its causes and consequences); or, for the viewer,
    `trouble`, `timeline` or `graph`."""
    id: Id | None = None
    """The id of one row to read. For `tasks` it may be a run's; for `why`, a run's, a task's or a fact's."""
    reflexes: list[ObjectName] | None = Field(None, max_length=100)
    """The Reflexes of a `timeline`."""
    state: str | None = Field(None, max_length=20)
    """Only rows in this state. For `runs`, `failed` means those with a failed task or skipped for an error."""
    since: Instant | None = None
    """Only runs from this instant on."""
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    """The most rows in the page. The default is 100; a page of large rows holds fewer."""
    cursor: str | None = Field(None, max_length=600)
    """The `next` of the page before."""


_ONE_VERB = f"needs exactly one of {', '.join(VERBS)}"
_NAMED = "fire, backfill and preview need the name of a Reflex in `reflex`"


class RequestSpec(Model):
    """One verb, carried out once, on rows of this namespace alone. It cannot be edited."""

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                {"rule": "self == oldSelf", "message": "a request cannot be edited; create one with another name"},
                {"rule": f"[{', '.join(f'has(self.{v})' for v in VERBS)}].exists_one(v, v)", "message": _ONE_VERB},
                {
                    "rule": "has(self.reflex) || !(has(self.fire) || has(self.backfill) || has(self.preview))",
                    "message": _NAMED,
                },
            ]
        }
    )

    reflex: ObjectName | None = None
    """A Reflex of this namespace. `fire`, `backfill` and `preview` need it; it narrows other verbs to its rows."""
    by: str | None = Field(None, max_length=1024)
    """Who asks. It must be the caller's own user name, as `kubectl auth whoami` prints it."""
    fire: Fire | None = None
    """Start the Reflex now, even if it is suspended."""
    retry: RetryWork | None = None
    """Give failed or cancelled tasks a fresh set of attempts, or reopen skipped runs."""
    cancel: Cancel | None = None
    """Stop a run's running tasks and cancel the rest."""
    backfill: Backfill | None = None
    """Queue, oldest first, the occurrences in a range that never ran."""
    release: Release | None = None
    """Let a parked fact through, once."""
    preview: PreviewRun | None = None
    """Show what a run would do, against real rows and with no effect."""
    read: Read | None = None
    """Read one page of the ledger."""

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        exactly_one(self, *VERBS)
        if self.reflex is None and (self.fire or self.backfill or self.preview):
            raise ValueError(_NAMED)
        return self

    @property
    def verb(self) -> str:
        return exactly_one(self, *VERBS)

    @property
    def writes(self) -> bool:
        return self.verb in WRITES


class RequestStatus(Model):
    """The leader's answer. A request that has a `result` is never carried out again."""

    observed_generation: int | None = None
    """The generation that was answered."""
    verb: str | None = None
    """What was asked."""
    result: Literal["Succeeded", "Failed"] | None = None
    """Whether the verb was carried out. It says nothing of a run that the verb started."""
    message: str | None = None
    """What was done, why it was refused, or what it waits for."""
    answer: str | None = None
    """The details, as JSON text, so that no digit is lost."""
    completion_time: Timestamp | None = None
    """When it was answered."""
    conditions: list[Condition] | None = None
    """`Ready` is true once it is carried out, and `Stalled` once it is refused."""


DEFINITION = Definition(
    REQUEST,
    "Asks Tide to fire, retry, cancel, backfill, release, preview or read, once, and holds its answer.",
    RequestSpec,
    RequestStatus,
    columns=(
        Column("Reflex", ".spec.reflex"),
        Column("Verb", ".status.verb"),
        Column("Result", ".status.result"),
        Column("By", ".spec.by"),
        Column("Message", ".status.message"),
    ),
)
