"""Leader election on a Lease. It picks who should drive; the ledger's fencing makes sure that only one can."""

import asyncio
import logging
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from math import ceil

from tide_operator.kube import LEASE, Kube, KubeError
from tide_operator.resources.base import Json
from tide_operator.settings import LeaseSettings
from tide_operator.tasks import background, persist

log = logging.getLogger(__name__)


class Election:
    def __init__(self, kube: Kube, namespace: str, settings: LeaseSettings, able: Callable[[], bool]) -> None:
        """A replica that is not `able` neither takes the Lease nor renews it, so it goes to one that is, if any."""
        self._able = able
        self.identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._kube = kube.urgent(2 * settings.renew.total_seconds())
        self._namespace = namespace
        self._name = settings.name
        self._duration = settings.duration.total_seconds()
        self._renew = settings.renew.total_seconds()
        self._poll = settings.poll.total_seconds()
        self._seen: Json | None = None  # the Lease's spec when we last looked
        self._lapses_at = 0.0  # when that runs out, by this process's clock
        self._renewed_at = float("-inf")

    @property
    def certain(self) -> bool:
        """Whether our last renewal is so recent that nobody else can hold the Lease."""
        return time.monotonic() - self._renewed_at < self._duration

    async def win(self) -> None:
        """Return once the Lease is ours."""
        while not await persist(self._stand, f"use the Lease {self._namespace}/{self._name}"):
            await asyncio.sleep(max(0.05, min(self._poll, self._lapses_at - time.monotonic())))

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[asyncio.Event]:
        """Keep renewing. The event is set when another has taken the Lease, and not by an outage."""
        lost = asyncio.Event()

        async def renew() -> None:
            await asyncio.sleep(self._renew)
            while await persist(self._keep, "renew the Lease"):
                await asyncio.sleep(self._renew)
            self._renewed_at = float("-inf")
            lost.set()

        async with background(renew(), "renew the Lease"):
            yield lost

    async def resign(self) -> None:
        """Give up the Lease if it is ours, so that nobody has to wait for it to run out."""
        self._renewed_at = float("-inf")
        try:
            # A renewal that was cancelled in flight may still land first.
            for _ in range(3):
                lease = await self._read()
                if lease is None or _holder(lease) != self.identity or await self._write(lease, holder=None):
                    return
        except KubeError as error:
            log.warning("cannot give up the Lease, so it has to run out: %s", error)

    async def _stand(self) -> bool:
        try:
            lease = await self._read()
        except KubeError:
            self._defer()
            raise
        if lease and _holder(lease) not in (None, self.identity):
            spec = lease["spec"]
            if spec != self._seen:
                # Clocks differ, so only the first look trusts the holder's: it spares a restart the whole wait.
                age = _age(spec) if self._seen is None else 0.0
                self._seen = spec
                self._lapses_at = time.monotonic() + spec.get("leaseDurationSeconds", self._duration) - age
            if self._able() and time.monotonic() < self._lapses_at:
                return False
        if not self._able():
            self._defer()
            return False
        return await self._write(lease, self.identity)

    def _defer(self) -> None:
        """The leader cannot renew during an outage either. Let it try first."""
        self._lapses_at = max(self._lapses_at, time.monotonic() + 3 * self._renew)

    async def _keep(self) -> bool:
        while True:
            lease = await self._read()
            if lease and _holder(lease) != self.identity:
                return False
            if not self._able() or await self._write(lease, self.identity):
                return True

    async def _read(self) -> Json | None:
        return await self._kube.get(LEASE, self._namespace, self._name)

    async def _write(self, lease: Json | None, holder: str | None) -> bool:
        """False if someone else wrote first."""
        asked_at = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        old = lease.get("spec", {}) if lease else {}
        spec = {**old, "holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": ceil(self._duration)}
        if holder and holder != old.get("holderIdentity"):
            spec |= {"acquireTime": now, "leaseTransitions": old.get("leaseTransitions", -1) + 1}
        try:
            if lease:
                await self._kube.replace(LEASE, {**lease, "spec": spec})
            else:
                metadata = {"name": self._name, "namespace": self._namespace}
                await self._kube.create(LEASE, {"metadata": metadata, "spec": spec})
        except KubeError as error:
            if error.status == 409:
                return False
            raise
        self._seen = spec
        if holder:
            self._renewed_at = asked_at
        return True


def _holder(lease: Json) -> str | None:
    return lease.get("spec", {}).get("holderIdentity") or None


def _age(spec: Json) -> float:
    renewed = spec.get("renewTime")
    return max(0.0, (datetime.now(UTC) - datetime.fromisoformat(renewed)).total_seconds()) if renewed else 0.0
