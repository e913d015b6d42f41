"""A bound on what one evaluation builds. CEL has none, and one process serves every tenant."""

import threading
from typing import Any

from tide_core.templates.protocol import TemplateError

MAX_BUILT = 16 * 2**20
TOO_MUCH = f"it builds more than {MAX_BUILT >> 20} MiB; work on less data"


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
