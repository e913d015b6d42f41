"""Bounds on what an evaluation builds, and on how long a rendering takes. CEL has neither, and tenants share it."""

import threading
import time
from typing import Any

from tide_core.templates.protocol import TemplateError

MAX_BUILT = 16 * 2**20
TOO_MUCH = f"it builds more than {MAX_BUILT >> 20} MiB; work on less data"
MAX_SECONDS = 1.0
TOO_LONG = f"it computes for more than {MAX_SECONDS:g}s; work on less data, or look keys up in a map and not in a list"


class Clock(threading.local):
    """Counts the thread's own CPU time, so that a busy machine or a frozen process fails nothing."""

    began: float | None = None
    look_at = 0.0  # CPU time is slow to read, and cannot pass faster than real time
    late = False

    def reset(self) -> None:
        self.began, self.late = None, False

    def tick(self) -> None:
        if self.began is None:
            self.began, self.look_at = time.thread_time(), time.monotonic() + MAX_SECONDS
        elif time.monotonic() >= self.look_at and time.thread_time() - self.began >= MAX_SECONDS:
            self.late = True
            raise TemplateError(TOO_LONG)


clock = Clock()


class Budget(threading.local):
    left = MAX_BUILT

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise TemplateError(TOO_MUCH)

    def weigh(self, value: Any) -> None:
        if isinstance(value, dict):
            value = [*value, *value.values()]
        self.spend(8 + (len(value) if isinstance(value, str | bytes | bytearray) else 0))
        if isinstance(value, list):
            for item in value:
                self.weigh(item)
