"""Decides when each Reflex's status is written, and writes it."""

import asyncio
import heapq
import logging
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

from tide_core import Tide
from tide_core.model.ledger import Run
from tide_core.model.reports import Event, Standing
from tide_operator.controller.events import Events, Notice, transitions
from tide_operator.controller.loading import Findings, Loader, Parsed
from tide_operator.controller.status import message_of, status_of
from tide_operator.kube import KubeError
from tide_operator.tasks import first_of, persist
from tide_operator.telemetry.metrics import Metrics
from tide_operator.watching import Watched

log = logging.getLogger(__name__)

_APART_SECONDS = 2.0  # between two writes of one status, unless its spec was edited
_SETTLE_SECONDS = 0.25  # so that a quick run costs one write, not one for its start and one for its end
_FAILURES_APART_SECONDS = 300.0  # between two Events about one Reflex's failed runs
_RETRY_SECONDS = 5.0
_BATCH = 16  # written at once; an edit waits for no more than these
# A write costs about 3 ms of the engine's core. News of runs never ends, so it gets less of it than new specs do.
_SPEC_SECONDS = 1 / 250
_NEWS_SECONDS = 1 / 75
_MOST_YIELDS = 8  # then one batch is written, however crowded the API server is
_NOW = 0.0


class Reporter:
    """For one term. It works only on the Reflexes of which something has changed."""

    def __init__(
        self,
        tide: Tide,
        loader: Loader,
        reflexes: Watched[Parsed],
        events: Events,
        metrics: Metrics,
        paused: bool,
        crowded: Callable[[], bool],
    ) -> None:
        """While `crowded`, effects are queueing for the API server, and all but edits give way to them."""
        self._crowded = crowded
        self._tide = tide
        self._loader = loader
        self._reflexes = reflexes
        self._events = events
        self._metrics = metrics
        self._paused = paused
        self._due: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []  # a heap of `_due`, with leftovers
        self._stirred = asyncio.Event()
        self._rested_at = 0.0
        self._written_at: dict[str, float] = {}
        self._failures: dict[str, Run] = {}
        self._failure_told_at: dict[str, float] = {}
        self._complaint = ""

    def hear(self, event: Event) -> None:
        """The engine's hot path: for a busy Reflex, this is two look-ups."""
        if (id := event.reflex_id) is not None:
            if id not in self._due:
                self.touch(id)
            if (run := event.run) and (run.failed or run.reason == "error") and run.state in ("settled", "skipped"):
                self._failures[id] = run

    def touch(self, id: str) -> None:
        self._plan(id, max(time.monotonic() + _SETTLE_SECONDS, self._written_at.get(id, 0.0) + _APART_SECONDS))

    def edited(self, ids: Iterable[str]) -> None:
        for id in ids:
            self._plan(id, _NOW)

    async def run(self) -> None:
        with self._reflexes.listening(self._seen, status=True):
            now = time.monotonic()
            for id in self._loader.entries:
                self._plan(id, now)
            while True:
                ids = await self._next()
                standings = await persist(partial(self._tide.standings, ids), "read the ledger for statuses")
                costs = await asyncio.gather(*(self._report(id, standings.get(id)) for id in ids))
                self._rested_at = max(self._rested_at + sum(costs), time.monotonic() - 1)

    def _seen(self, id: str) -> None:
        """A status that someone else wrote is put right. An edit waits for its load."""
        if self._reflexes.entries.get(id) is self._loader.entries.get(id):
            self.touch(id)

    def _plan(self, id: str, due: float) -> None:
        if due < self._due.get(id, float("inf")):
            self._due[id] = due
            heapq.heappush(self._queue, (due, id))
            if self._queue[0][1] == id:
                self._stirred.set()

    async def _next(self) -> list[str]:
        yields = 0
        while True:
            now = time.monotonic()
            if self._rested_at <= now and yields < _MOST_YIELDS and self._crowded():
                self._rested_at, yields = now + _SETTLE_SECONDS, yields + 1
            through = now if self._rested_at <= now else _NOW
            ids: list[str] = []
            while self._queue and self._queue[0][0] <= through and len(ids) < _BATCH:
                due, id = heapq.heappop(self._queue)
                if self._due.get(id) == due:
                    del self._due[id]
                    if due == _NOW or self._written_at.get(id, 0.0) + _APART_SECONDS <= now:
                        ids.append(id)
                    else:  # it was touched while its last write was on its way
                        self.touch(id)
            if ids:
                return ids
            self._stirred.clear()
            wait = max(self._queue[0][0], self._rested_at) - now if self._queue else None
            await first_of(self._stirred, timeout=wait)

    async def _report(self, id: str, standing: Standing | None) -> float:
        """Returns the rest that is owed for it, in seconds."""
        entry = self._loader.entries.get(id)
        if entry is None:
            for record in (self._written_at, self._failures, self._failure_told_at):
                record.pop(id, None)
            self._metrics.forget(id)
            return 0
        if entry is not self._reflexes.entries.get(id) or self._due.get(id) == _NOW:
            return 0  # a load of its edit is on its way, or came after `standing` was read
        findings = self._loader.findings.get(id) or Findings()
        self._metrics.observe(id, ready=findings.refusal is None, standing=standing)
        if failure := self._failures.pop(id, None):
            self._tell_of(failure)
        old, running = entry.status, self._loader.running.get(id)
        try:
            new = status_of(entry, findings, running, standing, paused=self._paused, now=datetime.now(UTC))
            if not await self._reflexes.write_status(entry, new):
                return 0
            self._written_at[id], self._complaint = time.monotonic(), ""
            for notice in transitions(old, new):
                self._events.post(entry, notice)
        except Exception as error:  # one Reflex must never stop the statuses of the others
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("cannot write the status of %s: %s", id, error, exc_info=not isinstance(error, KubeError))
            self._plan(id, time.monotonic() + _RETRY_SECONDS)
        return _NEWS_SECONDS if old.get("observedGeneration") == entry.generation else _SPEC_SECONDS

    def _tell_of(self, run: Run) -> None:
        now = time.monotonic()
        if now - self._failure_told_at.get(run.reflex_id, float("-inf")) >= _FAILURES_APART_SECONDS:
            self._failure_told_at[run.reflex_id] = now
            notice = Notice("RunFailed", f"run {run.id}: {message_of(run)}", warning=True)
            self._events.post(self._loader.entries[run.reflex_id], notice)
