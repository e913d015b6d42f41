"""Waiting on conditions. A check that raises AssertionError or LookupError has not come true yet."""

import asyncio
import inspect
import time

NOT_YET = (AssertionError, LookupError)


def eventually(check, timeout=60, every=0.2):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = check()
            assert value, f"still {value!r} after {timeout}s"
        except NOT_YET:
            if time.monotonic() > deadline:
                raise
            time.sleep(every)
        else:
            return value


async def eventually_async(check, timeout=60, every=0.05):
    """The same without blocking the event loop; `check` may return an awaitable."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = check()
            value = await value if inspect.isawaitable(value) else value
            assert value, f"still {value!r} after {timeout}s"
        except NOT_YET:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(every)
        else:
            return value
