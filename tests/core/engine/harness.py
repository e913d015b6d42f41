"""An engine on a store, with time stepped by hand and a record of what its handlers were asked to do."""

import asyncio
import inspect
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

import pytest

from tests.support import eventually_async
from tide_core import Driver, Effect, Tide, TideError
from tide_core.model.base import parse_duration, parse_instant

START = parse_instant("2026-03-02T12:00:00Z")  # a Monday
MINUTELY = {"interval": {"every": "1m"}}
MANUAL = {"manual": {}}
# The rig's `select` answers with the query, so these select the rows that the fact brings.
EACH = {"query": "${fact.payload}", "unitKey": "id"}
BATCH = {"query": "${fact.payload}", "mode": "batch"}
NO_RETRY = {"retry": {"max": 0}}
EVERYTHING = 1_000_000


def at(text):
    return parse_instant(f"{text.replace(' ', 'T')}Z")


def daily(time, **more):
    return {"clock": {"every": "day", "at": time, "timeZone": "UTC", **more}}


def on(signal):
    return {"fact": {"signal": signal}}


def reflex(id="a", trigger=None, *, effect="work", input=None, then=(), **rest):
    """By default it wakes on the signal `go`."""
    call = {"name": effect, "input": {} if input is None else input, "then": list(then)}
    return {"id": id, "intent": "Be tested.", "trigger": trigger or on("go"), "effect": call, **rest}


def rows(count):
    return [{"id": number} for number in range(count)]


def fail(call):
    raise RuntimeError("boom")


def hold(call):
    """A handler that runs until the test ends it."""
    return call.outcome


async def ignore_cancellation(call):
    while not call.outcome.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([call.outcome])
    return call.outcome.result()


@contextmanager
def refused(code, match=None):
    with pytest.raises(TideError, match=match) as caught:
        yield caught
    assert caught.value.code == code


async def until(check):
    return await eventually_async(check, every=0.005)


@dataclass
class Call:
    engine: "Engine"
    input: Any
    ctx: Any
    outcome: asyncio.Future = field(default_factory=asyncio.Future)
    ended: bool = False

    def finish(self, output=None):
        self.outcome.set_result(output)


class Link:
    """One engine's way to the store. It counts round trips, and can be cut or tampered with."""

    def __init__(self, store, root=None):
        self._store, self._root = store, root or self
        self.trips = []
        self.down = False
        self.around = {}  # by operation: `async (proceed, *args)`, which runs in its place

    async def _trip(self, name, proceed, *args):
        root = self._root
        root.trips.append(name)
        if root.down:
            raise TideError("store", "the link is cut")
        return await (root.around[name](proceed, *args) if name in root.around else proceed())

    def __getattr__(self, name):
        return lambda *args, **options: self._trip(name, partial(getattr(self._store, name), *args, **options), *args)

    def seal(self, changes):
        return changes, self._store.seal(changes)

    def commit(self, sealed):
        return self._trip("commit", partial(self._store.commit, sealed[1]), sealed[0])

    @asynccontextmanager
    async def locked(self):
        async with self._store.locked() as session:
            yield Link(session, self)

    def fail_commit(self, *, applied, when=lambda changes: True):
        """The next such commit raises, with or without having been written."""

        async def tamper(proceed, changes):
            if not when(changes):
                return await proceed()
            del self.around["commit"]
            if applied:
                await proceed()
            raise TideError("store", "the connection was lost")

        self.around["commit"] = tamper

    def stall(self, name):
        """The next such trip waits. Gives two events: that it has begun, and one to let it go on."""
        begun, go_on = asyncio.Event(), asyncio.Event()

        async def wait(proceed, *args):
            del self.around[name]
            begun.set()
            await go_on.wait()
            return await proceed()

        self.around[name] = wait
        return begun, go_on


class Engine(Tide):
    def __init__(self, rig, **settings):
        self.link = Link(rig.store)
        self.passes = []
        self.driver = None

        async def run(input, ctx):
            rig.calls.append(call := Call(self, input, ctx))
            try:
                result = rig.handler(call)
                return await result if inspect.isawaitable(result) else result
            finally:
                call.ended = True

        def select(query, ctx):
            return rig.select(query, ctx)

        effects = {"work": Effect(run, writes=[]), "job": Effect(run, writes=[], resumable=True)}
        given = {"effects": effects, "select": select, "on_event": rig.events.append} | settings
        super().__init__(store=self.link, **given)


