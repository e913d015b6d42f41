"""All Intakes of one replica: the watch on them, the webhook server, their status and the leader's part."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import NoReturn, Self

from tide_operator.intakes.delivery import Refused
from tide_operator.intakes.relay import Relay
from tide_operator.intakes.server import Reception, serving
from tide_operator.intakes.source import Ledger, Source, Wrong
from tide_operator.intakes.status import changes
from tide_operator.intakes.webhook import Door
from tide_operator.kube import KubeError
from tide_operator.outbound import Outbound
from tide_operator.resources.base import INTAKE, Invalid, Json
from tide_operator.resources.intake import read_intake
from tide_operator.settings import Settings
from tide_operator.tasks import background, persist
from tide_operator.watching import Entry, Watched

log = logging.getLogger(__name__)

_STATUS_SECONDS = 2  # between two writes to one Intake, however busy it is
_LOOK_SECONDS = 0.25


class Intakes:
    """Serves webhooks from entering the context until leaving it."""

    def __init__(self, settings: Settings, outbound: Outbound, ledger: Ledger) -> None:
        self._settings = settings
        self._outbound = outbound
        self._ledger = ledger
        period = settings.resync.total_seconds()
        self._watched = Watched(outbound.kube, INTAKE, settings.watch_namespaces, self._source_of, period)
        self._reception = Reception(self._find)
        self._leading = False
        self._stack = AsyncExitStack()
        self.listed = self._watched.listed
        self.port = settings.intake_port

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._watched)
            stack.enter_context(self._watched.listening(self._look_again, status=True))
            stack.push_async_callback(self._last_word)
            await stack.enter_async_context(background(self._keep_status(), "intake status"))
            self.port = await stack.enter_async_context(serving(self._reception, self._settings.address, self.port))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @asynccontextmanager
    async def leading(self) -> AsyncIterator[None]:
        """For one term as leader: relay the outboxes, and say which Intakes are ready."""
        tending: dict[str, asyncio.Task[None]] = {}

        def restart(key: str) -> None:
            if task := tending.pop(key, None):
                task.cancel()
            if entry := self._watched.entries.get(key):
                entry.value.state = None  # what an earlier term knew may no longer hold
                tending[key] = asyncio.create_task(entry.value.tend(), name=f"intake {key}")

        self._leading = True
        try:
            with self._watched.listening(restart):
                for key in self._watched.entries:
                    restart(key)
                yield
        finally:
            self._leading = False
            for task in tending.values():
                task.cancel()
            await asyncio.gather(*tending.values(), return_exceptions=True)

    def _source_of(self, intake: Json) -> Source:
        namespace, name = intake["metadata"]["namespace"], intake["metadata"]["name"]
        try:
            spec = read_intake(intake)
        except Invalid as error:
            return Wrong(namespace, name, str(error))
        if spec.postgres:
            return Relay(namespace, name, spec.postgres, self._outbound, self._ledger)
        assert spec.webhook
        return Door(namespace, name, spec.webhook, self._outbound.secrets, self._ledger)

    def _find(self, key: str) -> Source | None:
        if entry := self._watched.entries.get(key):
            return entry.value
        # A sender may take a 404 as final.
        if not self.listed.is_set() or key.partition("/")[0] in self._watched.unread:
            raise Refused(503, "this replica has not read the Intakes yet; send it again")
        return None

    def _look_again(self, key: str) -> None:
        if entry := self._watched.entries.get(key):
            entry.value.has_news = True

    async def _keep_status(self) -> NoReturn:
        while True:
            await persist(lambda: self._tell(time.monotonic()), "write the status of Intakes")
            await asyncio.sleep(_LOOK_SECONDS)

    async def _last_word(self) -> None:
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(1):
                await self._tell(float("inf"))

    async def _tell(self, now: float) -> None:
        for entry in [each for each in self._watched.entries.values() if each.value.has_news]:
            if entry.value.quiet_until <= now:
                await self._write(entry)

    async def _write(self, entry: Entry[Source]) -> None:
        source = entry.value
        source.has_news = False
        status = changes(source, entry.status, entry.generation, self._leading, datetime.now(UTC))
        if not status:
            return
        source.quiet_until = time.monotonic() + _STATUS_SECONDS
        # Replicas share the status, so each writes only over the version that it has seen.
        patch = {"metadata": {"resourceVersion": str(entry.resource_version)}, "status": status}
        try:
            await self._outbound.kube.patch(INTAKE, entry.namespace, entry.name, patch, "status")
        except KubeError as error:
            source.has_news = True
            if error.status not in (404, 409):
                raise
