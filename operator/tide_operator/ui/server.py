"""The viewer's web server: static files and a few GET calls, for this machine's browser alone."""

import errno
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from tide_operator.client import Refused, in_words
from tide_operator.errors import Failure
from tide_operator.kube import KubeError
from tide_operator.ui.source import Source

DEFAULT_PORT = 7433  # the same everywhere, so that a link works for a colleague too

_STATIC = Path(__file__).with_name("static")
_HOSTS = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_PAGE = 50


@asynccontextmanager
async def serving(source: Source, port: int | None) -> AsyncIterator[str]:
    """Serve on loopback, and give the address."""
    runner = web.AppRunner(_application(source), access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", DEFAULT_PORT if port is None else port).start()
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise Failure(f"cannot listen on port {port}: {error.strerror}; pick another with --port") from None
            await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
        await source.close()


@web.middleware
async def _own_page_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Another site can point its own name at 127.0.0.1, and the browser then takes this server for that site.
    if request.url.raw_host not in _HOSTS:
        raise web.HTTPForbidden(text="This page is served as 127.0.0.1 or localhost only.")
    own = f"http://{request.host}"
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    # A link from elsewhere may open the page, which holds no data.
    if request.path != "/" and (foreign or request.headers.get("Origin", own) != own):
        raise web.HTTPForbidden(text="Only the page itself may ask for this.")
    return await handler(request)


def _application(source: Source) -> web.Application:
    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def protect(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    def page(query: Mapping[str, str]) -> dict[str, Any]:
        return {"limit": _PAGE, "state": query.get("state") or None, "cursor": query.get("cursor") or None}

    def hours(query: Mapping[str, str]) -> timedelta:
        return timedelta(hours=min(max(int(query["hours"]), 1), 24 * 400))

    calls: dict[str, Callable[[Any], Awaitable[Any]]] = {
        "overview": lambda q: source.overview(),
        "graph": lambda q: source.graph(),
        "timeline": lambda q: source.timeline(q.getall("reflex", [])[:100], hours(q)),
        "reflex": lambda q: source.reflex(q["namespace"], q["name"]),
        "runs": lambda q: source.read(q["namespace"], "runs", q["name"], **page(q)),
        "tasks": lambda q: source.read(q["namespace"], "tasks", id=q["id"], **page(q)),
        "why": lambda q: source.why(q["namespace"], q["id"]),
    }

    async def call(request: web.Request) -> web.Response:
        try:
            answer = calls[request.match_info["call"]](request.query)
        except (KeyError, ValueError) as error:
            return web.json_response({"error": f"no such call, or a wrong parameter: {error}"}, status=400)
        try:
            return web.json_response(await answer)
        except KubeError as error:
            return web.json_response({"error": in_words(error)}, status=502)
        except Failure as error:
            missing = isinstance(error, Refused) and error.reason == "NotFound"
            return web.json_response({"error": str(error)}, status=404 if missing else 502)

    app = web.Application(middlewares=[_own_page_only])
    app.on_response_prepare.append(protect)
    app.add_routes([web.get("/", index), web.get("/api/{call}", call), web.static("/static", _STATIC)])
    return app
