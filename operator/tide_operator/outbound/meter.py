"""Limits on what a Postgres server may send. asyncpg has none.

One row can hold a gigabyte. And at login, the server says how often the password is hashed, on the event loop.
"""

import asyncio
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import asyncpg

from tide_operator.outbound.values import MIB

if TYPE_CHECKING:
    _Connection = asyncpg.Connection[asyncpg.Record]
else:
    _Connection = asyncpg.Connection

MAX_FETCH = 64 * MIB
MAX_LOGIN = 64 << 10
MAX_ITERATIONS = 100_000  # Postgres's default is 4,096

_ITERATIONS = re.compile(rb",i=(\d+)")


class Meter(asyncio.Protocol):
    """Stands between the transport and asyncpg, and cuts the connection once a limit is passed."""

    def __init__(self, inner: Any, transport: asyncio.BaseTransport | None = None) -> None:
        self.inner = inner
        self.refusal: str | None = None  # of the login
        self._transport = transport
        self._login: bytes | None = b""  # what has come, until `start`
        self._left = MAX_LOGIN

    def start(self, limit: int) -> None:
        self._login, self._left = None, limit

    @property
    def tripped(self) -> bool:
        return self._left < 0 or self.refusal is not None

    def data_received(self, data: bytes) -> None:
        self._left -= len(data)
        if self._login is not None and not self.refusal:
            self._login += data
            if self._left < 0:
                self.refusal = f"it sends more than {MAX_LOGIN >> 10} KiB at login"
            elif sum(map(float, _ITERATIONS.findall(self._login))) > MAX_ITERATIONS:
                self.refusal = (
                    f"it asks for more than {MAX_ITERATIONS:,} SCRAM iterations; "
                    "lower scram_iterations, and set the password again"
                )
        if self.tripped:
            cast("asyncio.Transport", self._transport).abort()
        else:
            self.inner.data_received(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self.inner.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self.inner.pause_writing()

    def resume_writing(self) -> None:
        self.inner.resume_writing()


class _Proxy:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class MeteringLoop(_Proxy):
    """The event loop, for `asyncpg.connect`: the only way to get between it and the server before the login."""

    meter: Meter | None = None  # the latest

    async def create_connection(self, factory: Callable[[], Any], *args: Any, **options: Any) -> tuple[Any, Any]:
        transport, meter = await self._real.create_connection(lambda: Meter(factory()), *args, **options)
        self.meter = meter
        return transport, meter.inner

    async def start_tls(self, *args: Any, **options: Any) -> Any:
        transport = await self._real.start_tls(*args, **options)

        def set_protocol(protocol: Any) -> None:
            self.meter = Meter(protocol, transport)
            transport.set_protocol(self.meter)

        metered: Any = _Proxy(transport)
        metered.set_protocol = set_protocol
        return transport and metered


class Metered(_Connection):
    """A connection that was made on a `MeteringLoop`."""

    def __init__(self, protocol: Any, transport: Any, *rest: Any) -> None:
        super().__init__(protocol, transport, *rest)
        self.meter: Meter = transport.get_protocol()
        self.meter.start(MAX_FETCH)
        self.base_names: dict[int, str] = {}  # of the database's own types, by oid
