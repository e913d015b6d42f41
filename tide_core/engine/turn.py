"""One decision: the stages change open work in memory and note here what must be written."""

import logging
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from tide_core.engine.rules import Rules, Settings
from tide_core.engine.runner import Runner
from tide_core.engine.work import Lane, TaskKey, Work
from tide_core.engine.worker import Worker
from tide_core.model.ledger import ReflexState, Run, StoredFact, Task
from tide_core.model.reports import AdvanceReport, Event, EventKind
from tide_core.store.port import UNREAD, Changes, Conflict, Session
from tide_core.store.tables import FACTS, RUNS, STATES, TASKS, Table

log = logging.getLogger("tide")

KEPT_ROW_BYTES = 256  # a row that is smaller than its task stays in memory; others are read when they are claimed
RUNS_PER_TURN = 20_000  # then it opens no more, so that its commit stays short


class Turn:
    def __init__(
        self,
        now: datetime,
        work: Work,
        rules: Rules,
        settings: Settings,
        runner: Runner,
        reader: Callable[[], Awaitable[Session]],
    ) -> None:
        self.now = now
        self.work = work
        self.rules = rules
        self.settings = settings
        self.runner = runner
        self.reader = reader  # waits until the store holds every earlier turn
        self.fenced = rules.fenced(work.head, settings)
        self.token = secrets.randbits(63)
        self.lease_end = now + settings.lease
        self.report = AdvanceReport()
        self.changes = Changes(replace(work.head, revision=work.head.revision + 1), origin=settings.name)
        self.fresh: list[StoredFact] = []  # made in this turn, and not yet matched or offered
        self.in_hand: dict[str, StoredFact] = {}  # matched in this turn, so that nobody reads them again
        self.workers: list[Worker] = []  # to start after the commit
        self.afterwards: list[Callable[[], object]] = []
        self.stored: set[str] = set()  # of the offers, once committed
        # Each row is written once, as it stands when the turn ends.
        self.new_facts: dict[str, StoredFact] = {}
        self.new_runs: dict[str, Run] = {}
        self.new_tasks: dict[TaskKey, Task] = {}
        self.new_states: dict[str, ReflexState] = {}
        self.facts: dict[str, StoredFact] = {}
        self.runs: dict[str, Run] = {}
        self.tasks: dict[TaskKey, Task] = {}
        self.states: dict[str, ReflexState] = {}
        self._events: list[Event] = []

    async def verify(self) -> None:
        """Make sure that memory is current, for an answer that may commit nothing."""
        if (await (await self.reader()).head()).revision != self.work.head.revision:
            raise Conflict

    def state_of(self, lane: Lane) -> ReflexState:
        """The reflex's state, to change it."""
        self.states[lane.state.id] = lane.state
        return lane.state

    def offer(self, fact: StoredFact) -> None:
        """Store a fact as pending, unless it is a repeat. A later turn matches it."""
        fact.state, fact.closed_at, fact.note = "pending", None, None
        self.changes.offers.append(fact)
        work = self.work
        if fact.not_before is None or fact.not_before <= self.now:
            work.unread = True
        elif work.next_fact_at is None or fact.not_before < work.next_fact_at:
            work.next_fact_at = fact.not_before

    def tell(
        self,
        kind: EventKind,
        reflex_id: str | None = None,
        fact: StoredFact | None = None,
        run: Run | None = None,
        task: Task | None = None,
    ) -> None:
        if self.settings.on_event is not None:
            self._events.append(Event(kind, reflex_id, fact, run, task and TASKS.copy(task)))

    def _fix_runs_in_events(self) -> None:
        """Rows go on changing before the listener hears. One copy of a run serves all its events."""
        copies: dict[str, Run] = {}
        for event in self._events:
            if run := event.run:
                event.run = copies.get(run.id) or copies.setdefault(run.id, RUNS.copy(run))

    def _written(self) -> Iterable[tuple[Table[Any], dict[Any, Any], dict[Any, Any]]]:
        return (
            (FACTS, self.new_facts, self.facts),
            (RUNS, self.new_runs, self.runs),
            (TASKS, self.new_tasks, self.tasks),
            (STATES, self.new_states, self.states),
        )

    @property
    def touched(self) -> bool:
        changes = self.changes
        return bool(
            self.fresh
            or changes.offers
            or any(new or changed for _, new, changed in self._written())
            or changes.inserts
            or changes.updates
            or changes.removals
            or (changes.head.digest, changes.head.owner) != (self.work.head.digest, self.work.head.owner)
        )

    def seal(self, ledger: Session) -> Any:
        """What to commit, or None."""
        self._fix_runs_in_events()
        if not self.touched:
            return None
        for fact in self.fresh:
            self.offer(fact)
        changes = self.changes
        for table, new, changed in self._written():
            if new:
                changes.inserts[table] = list(new.values())
            if old := [row for key, row in changed.items() if key not in new] if new else list(changed.values()):
                changes.updates[table] = old
        sealed = ledger.seal(changes)
        for task in self.new_tasks.values():
            if task.row_json is not None and len(task.row_json) > KEPT_ROW_BYTES:
                task.row_json = UNREAD
        self.work.head = changes.head
        self.report.moved = True
        return sealed

    def committed(self, stored: set[str]) -> None:
        self.stored = stored
        for action in self.afterwards:
            action()
        self.runner.start(self.workers)
        if self.settings.on_event is not None:
            tell_all(self.settings, self._events)
            tell_stored(self.settings, self.changes.offers, stored)


def tell_stored(settings: Settings, offers: Iterable[StoredFact], stored: set[str]) -> None:
    tell_all(settings, (Event("fact.ingested" if fact.id in stored else "fact.deduped", fact=fact) for fact in offers))


def tell_all(settings: Settings, events: Iterable[Event]) -> None:
    if (listener := settings.on_event) is None:
        return
    for event in events:
        try:
            listener(event)
        except Exception:
            log.exception("the on_event listener failed on %s", event.kind)
