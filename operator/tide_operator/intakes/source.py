"""What the two kinds of source share: where their facts go, and what they have to tell."""

import logging
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Protocol

from tide_core.model.fact import FactInput
from tide_core.model.ledger import StoredFact

log = logging.getLogger(__name__)


class Ledger(Protocol):
    async def ingest_many(
        self, facts: Iterable[FactInput], *, identity: str | None = None, cause: Sequence[str | None] | None = None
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
