"""What the two kinds of source share: where their facts go, and what they have to tell."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from tide_core.model.fact import FactInput
from tide_core.model.ledger import StoredFact
from tide_operator.kube import KubeError
from tide_operator.outbound.secrets import SecretError

T = TypeVar("T")

log = logging.getLogger(__name__)


class Ledger(Protocol):
    async def ingest_many(
        self, facts: Iterable[FactInput], *, identity: str | None = None, cause: str | None = None
    ) -> list[StoredFact | None]: ...


class Source:
    """One generation of one Intake, as this replica knows it."""

    kind: str | None = None  # in words
    path: str | None = None

    def __init__(self, namespace: str, name: str) -> None:
        self.namespace = namespace
        self.name = name
        self.state: tuple[str, str] | None = None  # the reason and the message of `Ready`, once `tend` knows
        self.last_fact: datetime | None = None
        self.last_refusal: tuple[datetime, int, str] | None = None
        self.rejected_rows = 0
        self.warning: str | None = None
        self.has_news = False  # for the status
        self.quiet_until = 0.0

    async def tend(self) -> None:
        """The leader's part. It runs until it is cancelled, and keeps `state` true."""
        raise NotImplementedError

    def report(self, reason: str, message: str) -> None:
        if self.state == (reason, message):
            return
        if reason != "Ready":
            log.warning("Intake %s/%s is not ready: %s", self.namespace, self.name, message)
        elif self.state:
            log.info("Intake %s/%s is ready again", self.namespace, self.name)
        self.state, self.has_news = (reason, message), True

    def took_in(self, now: datetime) -> None:
        self.last_fact, self.has_news = now, True


class Wrong(Source):
    """An Intake whose spec is wrong. Nothing comes in, so senders try again and outbox rows wait."""

    def __init__(self, namespace: str, name: str, message: str) -> None:
        super().__init__(namespace, name)
        self._message = message

    async def tend(self) -> None:
        self.report("InvalidSpec", self._message)


def is_outage(error: SecretError) -> bool:
    """Whether the API server is away, as against the Secret."""
    return isinstance(error.__context__, KubeError) and error.__context__.passing


class Latest(Generic[T]):
    """Something made from Secrets, at most `seconds` old. While the API server is away, the last one stays in use."""

    _PATIENCE = 1.0

    def __init__(self, read: Callable[[], Awaitable[T]], seconds: float) -> None:
        self._read = read
        self._seconds = seconds
        self._value: T | None = None
        self._problem = "the API server has not answered"
        self._expires = 0.0
        self._reading: asyncio.Task[None] | None = None
        self._wait_until = 0.0

    async def get(self) -> T:
        """Raises SecretError."""
        now = time.monotonic()
        if now >= self._expires:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._refresh(), name="read an Intake's Secret")
                self._wait_until = now + self._PATIENCE * (10 if self._value is None else 1)
            if now < self._wait_until:
                await asyncio.wait([self._reading], timeout=self._wait_until - now)
        if self._value is None:
            raise SecretError(self._problem)
        return self._value

    async def _refresh(self) -> None:
        try:
            self._value = await self._read()
        except SecretError as error:
            self._problem = str(error)
            if not is_outage(error):
                self._value = None
        self._expires = time.monotonic() + self._seconds
