"""The rows of the ledger. Field order is column order."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic_core import from_json

FactKind = Literal["write", "signal", "manual", "run"]
FactState = Literal["pending", "delivered", "parked"]
RunState = Literal["pending", "fanned", "settled", "skipped"]
RunResult = Literal["Pending", "Running", "Succeeded", "Failed", "Skipped", "Cancelled"]
TaskState = Literal["pending", "claimed", "retrying", "done", "failed", "cancelled"]
SkipReason = Literal[
    "overlap", "catch_up", "late", "skip_date", "skip_before", "disabled", "edited", "error", "cancelled"
]


def _parsed(text: str | None) -> Any:
    return None if text is None else from_json(text)


@dataclass(slots=True)
class StoredFact:
    id: str
    identity: str | None
    kind: FactKind
    topic: str  # the entity, the signal's name, the target or the reflex that ran
    at: datetime
    body: str  # the fact's document, as JSON
    size: int
    not_before: datetime | None = None
    dedupe_key: str | None = None
    cause: str | None = None
    root: str | None = None  # the first fact of its chain, unless it is the first
    depth: int = 0
    quiet: bool = False  # part of a chain that a `tide.*` signal began
    early: bool = False  # stored before the first load
    released: bool = False
    state: FactState = "pending"
    note: str | None = None
    closed_at: datetime | None = None

    @property
    def due(self) -> datetime:
        return self.at if self.not_before is None else max(self.at, self.not_before)

    @property
    def document(self) -> dict[str, Any]:
        """The fact as templates see it; a fresh copy each time."""
        document: dict[str, Any] = from_json(self.body)
        document["id"] = self.id
        return document

    @property
    def name(self) -> str | None:
        return self.topic if self.kind == "signal" else None

    @property
    def entity(self) -> str | None:
        return self.topic if self.kind == "write" else None

    @property
    def op(self) -> str | None:
        return self.document.get("op")

    @property
    def row(self) -> Any:
        return self.document.get("row")

    @property
    def payload(self) -> Any:
        return self.document.get("payload")

    @property
    def headers(self) -> dict[str, str] | None:
        return self.document.get("headers")

    @property
    def stats(self) -> dict[str, int] | None:
        return self.document.get("stats")


@dataclass(slots=True)
class Run:
    id: str
    reflex_id: str
    identity: str | None
    cause: str
    version: str
    created_at: datetime
    depth: int = 0
    root: str | None = None
    quiet: bool = False
    by_hand: bool = False
    scheduled_at: datetime | None = None
    state: RunState = "pending"
    total: int = 0
    done: int = 0
    failed: int = 0
    cancelled: int = 0
    settled_at: datetime | None = None
    announced: str = ""  # what listeners were told of it, separated by spaces
    reason: SkipReason | None = None  # why it was skipped; `error` also once a long deferral was announced
    note: str | None = None
    occurrence_json: str | None = None
    joined: list[str] | None = None  # coalesced facts after the first
    coalescing: str | None = None  # the coalescing key, while facts may still join
    queued: bool = False  # starts only when it is its reflex's oldest open run
    position: str | None = None  # its place among its reflex's open runs, if that is not its id
    due: datetime | None = None  # while pending: the end of a window, a wait or a selection's lease
    token: int | None = None
    deferrals: int = 0
    deferred_at: datetime | None = None

    @property
    def result(self) -> RunResult:
        if self.state == "settled":
            return "Failed" if self.failed else "Cancelled" if self.cancelled else "Succeeded"
        if self.state == "skipped":
            return "Cancelled" if self.reason == "cancelled" else "Skipped"
        return "Pending" if self.state == "pending" else "Running"

    @property
    def fact_id(self) -> str | None:
        return self.cause[5:] if self.cause.startswith("fact:") else None

    @property
    def fact_ids(self) -> tuple[str, ...]:
        if self.joined:
            return self.cause[5:], *self.joined
        return (self.cause[5:],) if self.cause.startswith("fact:") else ()

    @property
    def occurrence(self) -> dict[str, Any] | None:
        occurrence: dict[str, Any] | None = _parsed(self.occurrence_json)
        return occurrence


@dataclass(slots=True)
class Task:
    run_id: str
    seq: int  # its place in the selection
    reflex_id: str
    unit: str = ""
    line: str = ""  # the value of `concurrencyKey`
    row_json: str | None = None  # the selected row, or all rows of a batch
    state: TaskState = "pending"
    attempt: int = 0
    spent: int = 0  # attempts made before the last `retry`
    version: str | None = None
    token: int | None = None
    due: datetime | None = None  # the next attempt, or the end of the lease
    started_at: datetime | None = None
    deadline: datetime | None = None  # of a resumable attempt
    settled_at: datetime | None = None
    output_json: str | None = None
    error: str | None = None

    @property
    def id(self) -> str:
        return f"{self.run_id}.{self.seq}"

    @property
    def row(self) -> Any:
        return _parsed(self.row_json)

    @property
    def output(self) -> Any:
        return _parsed(self.output_json)


@dataclass(slots=True)
class ReflexState:
    id: str
    identity: str | None
    version: str
    armed_at: datetime
    enabled_at: datetime
    cursor: datetime  # every occurrence through this instant has its row
    enabled: bool = True
    removed: bool = False
    next_at: datetime | None = None  # when the next occurrence opens, jitter included
    last_key: str | None = None
    fired_at: datetime | None = None
    succeeded_at: datetime | None = None
    last_success: datetime | None = None  # the newest occurrence that succeeded
    stale: bool = False
    swept_through: datetime | None = None
    swept_success: datetime | None = None
    starts_json: str | None = None  # recent attempts, for the rate limit

    @property
    def quiet_since(self) -> datetime:
        return max(self.enabled_at, self.fired_at or self.enabled_at)


@dataclass(slots=True)
class Definition:
    """The last definition of a reflex that a load accepted."""

    id: str
    document_json: str


@dataclass(slots=True)
class Receipt:
    """A verb that was carried out under a `once` key."""

    id: str
    at: datetime


@dataclass(slots=True)
class Head:
    """The one row that every decision is made against."""

    revision: int = 0
    digest: str | None = None  # of the current set of reflexes; None before the first load
    owner: str | None = None  # the exclusive engine, if there is one
