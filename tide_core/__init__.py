"""The engine of Tide: reflexes, facts, runs and tasks on a durable ledger."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tide_core.admission import LoadReport, Rejected
    from tide_core.drafts import Draft, Offer, anchor_draft
    from tide_core.driver import Driver
    from tide_core.effect import Context, Effect, SelectContext
    from tide_core.errors import PermanentError, Refusal, RetryAfter, TideError
    from tide_core.graph import Graph
    from tide_core.model.fact import Signal, Write
    from tide_core.model.ledger import Run, StoredFact, Task
    from tide_core.model.policy import Policy
    from tide_core.model.reflex import Reflex, version_of
    from tide_core.model.reports import AdvanceReport, Event, Preview, Retention, Standing, SweepReport
    from tide_core.model.trigger import Trigger
    from tide_core.schedule import Occurrence, occurrences_between
    from tide_core.store.memory import MemoryStore
    from tide_core.store.port import Store
    from tide_core.tide import Tide
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that a command that needs only a model does not pay for the engine."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"tide_core.{module}"), name)
        raise AttributeError(f"module 'tide_core' has no attribute {name!r}")


_HOMES = {
    "admission": ("LoadReport", "Rejected"),
    "drafts": ("Draft", "Offer", "anchor_draft"),
    "driver": ("Driver",),
    "effect": ("Context", "Effect", "SelectContext"),
    "errors": ("PermanentError", "Refusal", "RetryAfter", "TideError"),
    "graph": ("Graph",),
    "model.fact": ("Signal", "Write"),
    "model.ledger": ("Run", "StoredFact", "Task"),
    "model.policy": ("Policy",),
    "model.reflex": ("Reflex", "version_of"),
    "model.reports": ("AdvanceReport", "Event", "Preview", "Retention", "Standing", "SweepReport"),
    "model.trigger": ("Trigger",),
    "schedule": ("Occurrence", "occurrences_between"),
    "store.memory": ("MemoryStore",),
    "store.port": ("Store",),
    "tide": ("Tide",),
}
__all__ = [
    "AdvanceReport",
    "Context",
    "Draft",
    "Driver",
    "Effect",
    "Event",
    "Graph",
    "LoadReport",
    "MemoryStore",
    "Occurrence",
    "Offer",
    "PermanentError",
    "Policy",
    "Preview",
    "Reflex",
    "Refusal",
    "Rejected",
    "Retention",
    "RetryAfter",
    "Run",
    "SelectContext",
    "Signal",
    "Standing",
    "Store",
    "StoredFact",
    "SweepReport",
    "Task",
    "Tide",
    "TideError",
    "Trigger",
    "Write",
    "anchor_draft",
    "occurrences_between",
    "version_of",
]
