"""Standing for election, and what the leader does in its term."""

import asyncio
import gc
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from tide_core import Driver, Tide, TideError
from tide_core.effect import Effects, Select
from tide_core.model.reports import Event, Retention
from tide_operator.controller import requests
from tide_operator.controller.election import Election
from tide_operator.controller.events import Events
from tide_operator.controller.ledger import Ledger
from tide_operator.controller.loading import Loader, Parsed
from tide_operator.controller.reporting import Reporter
from tide_operator.effects.job.jobs import Jobs
from tide_operator.intakes.service import Intakes
from tide_operator.kube import Kube, KubeError
from tide_operator.outbound import Outbound
from tide_operator.settings import Settings
from tide_operator.tasks import background, first_of, persist, unless
from tide_operator.telemetry.metrics import Metrics
from tide_operator.watching import Watched

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Candidate:
    settings: Settings
    kube: Kube
    election: Election
    ledger: Ledger
    reflexes: Watched[Parsed]
    intakes: Intakes
    outbound: Outbound
    effects: Effects
    select: Select
    metrics: Metrics
    on_event: Callable[[Event], None]

    async def run(self, stop: asyncio.Event) -> None:
        """Lead whenever elected, until `stop`; then drain, and give up the Lease."""
        while not stop.is_set():
            try:
                if await unless(self._stand(), stop):
                    log.info("leading, as %s", self.election.identity)
                    async with self.election.holding() as lost:
                        await self._term(stop, lost)
            except TideError as error:
                log.warning("stepping down: %s", error)
            finally:
                self.metrics.step_down()
                await self.election.resign()
            # Gives the others the first chance.
            await first_of(stop, timeout=2 * self.settings.lease.poll.total_seconds())

    async def _stand(self) -> None:
        """A replica that cannot do the work does not take it from one that can."""
        await self.ledger.opened.wait()
        await self.reflexes.listed.wait()
        await self.election.win()

    async def _term(self, stop: asyncio.Event, lost: asyncio.Event) -> None:
        settings = self.settings

        def hear(event: Event) -> None:
            reporter.hear(event)
            self.on_event(event)

        def loaded(changed: list[str]) -> None:
            self.metrics.reflexes.set(len(loader.running))
            reporter.edited(changed)

        tide = Tide(
            store=self.ledger.store,
            effects=self.effects,
            select=self.select,
            on_event=hear,
            exclusive=True,
            skip_before=settings.skip_before,
        )
        loader, events, jobs = Loader(tide, self.reflexes), Events(self.kube), self.outbound.shared(Jobs)
        reporter = Reporter(tide, loader, self.reflexes, events, self.metrics, settings.paused, jobs.calls.locked)
        if not await unless(persist(lambda: self._first_load(loader), "load the Reflexes"), stop, lost):
            return
        loaded([])
        self.metrics.leader.set(1)
        async with AsyncExitStack() as stack:
            # Or every full collection would walk all that is loaded, and take a fifth of the engine's time.
            gc.freeze()
            stack.callback(gc.unfreeze)
            work = {
                "post Events": events.run(),
                "write statuses": reporter.run(),
                "load the Reflexes": loader.follow(loaded),
                "answer requests": requests.serve(tide, self.kube, settings.watch_namespaces, loader.generation),
            }
            tasks = [await stack.enter_async_context(background(job, name)) for name, job in work.items()]
            await stack.enter_async_context(self.intakes.leading())
            fenced = asyncio.Event()
            if not settings.paused:
                await stack.enter_async_context(jobs.supervise(tide, settings.watch_namespaces, self._uid_of))
                retention = Retention(settings.retention.facts, settings.retention.runs, settings.retention.tasks)
                driver = Driver(tide, retention=retention, max_attempts=settings.max_attempts, grace=settings.grace)
                fenced = (await stack.enter_async_context(driver)).fenced
            with self.ledger.through(tide):
                await _until(tasks, stop, lost, fenced)
            if not stop.is_set():
                why = "another replica has the Lease" if lost.is_set() else "the ledger has another leader"
                log.warning("stepping down: %s", why if lost.is_set() or fenced.is_set() else "a part has stopped")
                self.metrics.step_down()
                for task in tasks:
                    task.cancel()

    def _uid_of(self, reflex_id: str) -> str | None:
        entry = self.reflexes.entries.get(reflex_id)
        return entry.uid if entry else None

    async def _first_load(self, loader: Loader) -> None:
        """It shuts out every other engine and retires what it lacks, so it needs a fresh LIST and a fresh Lease."""
        await asyncio.gather(self.reflexes.relist(), loader.prepare())
        if not self.election.certain:
            raise KubeError(0, "the Lease has not been renewed")
        await loader.load()


async def _until(tasks: list[asyncio.Task[Any]], *events: asyncio.Event) -> None:
    async with background(first_of(*events), "wait for the end of the term") as waiting:
        await asyncio.wait([waiting, *tasks], return_when=asyncio.FIRST_COMPLETED)
