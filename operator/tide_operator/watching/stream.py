"""kopf's watch of one kind.

kopf takes over the signal handlers of the main thread, and cancels every task of its loop when it exits.
So it gets a thread and a loop of its own.
"""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar, cast

import aiohttp
import kopf

from tide_operator.kube import Kube, KubeError
from tide_operator.nesting import shallow
from tide_operator.resources.base import Json, Kind

T = TypeVar("T")

log = logging.getLogger(__name__)

# A watch is renewed this often, so that one that has gone silent is soon replaced.
_WATCH_SECONDS = 30


class _Shallow:
    """The body of a watch, as kopf reads it. One object that is nested too deeply would end the watch for all."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in self._content.iter_chunked(size):
            *lines, rest = (rest + chunk).split(b"\n")
            yield b"".join(shallow(line) + b"\n" for line in lines)


@asynccontextmanager
async def stream(
    kube: Kube,
    kind: Kind,
    namespaces: Sequence[str],
    listed_at: Callable[[str | None], Coroutine[Any, Any, int]],
    hear: Callable[[Json, bool], None],
) -> AsyncIterator[None]:
    """Call `hear(object, deleted)` for every change since `listed_at(namespace)`. Both run on the caller's loop."""
    loop = asyncio.get_running_loop()
    stop: Future[None] = Future()
    registry = kopf.OperatorRegistry()
    asked_at = 0.0

    @kopf.on.event(kind.api_version, kind.plural, registry=registry)
    async def forward(event: kopf.RawEvent, **_: Any) -> None:
        if not stop.done():
            loop.call_soon_threadsafe(hear, dict(event["object"]), event["type"] == "DELETED")

    async def on_callers_loop(work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
        except KubeError as error:
            raise aiohttp.ClientConnectionError(error.message) from error  # which kopf tries again

    async def prepare(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        nonlocal asked_at
        asked_at = time.monotonic()
        if "sendInitialEvents" in request.url.query:
            # kopf would read every object again, which takes it seconds and misses what vanished in a gap.
            version = await on_callers_loop(listed_at(request.url.parts[-2] if namespaces else None))
            url = request.url.without_query_params("sendInitialEvents", "resourceVersionMatch")
            request.url = url.update_query(resourceVersion=version)
        request.headers.update(await on_callers_loop(kube.headers()))
        request.server_hostname = kube.configuration.tls_server_name
        response = await send(request)
        if "watch" in request.url.query:
            response.content = cast("aiohttp.StreamReader", _Shallow(response.content))
        return response

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        connector = aiohttp.TCPConnector(ssl=kube.ssl_context, limit=0)
        session = aiohttp.ClientSession(connector=connector, middlewares=[prepare], proxy=kube.configuration.proxy)
        return kopf.AiohttpSession(server=kube.configuration.host, aiohttp_session=session)

    async def supervise() -> None:
        nonlocal asked_at
        stopped, told = asyncio.wrap_future(stop), None
        while not stop.done():
            asked_at = time.monotonic()
            flag = asyncio.Event()
            scope: dict[str, Any] = {"namespaces": namespaces, "clusterwide": not namespaces, "standalone": True}
            scope["identity"] = "tide"  # or it asks for the user's name, which a pod's uid may not have
            work = kopf.operator(registry=registry, settings=_settings(), stop_flag=flag, **scope)
            running = asyncio.create_task(work, name="kopf")
            # kopf can lose its watcher to an error and stay up. One that works asks again as each watch ends.
            while not (stop.done() or running.done()) and time.monotonic() - asked_at < _WATCH_SECONDS + 15:
                await asyncio.wait([running, stopped], timeout=5, return_when=asyncio.FIRST_COMPLETED)
            flag.set()
            (ended,) = await asyncio.gather(running, return_exceptions=True)
            if not stop.done():
                if (why := str(ended or "it went quiet")) != told:
                    log.warning("the watch on %s ended, and starts again: %s", kind.plural, told := why)
                await asyncio.sleep(1)

    threading.Thread(target=lambda: asyncio.run(supervise()), name=f"kopf {kind.plural}", daemon=True).start()
    try:
        yield
    finally:
        stop.set_result(None)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.process.ultimate_exiting_timeout = None  # or it kills the process some time after it has ended
    settings.posting.enabled = False
    settings.scanning.disabled = True  # needs rights on CRDs and namespaces
    settings.watching.server_timeout = _WATCH_SECONDS
    settings.watching.client_timeout = _WATCH_SECONDS + 10
    settings.watching.connect_timeout = 5
    settings.watching.initial_streaming = True
    settings.watching.reconnect_backoff = 0.5
    settings.queueing.idle_timeout = 0.1  # it keeps a task, and the last body, per object for this long
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 30
    settings.networking.error_backoffs = itertools.repeat(1)
    return settings
