"""Loaded into each operator as a module of handlers: unruly handlers, a clock that can be set, and a memory gauge.

It talks to the round through files in the operator's working directory.
"""

import asyncio
import ctypes
import gc
import os
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from tests.chaos import guards
from tide_core import Effect


async def unruly(input, ctx):
    if input["how"] == "huge":
        return {"text": "x" * 20_000_000, "list": list(range(500_000))}
    if input["how"] == "not-json":
        loop = []
        loop.append(loop)
        return {"nan": float("nan"), "nul": "\0\ud800", b"key": object(), "set": {1}, "big": 10**5000, "loop": loop}
    if ctx.attempt > 1:
        return "behaved"
    if input["how"] == "block":
        time.sleep(6)  # longer than the Lease
    elif input["how"] == "hang":
        await asyncio.Event().wait()
    elif input["how"] == "ignore-cancellation":
        while True:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
    return "woke"


effects = {"unruly": Effect(run=unruly, writes=[])}


class Clock:
    """Moves this process's wall clock by the seconds in the file `skew`. The monotonic clock stays true."""

    def __init__(self):
        self.read()
        true_ns = time.time_ns
        time.time_ns = lambda: true_ns() + self.skew * 10**9
        time.time = lambda: time.time_ns() / 1e9
        # `datetime.now` asks the system itself, and its class cannot be assigned to.
        members = gc.get_referents(datetime.__dict__)[0]
        members["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime))

    def read(self):
        self.skew = int(Path("skew").read_text())

    def follow(self):
        while True:
            time.sleep(0.2)
            self.read()


def gauge():
    """Resident memory hides a small leak, and the count of live allocations does not."""
    while True:
        time.sleep(3)
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        gc.collect()
        with Path("memory").open("a") as samples:
            print(os.getpid(), time.monotonic(), resident, sys.getallocatedblocks(), file=samples)


for job in (Clock().follow, gauge):
    threading.Thread(target=job, daemon=True).start()
for name in os.environ["CHAOS_WITHOUT"].split():
    guards.GUARDS[name].remove()
