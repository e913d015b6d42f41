"""Reading the ledger. Listings are newest first; pass the last id of a page as `before` to get the next."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from tide_core.arguments import choice, count, instant, label
from tide_core.engine import verbs
from tide_core.engine.core import Core
from tide_core.engine.matching import source_run_id
from tide_core.errors import TideError
from tide_core.ids import parse_id, parse_task_id
from tide_core.model.base import shown
from tide_core.model.ledger import FactState, Run, RunState, StoredFact, Task, TaskState
from tide_core.store.port import Condition
from tide_core.store.tables import FACTS, RUNS, STATES, TASKS

Key = TypeVar("Key")
_RUNS_PER_PAGE = 500


def _given(**columns: Any) -> list[Condition]:
    return [(column, "=", value) for column, value in columns.items() if value is not None]


def _cursor(before: str | None, parsed: Key | None) -> Key | None:
    if before is not None and parsed is None:
        raise TideError("invalid_request", f"before: {shown(before)} is not an id; pass the last id of the page before")
    return parsed


class Ledger:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._store = core.store

    async def run(self, id: str) -> Run | None:
        key = parse_id(id)
        return next(iter(await self._store.get(RUNS, [key] if key else [])), None)

    async def fact(self, id: str) -> StoredFact | None:
        key = parse_id(id)
        return next(iter(await self._store.get(FACTS, [key] if key else [])), None)

    async def task(self, id: str) -> Task | None:
        key = parse_task_id(id)
        return next(iter(await self._fanned(await self._store.get(TASKS, [key] if key else []))), None)

    async def runs(
        self,
        reflex_id: str | None = None,
        *,
        identity: str | None = None,
        state: RunState | None = None,
        failed: bool = False,
        since: datetime | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[Run]:
        """With `since`, only runs opened then or later.

        With `failed`, only those that have a failed task or were skipped for an error; `since` then takes in all that
        were still open at that time.
        """
        where = _given(identity=label("identity", identity), state=choice("state", state, RunState))
        if cursor := _cursor(before, before and parse_id(before)):
            where.append(("id", "<", cursor))
        either: list[list[Condition]] = [[("failed", ">", 0)], [("reason", "=", "error")]] if failed else [[]]
        if since is not None:
            since = instant("since", since)
            ends: list[Condition] = [("settled_at", ">=", since), ("settled_at", "=", None)]
            either = [[*kind, end] for kind in either for end in ends] if failed else [[("created_at", ">=", since)]]
        reflex_ids = None if reflex_id is None else [label("reflex_id", reflex_id) or ""]
        if reflex_ids is None and identity is not None:
            # Through the tenant's own reflexes, so that a quiet tenant does not wade through a busy one's history.
            reflex_ids = [row.id for row in await self._store.find(STATES, _given(identity=identity))]
        found = [run for also in either for run in await self._newest(reflex_ids, where + also, count("limit", limit))]
        return sorted(found, key=RUNS.key_of, reverse=True)[:limit]

    async def _newest(self, reflex_ids: Sequence[str] | None, where: Sequence[Condition], limit: int) -> list[Run]:
        if reflex_ids is None:
            return await self._store.find(RUNS, where, limit)
        return await self._store.newest_runs(reflex_ids, where, limit, limit)

    async def runs_of(self, fact_id: str) -> list[Run]:
        """The runs that a fact opened."""
        return await self._store.find(RUNS, _given(cause=f"fact:{parse_id(fact_id)}"))

    async def tasks(
        self,
        run_id: str | None = None,
        *,
        reflex_id: str | None = None,
        state: TaskState | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[Task]:
        cursor = _cursor(before, parse_task_id(before) if before else None)
        count("limit", limit)
        where = _given(reflex_id=label("reflex_id", reflex_id), state=choice("state", state, TaskState))
        if run_id is not None:
            if (run := await self.run(run_id)) is None or not run.total:
                return []
            return await self._store.find(TASKS, [("run_id", "=", run.id), *where], limit, before=cursor)
        tasks: list[Task] = []
        of_runs: list[Condition] = [("failed" if state == "failed" else "total", ">", 0)]
        if state in ("pending", "claimed", "retrying"):
            of_runs.append(("state", "=", "fanned"))
        if cursor:
            of_runs.append(("id", "<=", cursor[0]))
        async for page in self._pages(reflex_id, of_runs):
            within: Condition = ("run_id", "in", [run.id for run in page])
            tasks += await self._store.find(TASKS, [within, *where], limit - len(tasks), before=cursor)
            if len(tasks) == limit:
                break
        return tasks

    async def facts(
        self,
        reflex_id: str | None = None,
        *,
        identity: str | None = None,
        state: FactState | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[StoredFact]:
        """With `reflex_id`, the facts that opened or joined its runs, in the order of those runs."""
        cursor = _cursor(before, before and parse_id(before))
        count("limit", limit)
        where = _given(identity=label("identity", identity), state=choice("state", state, FactState))
        if (reflex_id := label("reflex_id", reflex_id)) is None:
            return await self._store.find(FACTS, where, limit, before=cursor)
        facts: list[StoredFact] = []
        opened = await self._store.runs_caused([(reflex_id, f"fact:{cursor}")] if cursor else [])
        async for page in self._pages(reflex_id, [("id", "<=", run.id) for run in opened]):
            ids = [id for run in page for id in reversed(run.fact_ids)]
            if cursor is not None:
                if cursor not in ids:
                    continue
                ids, cursor = ids[ids.index(cursor) + 1 :], None
            while ids and len(facts) < limit:
                wanted, ids = ids[: limit - len(facts)], ids[limit - len(facts) :]
                found = {fact.id: fact for fact in await self._store.find(FACTS, [("id", "in", wanted), *where])}
                facts += (found[id] for id in wanted if id in found)
            if len(facts) == limit:
                break
        return facts

    async def cause_chain(self, fact_id: str) -> list[StoredFact]:
        """The fact, then what led to it, for as far as the ledger still has it."""
        chain: dict[str, StoredFact] = {}
        fact = await self.fact(fact_id)
        while fact is not None and fact.id not in chain:
            chain[fact.id] = fact
            run = await self.run(source_run_id(fact.cause) or "")
            fact = await self.fact(run.fact_id or "") if run and run.identity == fact.identity else None
        return list(chain.values())

    async def release_parked(self, fact_id: str) -> bool:
        """Let a parked fact through, once. False if it is not parked."""
        timeless = datetime.fromtimestamp(0, UTC)
        return await self._core.journal.decide(timeless, partial(verbs.release, fact_id=fact_id))

    async def _pages(self, reflex_id: str | None, where: Sequence[Condition]) -> AsyncIterator[list[Run]]:
        conditions = list(where)
        while page := await self._newest(None if reflex_id is None else [reflex_id], conditions, _RUNS_PER_PAGE):
            yield page
            conditions = [*where, ("id", "<", page[-1].id)]

    async def _fanned(self, tasks: list[Task]) -> list[Task]:
        """Tasks that a selection has only staged do not exist yet."""
        runs = await self._store.get(RUNS, [task.run_id for task in tasks])
        return tasks if all(run.total for run in runs) else []
