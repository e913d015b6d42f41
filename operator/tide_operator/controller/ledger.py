"""A replica's way into the ledger, whether or not it leads."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tide_core import Tide, TideError
from tide_core.model.fact import FactInput
from tide_core.model.ledger import Run, StoredFact
from tide_core.model.reports import Event
from tide_core.postgres import PostgresStore
from tide_operator.settings import DatabaseSettings
from tide_operator.tasks import persist
from tide_operator.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5


class Ledger:
    """Takes in facts from the start: until Postgres has answered, that raises `TideError("store")`."""

    def __init__(self, on_event: Callable[[Event], None]) -> None:
        self.opened = asyncio.Event()
        self.reachable = True  # as far as is known
        self.store: PostgresStore
        self._on_event = on_event
        self._engine: Tide | None = None

    async def ingest_many(self, facts: Iterable[FactInput], **options: Any) -> list[StoredFact | None]:
        if self._engine is None:
            raise TideError("store", "the ledger has not been reached yet")
        return await self._engine.ingest_many(facts, **options)

    async def find_run(self, id: str) -> Run | None:
        return await self._engine.ledger.run(id) if self._engine else None

    @contextmanager
    def through(self, engine: Tide) -> Iterator[None]:
        """Hand facts to the leading engine, which can act on them without reading them back."""
        own, self._engine = self._engine, engine
        try:
            yield
        finally:
            self._engine = own

    async def run(
        self, dsn: str, settings: DatabaseSettings, installation: str, metrics: Metrics, period: float
    ) -> None:
        """Open the ledger, look at it every `period` seconds, and close it when cancelled."""

        async def measure() -> None:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    metrics.ledger_size.set(await self.store.size())
            except (TideError, TimeoutError) as error:
                self.reachable = False
                metrics.ledger_up.set(0)
                raise TideError("store", str(error) or "it does not answer") from error
            self.reachable = True
            metrics.ledger_up.set(1)

        self.store = await persist(
            lambda: PostgresStore.open(
                dsn, schema=settings.schema_name, migrate=settings.migrate, installation=installation
            ),
            "open the ledger",
        )
        try:
            self._engine = Tide(store=self.store, effects={}, on_event=self._on_event)
            self.opened.set()
            while True:
                await persist(measure, "reach the ledger")
                await asyncio.sleep(period)
        finally:
            await self.store.close()
