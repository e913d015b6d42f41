"""`Tide`: the engine as a host sees it."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from tide_core.admission import Admission, Admitted, Document, LoadReport
from tide_core.arguments import count, duration, instant, label
from tide_core.compiled import Compiled, compile_reflex
from tide_core.effect import Effects, Select
from tide_core.engine import announce, loading, occurrences, verbs
from tide_core.engine.core import Core
from tide_core.engine.journal import Step
from tide_core.engine.preview import preview
from tide_core.engine.rules import Rules, Settings
from tide_core.engine.sweep import sweep
from tide_core.engine.turn import Turn
from tide_core.errors import TideError
from tide_core.graph import Graph
from tide_core.ids import new_id, parse_task_id
from tide_core.ledger import Ledger
from tide_core.model.fact import FactInput, Manual, accept, for_preview, to_row
from tide_core.model.ledger import Run, StoredFact
from tide_core.model.reflex import Reflex
from tide_core.model.reports import AdvanceReport, Event, Preview, Retention, Standing, SweepReport
from tide_core.store.port import Store
from tide_core.store.tables import RUNS, STATES
from tide_core.templates import CelTransform, Transform

Result = TypeVar("Result")
Age = timedelta | str | None
RECENT_RUNS = 5


class Tide:
    def __init__(
        self,
        *,
        store: Store,
        effects: Effects,
        select: Select | None = None,
        transform: Transform | None = None,
        actor: Callable[[str | None], Any] | None = None,
        on_event: Callable[[Event], object] | None = None,
        exclusive: bool = False,
        lease: timedelta | str = timedelta(seconds=30),
        max_chain_depth: int = 24,
        max_chain_facts: int = 10_000,
        max_fan_out: int = 100_000,
        store_unwatched_writes: bool = True,
        skip_before: datetime | None = None,
    ) -> None:
        settings = Settings(
            name=new_id(),
            exclusive=exclusive,
            select=select,
            actor=actor or (lambda identity: identity),
            on_event=on_event,
            lease=duration("lease", lease, least=timedelta(milliseconds=1)),
            max_chain_depth=count("max_chain_depth", max_chain_depth),
            max_chain_facts=count("max_chain_facts", max_chain_facts),
            max_fan_out=count("max_fan_out", max_fan_out),
            store_unwatched_writes=store_unwatched_writes,
            skip_before=skip_before and instant("skip_before", skip_before),
        )
        self.core = Core(store, settings)
        self.ledger = Ledger(self.core)
        self._effects, self._transform = effects, transform or CelTransform()
        self._admission = Admission(effects, self._transform, select is not None)
        self._graph = Graph(())
        self._loading = asyncio.Lock()

    async def load(self, reflexes: Iterable[Document], *, at: datetime, isolate: bool = False) -> LoadReport:
        """Replace the set of reflexes."""
        at, documents, journal = instant("at", at), list(reflexes), self.core.journal

        def admit(previous: dict[str, str]) -> tuple[Admitted, Rules]:
            admitted = self._admission.admit(documents, previous, isolate)
            return admitted, Rules(admitted.reflexes, journal.rules.since or at)

        def adopt() -> None:
            journal.rules, self._graph = rules, admitted.graph

        async def apply(turn: Turn) -> bool:
            if await loading.definitions(turn) != previous:
                return False
            loading.apply(turn, rules, previous, admitted.definitions)
            turn.afterwards.append(adopt)
            return True

        async with self._loading:
            while True:
                previous = await journal.decide(at, loading.definitions)
                # Compiling thousands of reflexes takes seconds, in which leases must still be renewed.
                admitted, rules = await asyncio.to_thread(admit, previous)
                if await journal.decide(at, apply, alone=True):
                    return admitted.report

    async def prepare(self, reflexes: Iterable[Document]) -> None:
        """Compile ahead, so that a load of much the same set is quick. It loads and refuses nothing."""
        async with self._loading:
            await asyncio.to_thread(self._admission.admit, list(reflexes), {}, True)

    def reflexes(self) -> list[Reflex]:
        return [compiled.reflex for compiled in self.core.journal.rules.reflexes.values()]

    def graph(self) -> Graph:
        return self._graph

    async def ingest(
        self, fact: FactInput, *, identity: str | None = None, cause: str | None = None, depth: int | None = None
    ) -> StoredFact | None:
        """Store a write or a signal, durably. None if it is a repeat."""
        return (await self.ingest_many([fact], identity=identity, cause=cause, depth=depth))[0]

    async def ingest_many(
        self,
        facts: Iterable[FactInput],
        *,
        identity: str | None = None,
        cause: str | Sequence[str | None] | None = None,
        depth: int | None = None,
        default_at: datetime | None = None,
    ) -> list[StoredFact | None]:
        """All in one commit or, if one is invalid, none. `cause` is one for all, or a list with one for each."""
        label("identity", identity)
        rows = [accept(fact, identity, default_at) for fact in facts]
        if cause is not None:
            await self._trace(rows, [cause] * len(rows) if isinstance(cause, str) else cause, identity)
        if depth is not None:
            for row in rows:
                row.depth = count("depth", depth)
        return await self.core.door.put(rows)

    async def _trace(self, facts: list[StoredFact], causes: Sequence[str | None], identity: str | None) -> None:
        """Put each fact in the chain of the task that its cause names, if that is this identity's."""
        if len(causes) != len(facts):
            raise TideError("invalid_request", f"cause: there are {len(causes)} causes for {len(facts)} facts")
        named = (cause for cause in set(causes) if label("cause", cause) and cause and cause.startswith("task:"))
        tasks = {cause: key for cause in named if (key := parse_task_id(cause.removeprefix("task:")))}
        runs = {run.id: run for run in await self.core.store.get(RUNS, [run_id for run_id, _ in tasks.values()])}
        for fact, cause in zip(facts, causes, strict=True):
            fact.cause = cause
            run_id, seq = tasks.get(cause or "", ("", 0))
            if cause and (run := runs.get(run_id)) and run.identity == identity and seq < run.total:
                announce.descend(fact, run, cause)

    async def fire(
        self, id: str, *, now: datetime, input: Any = None, by: str | None = None, dedupe_key: str | None = None
    ) -> StoredFact | None:
        """Store a manual fact, whose payload is `input`."""
        document = {"at": instant("now", now), "target": id, "by": by, "dedupeKey": dedupe_key}
        payload = {} if input is None else input
        fact = to_row(Manual, document | {"payload": payload}, self._loaded(id).reflex.identity)
        return (await self.core.door.put([fact]))[0]

    async def advance(self, *, now: datetime, limit: int = 1000) -> AdvanceReport:
        """One pass, which starts at most `limit` attempts and waits for them."""
        return await self.core.advance(instant("now", now), count("limit", limit))

    async def next_due(self, now: datetime) -> datetime | None:
        return await self.core.next_due(instant("now", now))

    async def retry(self, task_id: str, *, now: datetime, once: str | None = None) -> Run:
        """A second call with the same `once` does nothing, here and in `retry_run` and `backfill`."""
        return await self._decide(now, partial(verbs.retry_task, task_id=task_id, once=label("once", once)))

    async def retry_run(self, run_id: str, *, now: datetime, once: str | None = None) -> Run:
        return await self._decide(now, partial(verbs.retry_run, run_id=run_id, once=label("once", once)))

    async def cancel(self, run_id: str, *, now: datetime) -> Run:
        return await self._decide(now, partial(verbs.cancel, run_id=run_id))

    async def backfill(
        self, id: str, *, start: datetime, end: datetime, now: datetime, once: str | None = None
    ) -> list[Run]:
        """Queue the occurrences from `start` through `end` that never ran."""
        start, end = instant("start", start), instant("end", end)
        step = partial(verbs.backfill, reflex_id=id, start=start, end=end, once=label("once", once))
        return await self._decide(now, step)

    async def preview(
        self, reflex: str | Reflex, *, now: datetime, fact: Mapping[str, Any] | None = None, limit: int = 100
    ) -> Preview:
        """Of a loaded reflex, by its id, or of one that is not loaded. Shows the first `limit` units."""
        now = instant("now", now)
        compiled = self._loaded(reflex) if isinstance(reflex, str) else self._compile(reflex)
        row = for_preview(fact, compiled.reflex, now)
        return await preview(self.core.store, self.core.settings, compiled, now, row, limit)

    async def sweep(self, now: datetime, *, facts: Age = None, runs: Age = None, tasks: Age = None) -> SweepReport:
        """Delete finished rows that are older than each age."""
        return await sweep(self.core.journal, instant("now", now), Retention(facts, runs, tasks))

    async def standings(self, ids: Sequence[str]) -> dict[str, Standing]:
        """How each of these reflexes is doing; those that are not loaded are left out."""
        store, loaded = self.core.store, self.core.journal.rules.reflexes
        ids = [id for id in ids if id in loaded]
        recent: dict[str, list[Run]] = {id: [] for id in ids}
        for run in await store.newest_runs(ids, (), RECENT_RUNS, RECENT_RUNS * len(ids)):
            if run.identity == loaded[run.reflex_id].reflex.identity:
                recent[run.reflex_id].append(run)
        standings = {}
        for state in await store.get(STATES, ids):
            lane = (work := self.core.journal.work) and work.lanes.get(state.id)
            open_runs = lane.runs.values() if lane else ()
            standings[state.id] = Standing(
                version=state.version,
                recent_runs=recent[state.id],
                next_run_at=occurrences.upcoming(loaded[state.id].reflex, state, running=True),
                fired_at=state.fired_at,
                succeeded_at=state.succeeded_at,
                stale=state.stale,
                open_runs=len(open_runs),
                open_tasks=sum(run.total - run.done - run.failed - run.cancelled for run in open_runs),
            )
        return standings

    def _loaded(self, id: str) -> Compiled:
        return self.core.journal.rules.loaded(id)

    def _compile(self, reflex: Reflex) -> Compiled:
        effects = self._effects if isinstance(self._effects, Mapping) else self._effects(reflex.identity)
        return compile_reflex(reflex, effects, self._transform, self.core.settings.select is not None)

    async def _decide(self, now: datetime, step: Step[Result]) -> Result:
        return await self.core.journal.decide(instant("now", now), step)
