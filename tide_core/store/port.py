"""What the engine asks of a store. `tide_core.testing.STORE_CONTRACT` is its executable definition.

The engine decides in Python and commits all changes at once, on the condition that the head's revision is still the
one that it decided against. Decisions are therefore serial, whatever the number of engines, and a store needs to know
none of the engine's rules. Failures are `TideError("store")`.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from tide_core.model.ledger import Head, Run, StoredFact, Task
from tide_core.store.tables import Row, Table

MAX_BATCH_BYTES = 16 << 20
UNREAD = "null"  # in place of a task's row, which open work does not keep in memory

# (column, operator, value). `=` with None asks for null; the others never match a null.
Condition = tuple[str, Literal["=", "<", "<=", ">", ">=", "in"], Any]


class Conflict(Exception):
    """Another engine committed first. Nothing was written."""


@dataclass(slots=True)
class Changes:
    """Everything that one decision writes. An update changes only the columns that `Table.changing` names."""

    head: Head  # as it shall be: its revision is one above the current
    inserts: dict[Table[Any], list[Any]] = field(default_factory=dict)
    updates: dict[Table[Any], list[Any]] = field(default_factory=dict)
    removals: dict[Table[Any], list[Any]] = field(default_factory=dict)  # by key
    offers: list[StoredFact] = field(default_factory=list)  # each stored unless it is a repeat
    emptied_runs: list[str] = field(default_factory=list)  # their tasks go
    first_load: bool = False  # marks the pending facts as early
    origin: str | None = None  # if set, listeners hear it


@dataclass(slots=True)
class DueFacts:
    revision: int
    facts: list[StoredFact]  # oldest first
    more: bool  # others may be due too
    next_due: datetime | None  # of the delayed ones


@dataclass(slots=True)
class Aged:
    """What sweeping needs to know of a row. A task has the times of its run."""

    key: Any
    began: datetime
    ended: datetime | None
    scheduled: bool = False  # it is a run, and an occurrence's


class Session(Protocol):
    """Reads, and the commit. Inside `Store.locked` these run on its transaction."""

    async def head(self) -> Head: ...

    async def get(self, table: Table[Row], keys: Sequence[Any]) -> list[Row]:
        """The rows that exist, in any order."""

    async def find(
        self,
        table: Table[Row],
        where: Sequence[Condition] = (),
        limit: int | None = None,
        *,
        before: Any = None,
        order: str | None = None,
    ) -> list[Row]:
        """Highest key first, or highest `order`; only keys below `before`."""

    async def newest_runs(
        self, reflex_ids: Sequence[str], where: Sequence[Condition], each: int, limit: int
    ) -> list[Run]:
        """Up to `each` runs of each reflex and `limit` in all, newest first."""

    async def runs_caused(self, pairs: Sequence[tuple[str, str]]) -> list[Run]:
        """The runs of these (reflex, cause) pairs."""

    async def open_work(self) -> tuple[list[Run], list[Task]]:
        """Pending and fanned runs, and the open tasks of the fanned ones. A task's row is `UNREAD`."""

    async def due_facts(self, now: datetime, limit: int) -> DueFacts:
        """An equal share of `limit` for each identity's plain facts and for its delayed ones.

        About `MAX_BATCH_BYTES` in all.
        """

    async def chain_sizes(self, roots: Sequence[str]) -> dict[str, int]:
        """How many facts were delivered under each root; one with none is left out."""

    async def aged(self, table: Table[Any], after: Any, limit: int) -> list[Aged]:
        """Facts, runs or tasks, lowest key first."""

    def seal(self, changes: Changes) -> Any:
        """The changes in the form that `commit` takes. The next decision then goes on changing the same rows."""

    async def commit(self, sealed: Any) -> set[str]:
        """All or nothing, durably; or Conflict. Returns the ids of the offers that were stored."""


class Store(Session, Protocol):
    async def append(self, facts: Sequence[StoredFact], origin: str) -> set[str]:
        """Store each fact unless it is a repeat, whatever the head says. Returns the ids of the stored ones."""

    def locked(self) -> AbstractAsyncContextManager[Session]:
        """A transaction that keeps all other commits waiting, so that an engine that keeps losing gets its turn."""

    async def listen(self, heard: Callable[[str], None]) -> None:
        """Until cancelled or cut off: call `heard` with "" once listening, then with the origin of each write."""

    async def close(self) -> None: ...
