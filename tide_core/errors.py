"""What the engine raises, and what a handler raises to steer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

Code = Literal[
    "invalid_reflex",
    "duplicate_reflex",
    "unknown_effect",
    "unknown_reflex",
    "unguarded_cycle",
    "invalid_fact",
    "duplicate_unit",
    "invalid_request",
    "not_found",
    "store",
    "fenced",
]


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a load did not accept a reflex."""

    id: str
    code: Code
    message: str


class TideError(Exception):
    def __init__(self, code: Code, message: str, refused: Sequence[Refusal] = ()) -> None:
        super().__init__(message)
        self.code: Code = code
        self.message = message
        self.refused = list(refused)


class PermanentError(Exception):
    """Raised by a handler or a selection: trying again cannot help."""


class RetryAfter(Exception):
    """Raised by a handler: this attempt failed, and the next one should start after `delay`."""

    def __init__(self, delay: timedelta, message: str = "the handler asked for a wait") -> None:
        super().__init__(message)
        self.delay = delay
