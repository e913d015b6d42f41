"""A Reflex's status. Anyone with `view` can read it, so it holds no payload, unit key or error text of a run."""

from tide_core.model.base import Model
from tide_core.model.ledger import RunResult
from tide_operator.resources.base import Condition, Timestamp


class RunSummary(Model):
    """One run."""

    id: str
    """Its id in the ledger, for `tide tasks` and `tide why`."""
    cause: str
    """What opened it: `occurrence:<key>` or `fact:<id>`."""
    result: RunResult
    """`Pending`, `Running`, `Succeeded`, `Failed`, `Skipped` or `Cancelled`."""
    start_time: Timestamp
    """When it was opened."""
    completion_time: Timestamp | None = None
    """When it ended."""
    total: int
    """How many tasks it has."""
    done: int
    """How many of them succeeded."""
    failed: int
    """How many of them failed, with no retry left."""
    message: str | None = None
    """Why it failed, waits or was skipped, and which command tells more."""


class ReflexStatus(Model):
    """What the operator has made of the Reflex, and how its runs went."""

    observed_generation: int | None = None
    """The `metadata.generation` that the operator last looked at."""
    version: str | None = None
    """A hash of the definition that is running. After a bad edit, it is still that of the last good one."""
    trigger: str | None = None
    """The running definition's trigger, in words."""
    suspended: bool | None = None
    """Whether it is suspended."""
    last_run: RunSummary | None = None
    """The newest run."""
    last_success_time: Timestamp | None = None
    """When a run last succeeded."""
    next_run_time: Timestamp | None = None
    """When the schedule next opens a run."""
    recent_runs: list[RunSummary] | None = None
    """The newest few runs, newest first."""
    cycles: list[list[str]] | None = None
    """The guarded loops that it lies on, each as its path of Reflex names."""
    warnings: list[str] | None = None
    """What is allowed but may be a mistake."""
    attention: str | None = None
    """The most pressing of its refusal, staleness, cycles and warnings, in a few words, for `kubectl get`."""
    conditions: list[Condition] | None = None
    """`Ready`: this generation is loaded. `Stalled`: it was refused. `Live`: it has fired, and is not stale."""
