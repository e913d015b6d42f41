"""The HTTP server for webhooks. It serves strangers, so all that it holds for them is counted and bounded."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import chain

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic_core import to_json

from tide_core.model.base import MAX_BYTES
from tide_operator.intakes.delivery import MAX_BATCH, Refused
from tide_operator.intakes.source import Source, Wrong
from tide_operator.intakes.webhook import COMMIT_SECONDS, Door
from tide_operator.outbound.secrets import SecretError

log = logging.getLogger(__name__)

# For all requests in flight. An Intake gets half and a namespace three quarters, so that a flood leaves room.
MAX_HELD = 64 << 20
MAX_CONNECTIONS = 4096
MAX_HEADER_BYTES = 32 << 10
READ_SECONDS = 10

_PER_REQUEST = 32 << 10
_PER_VALUE = 100  # what Python needs for one parsed value, however short its text is
_IDLE_SECONDS = 75  # longer than the 60 of common proxies, so that they are the ones to close
_PREFIX = "/intake/"
_HEADERS = {405: {"Allow": "POST"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
_TOO_MANY = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Reception:
    """Finds a request's Intake by `<namespace>/<name>`, and sees it through. `find` may raise Refused."""

    def __init__(self, find: Callable[[str], Source | None]) -> None:
        self.held = 0
        self._held_by: Counter[str] = Counter()
        self._find = find

    async def handle(self, request: web.BaseRequest) -> web.Response:
        door = None
        try:
            door = self._door(request)
            answer = await self._admit(door, request)
        except Refused as refusal:
            if door:
                door.last_refusal, door.has_news = (datetime.now(UTC), refusal.code, refusal.message), True
            body = to_json({"error": f"{refusal.message} ({refusal.detail})" if refusal.detail else refusal.message})
            headers = _HEADERS.get(refusal.code)
            answer = web.Response(status=refusal.code, body=body, content_type="application/json", headers=headers)
        if not request.content.is_eof() or request.content.exception():
            answer.force_close()  # or the rest of the body would be taken for the next request
        return answer

    def _door(self, request: web.BaseRequest) -> Door:
        path = request.path
        source = self._find(path[len(_PREFIX) :].removesuffix("/")) if path.startswith(_PREFIX) else None
        if isinstance(source, Wrong):
            raise Refused(503, "this Intake is not ready; its status says why")
        if not isinstance(source, Door):
            raise Refused(404, "there is no such webhook; the path is /intake/<namespace>/<name>")
        if request.method != "POST":
            raise Refused(405, "a webhook takes POST only")
        return source

    async def _admit(self, door: Door, request: web.BaseRequest) -> web.Response:
        charged = 0

        def charge(size: int) -> None:
            nonlocal charged
            ours = self._held_by[door.namespace]
            if max(self.held - charged, (ours - charged) * 4 // 3, (door.held - charged) * 2) >= MAX_HELD:
                raise Refused(429, "too many deliveries at once; send it again in a moment")
            charged += size
            self.held += size
            self._held_by[door.namespace] += size
            door.held += size

        try:
            if (request.content_length or 0) > MAX_BYTES:
                raise _too_large()
            if (header_size := sum(map(len, chain.from_iterable(request.raw_headers)))) > MAX_HEADER_BYTES:
                raise Refused(431, "the headers are larger than 32 KiB; put the data in the body")
            charge(_PER_REQUEST + header_size)
            try:
                scheme = await door.scheme()
            except SecretError:
                raise Refused(503, "this Intake is not ready; its status says why") from None
            if (answer := scheme.greet(request.headers)) is not None:
                return answer
            body = await _read(request, charge)
            scheme.check(request.headers, body)
            charge(_weight(body, header_size, request.headers.get("Content-Type", "")))
            return await door.receive(scheme, request.headers, body)
        finally:
            self.held -= charged
            self._held_by[door.namespace] -= charged
            door.held -= charged


def _weight(body: bytes, header_size: int, content_type: str) -> int:
    """Roughly the memory that a body takes once it is parsed and written again, with the headers in each fact."""
    maps = body.count(b"{")
    facts = min(maps, MAX_BATCH) if "batch" in content_type.lower() else 1
    return 3 * len(body) + _PER_VALUE * (maps + body.count(b"[") + body.count(b",")) + facts * header_size


def _too_large() -> Refused:
    return Refused(413, "the body is larger than 1 MiB; send a reference to the data instead")


async def _read(request: web.BaseRequest, charge: Callable[[int], None]) -> bytes:
    """The body, charged for as it comes: a length that is only announced holds no room."""
    content = request.content
    try:
        if content.is_eof():  # a small one has come with its headers
            body = content.read_nowait()
        else:
            parts = bytearray()
            async with asyncio.timeout(READ_SECONDS):
                if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                    request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                while len(parts) <= MAX_BYTES and (part := await content.readany()):
                    charge(len(part))
                    parts += part
            body = bytes(parts)
    except TimeoutError:
        raise Refused(408, f"the body did not arrive within {READ_SECONDS}s") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refused(400, "the body is cut short, or is not in its Content-Encoding") from None
    if len(body) > MAX_BYTES:
        raise _too_large()
    return body


class _Server(web.Server):
    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if len(self._connections) > MAX_CONNECTIONS:
            transport.write(_TOO_MANY)
            transport.close()


def _ours(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed request with its bytes, which may be a credential, and anyone can send one."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))


log.addFilter(_ours)


@asynccontextmanager
async def serving(reception: Reception, address: str | None, port: int) -> AsyncIterator[int]:
    """Gives the port. On leaving, requests in flight get their answers."""
    server = _Server(
        reception.handle, access_log=None, logger=log, keepalive_timeout=_IDLE_SECONDS, read_bufsize=16 << 10
    )
    runner = web.ServerRunner(server, shutdown_timeout=COMMIT_SECONDS / 2)
    await runner.setup()
    try:
        await web.TCPSite(runner, address, port, backlog=1024).start()
        yield min(runner.addresses, key=len)[1]  # with port 0, IPv4 and IPv6 each get their own
    finally:
        await runner.cleanup()
