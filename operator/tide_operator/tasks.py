"""Background work, and work that has to outlast an outage."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from tide_core.errors import TideError
from tide_operator.kube import KubeError

T = TypeVar("T")

log = logging.getLogger(__name__)

_LONGEST_WAIT = 2.0


@asynccontextmanager
async def background(work: Coroutine[Any, Any, T], name: str) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` beside the block, and cancel it at the block's end."""

    def ended(task: asyncio.Task[T]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.error("%s stopped: %s", name, error, exc_info=None if isinstance(error, TideError) else error)

    task = asyncio.create_task(work, name=name)
    task.add_done_callback(ended)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def persist(attempt: Callable[[], Awaitable[T]], what: str) -> T:
    """Try until it works, logging each new reason and the recovery. Only being fenced ends it."""
    wait, told = 0.1, None
    while True:
        try:
            result = await attempt()
        except Exception as error:
            if isinstance(error, TideError) and error.code == "fenced":
                raise
            if str(error) != told:
                told = str(error)
                expected = isinstance(error, KubeError | TideError)
                log.warning("cannot %s, and will keep trying: %s", what, error, exc_info=not expected)
            await asyncio.sleep(wait)
            wait = min(wait * 2, _LONGEST_WAIT)
        else:
            if told is not None:
                log.info("can %s again", what)
            return result


async def first_of(*events: asyncio.Event, timeout: float | None = None) -> None:
    """Wait until one of the events is set, or the time is up."""
    waiters = [asyncio.create_task(event.wait(), name="wait for an event") for event in events]
    try:
        await asyncio.wait(waiters, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for waiter in waiters:
            waiter.cancel()


async def unless(work: Coroutine[Any, Any, object], *events: asyncio.Event) -> bool:
    """Do `work`, but give it up as soon as one of the events is set. True if it was done."""
    task = asyncio.create_task(work, name="work that may be given up")
    ended = asyncio.Event()
    task.add_done_callback(lambda _: ended.set())
    try:
        await first_of(ended, *events)
    finally:
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return not task.cancelled() and not any(event.is_set() for event in events)


def exit_within(seconds: float) -> None:
    """For when all is handed over: Python would wait for ever for a handler that ignores its cancellation."""
    deadline = threading.Timer(seconds, os._exit, [0])
    deadline.daemon = True
    deadline.start()
