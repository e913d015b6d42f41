"""A pass: the stages in their order, in one turn."""

import asyncio
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import TypeVar

from tide_core.engine import claiming, fanout, liveness, matching, occurrences, recording
from tide_core.engine.attempt import Attempt
from tide_core.engine.door import BATCH, Door
from tide_core.engine.journal import Journal
from tide_core.engine.rate import Window
from tide_core.engine.rules import Settings
from tide_core.engine.runner import Runner
from tide_core.engine.selection import Chunk, Selection
from tide_core.engine.turn import Turn, tell_stored
from tide_core.engine.verbs import FENCED
from tide_core.engine.worker import Worker
from tide_core.errors import TideError
from tide_core.model.ledger import StoredFact
from tide_core.model.reports import AdvanceReport
from tide_core.store.port import MAX_BATCH_BYTES, Store

Sized = TypeVar("Sized", Worker, Chunk)


@dataclass(frozen=True, slots=True)
class Plan:
    limit: int  # of attempts to start
    opens: bool = True  # otherwise it records, and starts only what a finished selection brought
    slots: int | None = None  # a driver's bound on attempts in flight


AT_REST = Plan(0, opens=False)


def _take(waiting: list[Sized]) -> list[Sized]:
    """The first, up to a size that one commit can carry."""
    count = bisect_left(list(accumulate(item.size for item in waiting)), MAX_BATCH_BYTES) + 1
    taken = waiting[:count]
    del waiting[:count]
    return taken


