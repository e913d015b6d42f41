"""Ids of facts and runs: UUIDv7 text, which sorts in the order of making and never repeats after a restore."""

import secrets
import time
from itertools import count
from uuid import UUID


class _Source:
    """Draws 73 random bits once a millisecond, and counts up from them."""

    def __init__(self) -> None:
        self._begin(0)

    def _begin(self, millis: int) -> None:
        prefix = str(UUID(int=millis << 80 | 7 << 76 | secrets.randbits(12) << 64 | 2 << 62 | secrets.randbits(62)))
        self._state = millis, prefix[:24], count(secrets.randbits(47))

    def new(self) -> str:
        # The engine's one look at the wall clock. It orders ids; it never decides what is due.
        if (millis := time.time_ns() // 1_000_000) > self._state[0]:
            self._begin(millis)
        _, prefix, counter = self._state
        return f"{prefix}{next(counter):012x}"

    def stay_after(self, other: str) -> None:
        """Keep later ids above one that a process with a faster clock made."""
        if (millis := UUID(other).int >> 80) >= self._state[0]:
            self._begin(millis + 1)


_source = _Source()
new_id = _source.new
stay_after = _source.stay_after


def parse_id(text: str) -> str | None:
    try:
        return str(UUID(text))
    except ValueError:
        return None


def parse_task_id(text: str) -> tuple[str, int] | None:
    run, _, seq = text.partition(".")
    run_id = parse_id(run)
    return (run_id, int(seq)) if run_id and seq.isdecimal() and len(seq) < 10 else None
