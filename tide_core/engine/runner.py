"""The attempts and selections that this engine has claimed, from the claim until their result is recorded."""

import asyncio
import contextvars
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from tide_core.engine.attempt import Attempt
from tide_core.engine.door import BATCH
from tide_core.engine.rules import Settings
from tide_core.engine.selection import Chunk
from tide_core.engine.work import TaskKey
from tide_core.engine.worker import Alarm, Host, Worker
from tide_core.errors import PermanentError, TideError
from tide_core.store.port import UNREAD, Store
from tide_core.store.tables import FACTS, TASKS

log = logging.getLogger("tide")

STARTS_PER_ROUND = 100  # of the event loop, so that commits are answered and sent in between


class Runner(Host):
    def __init__(self, store: Store, settings: Settings, ring: Callable[[], None]) -> None:
        super().__init__(settings)
        self._store = store
        self.ring = ring
        self._context = contextvars.copy_context()  # not that of whichever caller's turn starts a handler
        self._feeders: set[asyncio.Task[None]] = set()
        self.workers: dict[TaskKey | str, Worker] = {}
        self._launching: deque[Worker] = deque()
        self.results: list[Worker] = []
        self.chunks: list[Chunk] = []
        self.renew_at: datetime | None = None
        self.busy = 0
        self.busy_reflexes: defaultdict[str, int] = defaultdict(int)
        self.busy_tenants: defaultdict[str | None, int] = defaultdict(int)
        self.selecting: defaultdict[str, int] = defaultdict(int)

    def holds(self, key: TaskKey | str, token: int | None) -> bool:
        worker = self.workers.get(key)
        return worker is not None and worker.token == token

    def add(self, worker: Worker) -> None:
        self.workers[worker.key] = worker
        self._count(worker, 1)

    def _count(self, worker: Worker, change: int) -> None:
        if worker.takes_slot:
            self.busy += change
            self.busy_reflexes[worker.reflex_id] += change
            self.busy_tenants[worker.identity] += change
        elif worker.kind == "selection":
            self.selecting[worker.reflex_id] += change

    def stage(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        self.ring()

    def finished(self, worker: Worker) -> None:
        self._count(worker, -1)
        worker.task = None
        if worker.alarm is not None:
            worker.alarm.forget(worker)
        if not self.results:
            self.ring()
        self.results.append(worker)

    def forget(self, workers: Sequence[Worker]) -> None:
        for worker in workers:
            worker.recorded = True
            if self.workers.get(worker.key) is worker:
                del self.workers[worker.key]
        if not self.workers:
            self.renew_at = None

    def withdraw(self, workers: Sequence[Worker], hand_back: bool) -> None:
        """Their claims did not commit or, with `hand_back`, may not have."""
        for worker in workers:
            if hand_back:
                worker.end()
            elif not worker.ended:
                worker.ended = True
                self._count(worker, -1)
        if not hand_back:
            self.forget(workers)

    def start(self, workers: Sequence[Worker]) -> None:
        if not workers:
            return
        if self.renew_at is None:
            self.renew_at = workers[0].now + self.settings.lease / 3
        fed: list[Worker] = []
        hungry: list[Worker] = []
        for worker in workers:
            lacks = (worker.fact_ids and worker.facts is None) or (
                isinstance(worker, Attempt) and worker.row_json == UNREAD
            )
            (hungry if lacks else fed).append(worker)
        self._launch(fed)
        if hungry:
            feeder = asyncio.create_task(self._feed(hungry), name="tide payloads")
            self._feeders.add(feeder)
            feeder.add_done_callback(self._feeders.discard)

    async def launched(self) -> None:
        """Let a batch that is being started finish, so that its results share a commit."""
        for _ in range(BATCH // STARTS_PER_ROUND if self._launching else 0):
            await asyncio.sleep(0)

    def _launch(self, workers: Sequence[Worker]) -> None:
        idle = not self._launching
        self._launching += workers
        if idle and workers:
            self._launch_some()

    def _launch_some(self) -> None:
        loop = asyncio.get_running_loop()
        alarms: dict[float, Alarm] = {}
        for _ in range(min(len(self._launching), STARTS_PER_ROUND)):
            worker = self._launching.popleft()
            if worker.ended:
                continue
            worker.task = loop.create_task(worker.run(), name=worker.reflex_id, context=self._context.copy())
            if (seconds := worker.time_limit) is not None:
                worker.alarm = alarms.get(seconds) or alarms.setdefault(seconds, Alarm(seconds))
                worker.alarm.workers.add(worker)
        if self._launching:
            loop.call_soon(self._launch_some)

    async def _feed(self, workers: Sequence[Worker]) -> None:
        """Read the payloads that open work does not keep in memory."""
        attempts = [worker for worker in workers if isinstance(worker, Attempt)]
        try:
            wanted = {id for worker in workers if worker.facts is None for id in worker.fact_ids}
            facts = {fact.id: fact for fact in await self._store.get(FACTS, list(wanted))}
            tasks = await self._store.get(TASKS, [attempt.key for attempt in attempts if attempt.row_json == UNREAD])
        except TideError as error:
            log.warning("handing back %d claims: %s", len(workers), error)
            self.withdraw(workers, hand_back=True)
            return
        rows = {(task.run_id, task.seq): task.row_json for task in tasks}
        for worker in workers:
            if worker.facts is None:
                worker.facts = [facts[id] for id in worker.fact_ids if id in facts]
                if len(worker.facts) < len(worker.fact_ids):
                    worker.started = True
                    worker.failed(PermanentError("the fact that caused this run is no longer in the ledger"))
                    worker.end()
        shared: dict[str, dict[str, Any]] = {}
        for attempt in attempts:
            attempt.row_json = rows.get(attempt.key, attempt.row_json)
            # A large fact is parsed once for a fan-out, not once for each of its rows.
            attempt.shared = shared.get(attempt.run_id) or shared.setdefault(attempt.run_id, attempt.run_variables())
        self._launch(workers)
