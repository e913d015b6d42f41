"""Answers that are kept for a moment."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Brief(Generic[T]):
    """Calls `load` at most once in `seconds` for the same arguments, however many ask. Failures are kept too."""

    def __init__(self, load: Callable[..., Coroutine[Any, Any, T]], seconds: float, size: int = 4096) -> None:
        self._load = load
        self._seconds = seconds
        self._size = size
        self._answers: OrderedDict[Hashable, tuple[float, asyncio.Task[T]]] = OrderedDict()

    async def __call__(self, *key: Hashable) -> T:
        now = time.monotonic()
        while self._answers:
            expires, oldest = next(iter(self._answers.values()))
            if len(self._answers) < self._size and (expires > now or not oldest.done()):
                break
            self._answers.popitem(last=False)
        expires, task = self._answers.get(key, (now, None))
        if task is None or (expires <= now and task.done()):
            task = asyncio.create_task(self._load(*key), name="outbound lookup")
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # all who asked may have left
            self._answers[key] = (now + self._seconds, task)
            self._answers.move_to_end(key)
        if not task.done():
            await asyncio.wait([task])  # unlike a plain await, this does not pass a cancellation on
        if (error := task.exception()) is not None:
            raise error.with_traceback(None)  # or it would grow with each caller
        return task.result()
