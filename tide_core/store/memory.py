"""A store in memory, for tests and simulations."""

import asyncio
import heapq
import operator
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from tide_core.errors import TideError
from tide_core.model.ledger import Head, Run, StoredFact, Task
from tide_core.store.port import MAX_BATCH_BYTES, UNREAD, Aged, Changes, Condition, Conflict, DueFacts, Session
from tide_core.store.tables import FACTS, RUNS, TABLES, TASKS, Row, Table

_DAWN = datetime.min.replace(tzinfo=UTC)
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, choices: value in choices,
}


def _meets(row: object, where: Sequence[Condition]) -> bool:
    for column, op, wanted in where:
        value = getattr(row, column)
        if not (value == wanted if op == "=" else value is not None and _OPERATORS[op](value, wanted)):
            return False
    return True


def _unique_key(row: object) -> tuple[str | None, ...] | None:
    if isinstance(row, Run):
        return row.reflex_id, row.cause
    if isinstance(row, StoredFact) and row.dedupe_key is not None:
        return row.identity, row.kind, row.topic, row.dedupe_key
    return None


class MemoryStore:
    def __init__(self) -> None:
        self._head = Head()
        self._rows: dict[Table[Any], dict[Any, Any]] = {table: {} for table in TABLES}
        self._unique: dict[tuple[str | None, ...], str] = {}
        self._pending: dict[str, StoredFact] = {}
        self._chains: defaultdict[str, set[str]] = defaultdict(set)
        self._listeners: list[Callable[[str], None]] = []
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[Any] | None = None

    async def head(self) -> Head:
        return replace(self._head)

    async def get(self, table: Table[Row], keys: Sequence[Any]) -> list[Row]:
        rows = self._rows[table]
        return [table.copy(rows[key]) for key in set(keys) if key in rows]

    async def find(
        self,
        table: Table[Row],
        where: Sequence[Condition] = (),
        limit: int | None = None,
        *,
        before: Any = None,
        order: str | None = None,
    ) -> list[Row]:
        rows = [
            row for key, row in self._rows[table].items() if (before is None or key < before) and _meets(row, where)
        ]
        rows.sort(key=operator.attrgetter(order) if order else table.key_of, reverse=True)
        return [table.copy(row) for row in rows[:limit]]

    async def newest_runs(
        self, reflex_ids: Sequence[str], where: Sequence[Condition], each: int, limit: int
    ) -> list[Run]:
        taken: Counter[str] = Counter()
        runs = []
        for run in await self.find(RUNS, [("reflex_id", "in", set(reflex_ids)), *where]):
            taken[run.reflex_id] += 1
            if taken[run.reflex_id] <= each:
                runs.append(run)
        return runs[:limit]

    async def runs_caused(self, pairs: Sequence[tuple[str, str]]) -> list[Run]:
        return await self.get(RUNS, [self._unique.get(pair) for pair in pairs])

    async def open_work(self) -> tuple[list[Run], list[Task]]:
        runs = await self.find(RUNS, [("state", "in", ("pending", "fanned"))])
        fanned = {run.id for run in runs if run.state == "fanned"}
        tasks = await self.find(TASKS, [("run_id", "in", fanned), ("state", "in", ("pending", "claimed", "retrying"))])
        for task in tasks:
            task.row_json = task.row_json and UNREAD
        return runs, tasks

    async def due_facts(self, now: datetime, limit: int) -> DueFacts:
        due: defaultdict[tuple[str | None, bool], list[StoredFact]] = defaultdict(list)
        later = []
        for fact in self._pending.values():
            if fact.not_before is not None and fact.not_before > now:
                later.append(fact.not_before)
            else:
                due[fact.identity, fact.not_before is None].append(fact)
        share = max(limit // max(len(due), 1), 1)
        ranked = sorted(
            (rank, fact.id, fact)
            for facts in due.values()
            for rank, fact in enumerate(heapq.nsmallest(share, facts, key=lambda f: (f.not_before or _DAWN, f.id)))
        )
        taken, size = [], 0
        for _, _, fact in ranked:
            if size < MAX_BATCH_BYTES:
                taken.append(FACTS.copy(fact))
            size += fact.size
        more = len(taken) < sum(map(len, due.values()))
        return DueFacts(self._head.revision, sorted(taken, key=FACTS.key_of), more, min(later, default=None))

    async def chain_sizes(self, roots: Sequence[str]) -> dict[str, int]:
        facts = self._rows[FACTS]
        return Counter(root for root in set(roots) for id in self._chains.get(root, ()) if id in facts)

    async def aged(self, table: Table[Any], after: Any, limit: int) -> list[Aged]:
        rows = self._rows[table]
        keys = heapq.nsmallest(limit, (key for key in rows if after is None or key > after))
        if table is FACTS:
            return [Aged(key, rows[key].at, rows[key].closed_at) for key in keys]
        if table is RUNS:
            return [Aged(key, rows[key].created_at, rows[key].settled_at, bool(rows[key].scheduled_at)) for key in keys]
        runs = (self._rows[RUNS][run_id] for run_id, _ in keys)
        return [Aged(key, run.created_at, run.settled_at) for key, run in zip(keys, runs, strict=True)]

    async def append(self, facts: Sequence[StoredFact], origin: str) -> set[str]:
        stored = self._offer(map(FACTS.copy, facts))
        self._tell(origin)
        return stored

    def seal(self, changes: Changes) -> Changes:
        def copied(batches: dict[Table[Any], list[Any]]) -> dict[Table[Any], list[Any]]:
            return {table: list(map(table.copy, rows)) for table, rows in batches.items()}

        offers = list(map(FACTS.copy, changes.offers))
        return replace(changes, inserts=copied(changes.inserts), updates=copied(changes.updates), offers=offers)

    async def commit(self, sealed: Changes) -> set[str]:
        if self._holder is asyncio.current_task():
            return self._commit(sealed)
        async with self._lock:
            return self._commit(sealed)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[Session]:
        async with self._lock:
            self._holder = asyncio.current_task()
            try:
                yield self
            finally:
                self._holder = None

    async def listen(self, heard: Callable[[str], None]) -> None:
        self._listeners.append(heard)
        try:
            heard("")
            await asyncio.Future()
        finally:
            self._listeners.remove(heard)

    async def close(self) -> None:
        pass

    def _commit(self, changes: Changes) -> set[str]:
        if changes.head.revision != self._head.revision + 1:
            raise Conflict
        new = [(table, row) for table, rows in changes.inserts.items() for row in rows]
        self._check_unique(new)
        self._head = replace(changes.head)
        if changes.first_load:
            for fact in self._pending.values():
                fact.early = True
        self._remove(changes)
        for table, row in new:
            self._put(table, row)
        for table, rows in changes.updates.items():
            for row in rows:
                if old := self._rows[table].get(table.key_of(row)):
                    for column in table.changing:
                        setattr(old, column, getattr(row, column))
                    self._put(table, old)
        stored = self._offer(changes.offers)
        if changes.origin is not None:
            self._tell(changes.origin)
        return stored

    def _check_unique(self, new: Iterable[tuple[Table[Any], Any]]) -> None:
        seen = set()
        for table, row in new:
            key, unique = table.key_of(row), _unique_key(row)
            if key in self._rows[table] or unique in self._unique or (table, key) in seen or unique in seen:
                raise TideError("store", f"duplicate row in {table.name}: {unique or key}")
            seen |= {(table, key), unique} - {None}

    def _remove(self, changes: Changes) -> None:
        if emptied := set(changes.emptied_runs):
            self._rows[TASKS] = {key: task for key, task in self._rows[TASKS].items() if key[0] not in emptied}
        for table, keys in changes.removals.items():
            for key in keys:
                if unique := _unique_key(self._rows[table].pop(key, None)):
                    del self._unique[unique]

    def _put(self, table: Table[Any], row: Any) -> None:
        self._rows[table][table.key_of(row)] = row
        if unique := _unique_key(row):
            self._unique[unique] = row.id
        if table is FACTS:
            if row.state == "pending":
                self._pending[row.id] = row
            else:
                self._pending.pop(row.id, None)
            if row.state == "delivered" and row.root is not None:
                self._chains[row.root].add(row.id)

    def _offer(self, facts: Iterable[StoredFact]) -> set[str]:
        stored = set()
        for fact in facts:
            if _unique_key(fact) not in self._unique:
                self._put(FACTS, fact)
                stored.add(fact.id)
        return stored

    def _tell(self, origin: str) -> None:
        for heard in self._listeners:
            heard(origin)
