"""Answers of the API server, kept for a moment, and for longer while it is away."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from tide_operator.kube import KubeError

T = TypeVar("T")
_PATIENCE = 3  # seconds to wait for a new answer when there is an old one


@dataclass(slots=True)
class _Entry(Generic[T]):
    task: asyncio.Task[T]
    expires: float = math.inf


class Brief(Generic[T]):
    """Calls `load` at most once in `seconds` for the same arguments, however many ask. Failures are kept too."""

    def __init__(self, load: Callable[..., Awaitable[T]], seconds: float, size: int = 4096) -> None:
        self._load = load
        self._seconds = seconds
        self._size = size
        self._answers: OrderedDict[Hashable, _Entry[T]] = OrderedDict()

    async def __call__(self, *key: Hashable) -> T:
        entry = self._answers.get(key)
        if entry is None or entry.expires <= time.monotonic():
            entry = self._start(key, entry.task if entry else None)
        task = entry.task
        if not task.done():
            await asyncio.wait([task])  # unlike a plain await, this does not pass a cancellation on
        if (error := task.exception()) is not None:
            raise error.with_traceback(None)  # or it would grow with each caller
        return task.result()

    def _start(self, key: tuple[Hashable, ...], last: asyncio.Task[T] | None) -> _Entry[T]:
        entry = self._answers[key] = _Entry(asyncio.create_task(self._refresh(key, last), name="outbound lookup"))

        def answered(task: asyncio.Task[T]) -> None:
            entry.expires = time.monotonic() + self._seconds
            if not task.cancelled():
                task.exception()  # marks it as seen: all who asked may have left

        entry.task.add_done_callback(answered)
        self._answers.move_to_end(key)
        if len(self._answers) > self._size:
            self._answers.popitem(last=False)
        return entry

    async def _refresh(self, key: tuple[Hashable, ...], last: asyncio.Task[T] | None) -> T:
        if last is None or last.cancelled() or last.exception():
            return await self._load(*key)
        try:
            async with asyncio.timeout(_PATIENCE):
                return await self._load(*key)
        except TimeoutError:
            return last.result()
        except KubeError as error:
            if error.passing:
                return last.result()
            raise
