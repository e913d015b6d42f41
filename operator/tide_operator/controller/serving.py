"""The operator's ports."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from ssl import SSLContext

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from tide_operator.errors import Failure
from tide_operator.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    what: str, application: web.Application, address: str | None, port: int, tls: SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address, port, ssl_context=tls).start()
        except OSError as error:
            raise Failure(f"cannot serve {what} on port {port}: {error.strerror}; choose another port") from error
        log.info("serving %s on port %d", what, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()


def probes(metrics: Metrics, waiting_for: Callable[[], list[str]]) -> web.Application:
    """Liveness asks only that the loop turns: a restart mends no outage, and would cut running attempts."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        missing = waiting_for()
        return web.Response(status=503 if missing else 200, text=f"{', '.join(missing) or 'ok'}\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    application = web.Application()
    application.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return application
