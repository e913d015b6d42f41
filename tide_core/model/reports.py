"""What the engine's verbs return, and what `on_event` hears."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Literal

from tide_core.model.ledger import Run, StoredFact, Task

EventKind = Literal[
    "fact.ingested",
    "fact.deduped",
    "fact.unmatched",
    "fact.parked",
    "run.created",
    "run.skipped",
    "run.deferred",
    "run.settled",
    "task.started",
    "task.done",
    "task.retrying",
    "task.failed",
    "task.reclaimed",
    "reflex.stale",
    "reflex.live",
]


@dataclass(slots=True)  # a frozen one is slow to make, and there are five for each fact
class Event:
    """Something that was committed. A task's event has its run too, and a run is as that commit left it."""

    kind: EventKind
    reflex_id: str | None = None
    fact: StoredFact | None = None
    run: Run | None = None
    task: Task | None = None


@dataclass(slots=True)
class AdvanceReport:
    materialized: int = 0
    skipped_occurrences: int = 0
    facts_matched: int = 0
    runs_created: int = 0
    tasks_created: int = 0
    executed: int = 0
    succeeded: int = 0
    failed: int = 0
    retrying: int = 0
    reclaimed: int = 0
    runs_settled: int = 0
    parked: int = 0
    moved: bool = False

    def add(self, other: "AdvanceReport") -> None:
        for count in fields(self):
            setattr(self, count.name, getattr(self, count.name) + getattr(other, count.name))
        self.moved = bool(self.moved)


@dataclass(frozen=True, slots=True)
class Standing:
    """How a loaded reflex is doing."""

    version: str
    recent_runs: list[Run]  # newest first
    next_run_at: datetime | None
    fired_at: datetime | None
    succeeded_at: datetime | None
    stale: bool
    open_runs: int
    open_tasks: int


@dataclass(frozen=True, slots=True)
class UnitPreview:
    unit: str
    input: Any = None
    error: str | None = None
    shown: Any = None  # what the effect's `preview` hook returned


@dataclass(frozen=True, slots=True)
class Preview:
    matched: bool = True  # false when `when` turns the fact down
    error: str | None = None  # why no run would start
    occurrence: dict[str, Any] | None = None
    total: int = 0  # the units of the run, of which `units` holds the first
    units: list[UnitPreview] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Retention:
    """How long finished rows stay; None is for ever."""

    facts: timedelta | str | None = None
    runs: timedelta | str | None = None
    tasks: timedelta | str | None = None


@dataclass(slots=True)
class SweepReport:
    facts: int = 0
    runs: int = 0
    tasks: int = 0
