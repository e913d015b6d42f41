"""TCP proxies on loopback, which can cut, silence and refuse connections, and catch a commit on its way."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

DECISION = b"update head set revision"  # the statement with which a leader commits
FACTS = b"insert into facts"
_IDLE = b"Z\0\0\0\5I"  # ReadyForQuery, outside a transaction


@dataclass
class Trap:
    """Springs on the next statement with this text, and gives `sprung` the link that carried it.

    The server has then committed, and its answer is lost. With `inside`, it has run the statement and holds its
    locks, and the message that would commit waits for `release`.
    """

    statement: bytes
    inside: bool = False
    taken: bool = False
    sprung: asyncio.Future = field(default_factory=asyncio.Future)
    release: asyncio.Event = field(default_factory=asyncio.Event)

    def spring(self, link):
        if not self.sprung.done():
            self.sprung.set_result(link)


class Link:
    def __init__(self, proxy, client, server):
        self.proxy, self.client, self.server = proxy, client, server
        self.silent = False
        self.trap = None

    def cut(self):
        self.client.transport.abort()
        self.server.transport.abort()

    async def send(self, writer, data):
        if writer.is_closing():
            raise ConnectionResetError
        if not self.silent:
            writer.write(data)
            await writer.drain()


class Proxy:
    """`target()` is the server's port, or None while the server is down."""

    def __init__(self, target):
        self.links = set()
        self.refusing = False
        self._target = target
        self._serving = set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self.cut()
        await asyncio.gather(*self._serving)

    def cut(self):
        for link in self.links:
            link.cut()

    def silence(self):
        """The open connections carry nothing from now on, and nobody is told."""
        for link in self.links:
            link.silent = True
        return list(self.links)

    async def _serve(self, from_client, client):
        self._serving.add(task := asyncio.current_task())
        task.add_done_callback(self._serving.remove)
        with suppress(OSError):
            if not self.refusing and (port := self._target()):
                from_server, server = await asyncio.open_connection("127.0.0.1", port)
                self.links.add(link := Link(self, client, server))
                ways = [
                    asyncio.create_task(way) for way in (self._up(link, from_client), self._down(link, from_server))
                ]
                await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
                self.links.remove(link)
                for way in ways:
                    way.cancel()
                await asyncio.gather(*ways, return_exceptions=True)
                if link.trap and not link.trap.sprung.done():
                    link.trap.taken = False  # another fault came first
                server.close()
        client.close()

    async def _up(self, link, reader):
        while data := await reader.read(1 << 16):
            await link.send(link.server, data)

    async def _down(self, link, reader):
        withheld = b""
        while data := await reader.read(1 << 16):
            if link.trap is None or link.trap.inside:
                await link.send(link.client, data)
            elif (withheld := withheld + data).endswith(_IDLE):
                link.trap.spring(link)
                return


class PostgresProxy(Proxy):
    """Reads the client's side of the protocol, which must not be encrypted."""

    trap = None
    decided_at = 0.0

    async def _up(self, link, reader):
        length = await reader.readexactly(4)
        await link.send(link.server, length + await reader.readexactly(int.from_bytes(length) - 4))
        statements, bound, batch = {}, b"", b""
        while True:
            head = await reader.readexactly(5)
            kind, body = head[:1], await reader.readexactly(int.from_bytes(head[1:]) - 4)
            if kind == b"P":  # Parse: a name, and the statement
                name, text, _ = body.split(b"\0", 2)
                statements[name] = text
            elif kind == b"B":  # Bind: a portal, and the statement's name
                bound = statements[body.split(b"\0", 2)[1]]
            elif kind == b"S":  # Sync, which commits
                if DECISION in bound:
                    self.decided_at = time.monotonic()
                if (trap := self.trap) and not trap.taken and not link.silent and trap.statement in bound:
                    link.trap, trap.taken = trap, True
                    if trap.inside:
                        await link.send(link.server, batch)
                        batch = b""
                        trap.spring(link)
                        await trap.release.wait()
                bound = b""
            batch += head + body
            if kind not in b"PBDE":
                await link.send(link.server, batch)
                batch = b""
