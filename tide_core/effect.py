"""What a host plugs into the engine: effects and a selection, and what each is told."""

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

from tide_core.model.fact import FactInput

Stop = Literal["timeout", "cancel", "replace", "removal", "shutdown", "fencing"]


class Context(Protocol):
    """What a handler knows of its attempt."""

    @property
    def reflex_id(self) -> str: ...
    @property
    def identity(self) -> str | None: ...
    @property
    def actor(self) -> Any: ...
    @property
    def run_id(self) -> str: ...
    @property
    def task_id(self) -> str: ...
    @property
    def task_key(self) -> str:
        """The same on every attempt: the idempotency key to pass on."""

    @property
    def attempt(self) -> int:
        """From 1. It goes on counting after `retry`, so a task never has two attempts of one number."""

    @property
    def depth(self) -> int: ...
    @property
    def now(self) -> datetime: ...
    @property
    def scheduled_at(self) -> datetime | None:
        """The instant of the run's occurrence, if it has one."""

    @property
    def stopped(self) -> Stop | None:
        """Why the handler was cancelled, once it is."""

    @property
    def handing_over(self) -> bool:
        """Cancelled, but the task goes on elsewhere: leave outside work in place."""

    def emit(self, fact: FactInput) -> None:
        """Store a write or a signal if, and when, this attempt is recorded as done."""


@dataclass(frozen=True, slots=True)
class SelectContext:
    """What the host's `select` and an effect's `preview` hook are told."""

    reflex_id: str
    identity: str | None
    actor: Any
    now: datetime
    env: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Effect:
    """Work that a reflex can ask for by name. Declare `writes` or `emits`, or the graph calls it blind."""

    run: Callable[[Any, Context], Awaitable[Any]]
    writes: Sequence[str] | None = None
    emits: Sequence[str] | None = None
    resumable: bool = False
    preview: Callable[[Any, SelectContext], Awaitable[Any]] | None = None


Rows = Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]]
Select = Callable[[Any, SelectContext], Awaitable[Rows] | AsyncIterable[Mapping[str, Any]]]
Effects = Mapping[str, Effect] | Callable[[str | None], Mapping[str, Effect]]
