"""What attempts and selections share: users' code, run under a lease."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import ClassVar

from tide_core.compiled import Compiled
from tide_core.effect import Stop
from tide_core.engine.rules import Settings
from tide_core.engine.work import TaskKey, Work
from tide_core.model.ledger import Run, StoredFact, Task

CLEAN_UP_SECONDS = 5.0


class Host:
    """The part of the runner that a worker calls."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clock: Callable[[], datetime] | None = None  # the driver's

    def finished(self, worker: "Worker") -> None:
        raise NotImplementedError


class Alarm:
    """One timer for all the workers that start together with the same time limit."""

    def __init__(self, seconds: float) -> None:
        self.workers: set[Worker] = set()
        self._timer = asyncio.get_running_loop().call_later(max(seconds, 0.001), self._ring)

    def _ring(self) -> None:
        for worker in list(self.workers):
            worker.stop("timeout")

    def forget(self, worker: "Worker") -> None:
        self.workers.discard(worker)
        if not self.workers:
            self._timer.cancel()


class Worker:
    # Most workers never change these, and there are tens of thousands a second.
    takes_slot: bool = False
    started = False
    ended = False
    recorded = False
    size = 0  # of what it has to store, in bytes
    stopped: Stop | None = None
    error: str | None = None
    permanent = False
    facts: Sequence[StoredFact] | None = None  # None until they are read
    task: "asyncio.Task[None] | None" = None
    alarm: Alarm | None = None
    kind: ClassVar[str]

    key: TaskKey | str
    host: Host
    compiled: Compiled
    token: int
    now: datetime
    time_limit: float | None
    reflex_id: str
    identity: str | None
    fact_ids: Sequence[str]

    async def work(self) -> None:
        raise NotImplementedError

    def row_in(self, work: Work) -> Run | Task | None:
        """The open row that holds its lease."""
        raise NotImplementedError

    def failed(self, error: BaseException) -> None:
        raise NotImplementedError

    @property
    def handing_over(self) -> bool:
        return self.stopped in ("shutdown", "fencing")

    async def run(self) -> None:
        if self.ended:
            return
        self.started = True
        try:
            await self.work()
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # users' code can raise SystemExit and CancelledError too
            if not self.ended:
                self.failed(error)
        self.end()

    def stop(self, why: Stop) -> None:
        if self.ended or self.stopped:
            return
        self.stopped = why
        if self.task is None or not self.started:
            self.end()
            return
        self.task.cancel()
        patience = asyncio.get_running_loop().call_later(CLEAN_UP_SECONDS, self._abandon)
        self.task.add_done_callback(lambda _: patience.cancel())

    def _abandon(self) -> None:
        self.failed(asyncio.CancelledError())
        self.end()

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self.host.finished(self)