class Core:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.runner = Runner(store, settings, self.ring)
        self.journal = Journal(store, settings, self.runner)
        self.door = Door(self._take_in)
        self.driven = AT_REST  # how a turn that takes facts in goes on with them
        self._bells: list[asyncio.Event] = []

    @contextmanager
    def bell(self) -> Iterator[asyncio.Event]:
        """Set whenever something may have become possible."""
        bell = asyncio.Event()
        self._bells.append(bell)
        try:
            yield bell
        finally:
            self._bells.remove(bell)

    def ring(self) -> None:
        for bell in self._bells:
            bell.set()

    def look_again(self) -> None:
        """The store may hold something that this engine has not seen."""
        if work := self.journal.work:
            work.unread = True
        self.ring()

    async def advance(self, now: datetime, limit: int) -> AdvanceReport:
        report = AdvanceReport()
        started: list[Worker] = []

        async def make_pass(opens: bool) -> Turn:
            turn = await self.make_pass(now, Plan(limit - report.executed, opens))
            report.add(turn.report)
            started.extend(turn.workers)
            return turn

        with self.bell() as bell:
            self.look_again()
            turn = await make_pass(opens=True)
            if turn.fenced:
                raise TideError("fenced", FENCED)
            # A page of unwatched facts must not hold up the watched ones behind it.
            while turn.work.behind_since and not turn.fenced and report.facts_matched < min(limit, BATCH):
                turn = await make_pass(opens=True)
            while started:
                if started[-1].recorded:
                    started.pop()
                elif self.runner.results or self.runner.chunks:
                    await self.runner.launched()
                    await make_pass(opens=False)
                else:
                    bell.clear()
                    await bell.wait()
        return report

    async def make_pass(self, now: datetime, plan: Plan) -> Turn:
        runner = self.runner
        results, chunks = _take(runner.results), _take(runner.chunks)
        stored = False
        try:
            turn = await self.journal.decide(now, lambda turn: self._stages(turn, plan, results, chunks, ()))
            stored = True
        finally:
            if stored:
                runner.forget(results)
            else:
                runner.results[:0] = results
            for chunk in chunks:  # one that failed may be stored all the same, so its selection starts over
                if not chunk.stored.done():
                    chunk.stored.set_result(stored)
        return turn

    async def _stages(
        self, turn: Turn, plan: Plan, results: Sequence[Worker], chunks: Sequence[Chunk], facts: Sequence[StoredFact]
    ) -> Turn:
        work = turn.work
        opens = plan.opens and not turn.fenced and turn.rules.since is not None
        if opens and plan.slots is not None:
            turn.changes.origin = None  # a driver goes on by itself with what it leaves open
        elif plan.opens and not opens:
            work.unread = False
            await turn.verify()
        turn.fresh += facts
        for worker in results:
            if isinstance(worker, Attempt):
                recording.record(turn, worker)
            elif isinstance(worker, Selection):
                fanout.record_selection(turn, worker)
        recording.renew(turn)
        if opens:
            await occurrences.open_due(turn)
            if work.unread or (work.next_fact_at is not None and work.next_fact_at <= turn.now):
                await matching.match_stored(turn, max(plan.limit, BATCH))
            await matching.match_fresh(turn)
            await fanout.start_runs(turn)
            liveness.check(turn)
        for chunk in chunks:
            fanout.stage(turn, chunk)
        if not turn.fenced:
            only = None if opens else {worker.reflex_id for worker in results if isinstance(worker, Selection)}
            claiming.claim(turn, plan.limit, plan.slots, only)
        return turn

    async def _take_in(self, facts: list[StoredFact]) -> set[str]:
        if not self.settings.store_unwatched_writes and any(map(self._unwatched, facts)):

            async def sift(turn: Turn) -> list[StoredFact]:
                await turn.verify()
                return facts if turn.fenced else [fact for fact in facts if not self._unwatched(fact)]

            if not (facts := await self.journal.decide(facts[0].at, sift)):
                return set()
        work, clock, rules = self.journal.work, self.runner.clock, self.journal.rules
        if self.driven.opens and clock and work and not work.unread and not rules.fenced(work.head, self.settings):
            now = clock()
            # The leader stores a fact, its runs and their claims in one commit.
            if len(facts) <= BATCH and all(matching.can_skip_the_queue(fact, now) for fact in facts):
                turn = await self.journal.decide(now, lambda turn: self._stages(turn, self.driven, (), (), facts))
                return turn.stored.union(turn.new_facts)
        stored = await self.store.append(facts, self.settings.name)
        self.look_again()
        tell_stored(self.settings, facts, stored)
        return stored

    def _unwatched(self, fact: StoredFact) -> bool:
        if fact.kind != "write" or fact.not_before is not None:
            return False
        rules = self.journal.rules
        return bool(rules.reflexes) and (fact.identity, "write", fact.topic) not in rules.listeners

    async def next_due(self, now: datetime) -> datetime | None:
        async def look(turn: Turn) -> datetime | None:
            due = await (await turn.reader()).due_facts(now, 1)
            await turn.verify()
            if turn.fenced or turn.rules.since is None:
                return None
            turn.work.next_fact_at = due.next_due
            if due.facts or self.runner.results or self.can_start(now, None):
                return now
            timer = turn.work.next_timer()
            return timer and max(timer, now)

        return await self.journal.decide(now, look)

    def can_start(self, now: datetime, slots: int | None) -> bool:
        """Whether a pass would start a run or a task without any timer coming due."""
        work, reflexes = self.journal.work, self.journal.rules.reflexes
        if work is None:
            return True
        for reflex_id, lane in work.starting.items():
            if lane.startable and self.runner.selecting[reflex_id] < fanout.SELECTIONS_PER_REFLEX:
                return True
        for reflex_id, lane in work.ready.items():
            if (compiled := reflexes.get(reflex_id)) is None or claiming.room(self.runner, slots, compiled, 1) < 1:
                continue
            policy = compiled.reflex.policy
            if lane.lapsed or any(claiming.next_in(work, lane, *line, policy) for line in list(lane.ready.items())):
                window = policy.rate_limit and Window(policy.rate_limit, lane.state, now)
                if not window or window.room:
                    return True
                work.rate_timers.set(reflex_id, window.opens_at)
        return False

    def next_pass(self, now: datetime, plan: Plan) -> datetime | None:
        """When a driver's next pass is due, from memory alone."""
        runner, work, rules = self.runner, self.journal.work, self.journal.rules
        if runner.results or runner.chunks:
            return now
        if not plan.opens:
            return runner.renew_at
        if work is None or work.unread:
            return now
        if rules.since is None or rules.fenced(work.head, self.settings):
            return runner.renew_at
        if self.can_start(now, plan.slots):
            return now
        return min(filter(None, (runner.renew_at, work.next_timer())), default=None)