class Rig:
    def __init__(self, store):
        self.store = store
        self.now = START
        self.calls = []
        self.events = []
        self.documents = ()
        self.handler = lambda call: None
        self.engines = []
        self.tide = self.engine()

    async def select(self, query, ctx):
        return query

    def engine(self, **settings):
        self.engines.append(Engine(self, **settings))
        return self.engines[-1]

    def configure(self, **settings):
        self.tide = self.engine(**settings)

    async def load(self, *documents, isolate=False):
        report = await self.tide.load(documents, at=self.now, isolate=isolate)
        self.documents = documents
        return report

    async def join(self, **settings):
        """Another engine with the same reflexes."""
        tide = self.engine(**settings)
        await tide.load(self.documents, at=self.now, isolate=True)
        return tide

    async def drive(self, tide=None, **options):
        """Give an engine a driver, on the rig's clock."""
        tide = tide or self.tide
        tide.driver = Driver(tide, **{"clock": lambda: self.now, "grace": "0s", **options})
        return await tide.driver.__aenter__()

    async def crash(self, tide):
        tide.link.down = True
        if tide.driver:
            tide.passes.append(asyncio.create_task(tide.driver.stop()))
            await asyncio.sleep(0)
        for call in self.calls:
            if call.engine is tide:
                call.outcome.cancel()
        for running in tide.passes:
            running.cancel()
        await asyncio.gather(*tide.passes, return_exceptions=True)

    async def restart(self, after="0s", **settings):
        await self.crash(self.tide)
        self.skip(after)
        self.tide = await self.join(**settings)

    def skip(self, duration):
        self.now += duration if isinstance(duration, timedelta) else parse_duration(duration)

    def fact(self, name="go", payload=None, **fields):
        return {"kind": "signal", "name": name, "payload": {} if payload is None else payload, "at": self.now, **fields}

    async def send(self, payload=None, *, name="go", identity=None, **fields):
        return await self.tide.ingest(self.fact(name, payload, **fields), identity=identity)

    async def fire(self, id="a", **details):
        return await self.tide.fire(id, now=self.now, **details)

    async def advance(self, after="0s", *, tide=None, **options):
        self.skip(after)
        return await (tide or self.tide).advance(now=self.now, **options)

    async def settle(self, after="0s", *, tide=None):
        """Step time, then advance until nothing moves."""
        self.skip(after)
        for _ in range(500):
            if not (await self.advance(tide=tide)).moved:
                return
        raise AssertionError("it never comes to rest")

    async def follow(self, duration):
        """Let time pass as a driver would, waking at each instant that is due."""
        end = self.now + parse_duration(duration)
        while (due := await self.tide.next_due(self.now)) is not None and due <= end:
            self.now = due
            await self.settle()
            assert await self.tide.next_due(self.now) != self.now
        self.now = end

    def background(self, tide=None):
        tide = tide or self.tide
        tide.passes.append(asyncio.create_task(tide.advance(now=self.now)))
        return tide.passes[-1]

    async def begin(self, count=1, *, tide=None):
        """Start a pass whose handlers are held, and wait until `count` more of them run."""
        self.handler, wanted = hold, len(self.calls) + count
        running = self.background(tide)
        await until(lambda: len(self.calls) >= wanted or (running.done() and running.result()))
        assert len(self.calls) == wanted
        return running

    @property
    def inputs(self):
        return [call.input for call in self.calls]

    @property
    def running(self):
        return [call for call in self.calls if not call.ended]

    def heard(self, kind):
        return [event for event in self.events if event.kind == kind]

    # The ledger, oldest first.

    async def runs(self, reflex_id=None):
        return (await self.tide.ledger.runs(reflex_id=reflex_id, limit=EVERYTHING))[::-1]

    async def tasks(self, reflex_id=None):
        return (await self.tide.ledger.tasks(reflex_id=reflex_id, limit=EVERYTHING))[::-1]

    async def facts(self, kind=None):
        facts = await self.tide.ledger.facts(limit=EVERYTHING)
        return [fact for fact in reversed(facts) if kind in (None, fact.kind)]

    async def results(self, reflex_id=None):
        return [run.result for run in await self.runs(reflex_id)]

    async def run(self, reflex_id=None):
        (run,) = await self.runs(reflex_id)
        return run

    async def task(self, reflex_id=None):
        (task,) = await self.tasks(reflex_id)
        return task

    async def aclose(self):
        for tide in self.engines:
            await self.crash(tide)
