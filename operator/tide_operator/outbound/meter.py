"""A limit on what a Postgres server may send. asyncpg has none, and one row can hold a gigabyte."""

import asyncio
from typing import TYPE_CHECKING, Any

import asyncpg

from tide_operator.outbound.values import MIB

if TYPE_CHECKING:
    _Connection = asyncpg.Connection[asyncpg.Record]
else:
    _Connection = asyncpg.Connection

MAX_FETCH = 64 * MIB


class Meter(asyncio.Protocol):
    """Stands between the transport and asyncpg, and cuts the connection once `limit` bytes have come."""

    def __init__(self, inner: asyncio.Protocol, transport: asyncio.Transport) -> None:
        self._inner = inner
        self._transport = transport
        self.limit: int | None = None
        self.count = 0

    def start(self, limit: int) -> None:
        self.limit, self.count = limit, 0

    @property
    def tripped(self) -> bool:
        return self.limit is not None and self.count > self.limit

    def data_received(self, data: bytes) -> None:
        self.count += len(data)
        if self.tripped:
            self._transport.abort()
        else:
            self._inner.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


class Metered(_Connection):
    def __init__(self, protocol: Any, transport: Any, *rest: Any) -> None:
        super().__init__(protocol, transport, *rest)
        self.meter = Meter(protocol, transport)
        transport.set_protocol(self.meter)
        self.base_names: dict[int, str] = {}  # of the database's own types, by oid
