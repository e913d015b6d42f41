"""One attempt at a task: render the input, call the handler, keep what came of it. It is the handler's `ctx`."""

import asyncio
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import from_json

from tide_core import values
from tide_core.compiled import Compiled
from tide_core.engine import scope
from tide_core.engine.work import TaskKey, Work
from tide_core.engine.worker import Host, Worker
from tide_core.errors import PermanentError, RetryAfter, TideError
from tide_core.model.base import MAX_DURATION, format_duration, parse_duration, parse_instant
from tide_core.model.fact import FactInput, accept
from tide_core.model.ledger import Run, StoredFact, Task

MAX_EMITTED = 100_000
MAX_EMITTED_BYTES = 64 << 20


class Attempt(Worker):
    kind = "attempt"
    key: TaskKey
    done = False
    output_json: str | None = None
    delay: timedelta | None = None
    emitted: list[StoredFact] | None = None
    shared: dict[str, Any] | None = None  # the run's variables, if its tasks share them

    def __init__(self, host: Host, compiled: Compiled, run: Run, task: Task, token: int, now: datetime) -> None:
        self.host = host
        self.compiled = compiled
        self.key = (run.id, task.seq)
        self.token = token
        self.now = now
        self.reflex_id = run.reflex_id
        self.identity = run.identity
        self.attempt = task.attempt
        self.row_json = task.row_json
        self.unit = task.unit
        self._run = run  # only for what cannot change while the task is open
        self.takes_slot = not compiled.effect.resumable
        if task.deadline is not None:
            self.time_limit = max((task.deadline - now).total_seconds(), 0)
        else:
            self.time_limit = compiled.reflex.policy.timeout.total_seconds() or None
        wants_facts = "fact" in compiled.uses or "facts" in compiled.uses
        self.fact_ids = run.fact_ids if wants_facts or ("row" in compiled.uses and task.row_json is None) else ()

    @property
    def actor(self) -> Any:
        return self.host.settings.actor(self.identity)

    @property
    def run_id(self) -> str:
        return self.key[0]

    @property
    def task_id(self) -> str:
        return f"{self.key[0]}.{self.key[1]}"

    @property
    def task_key(self) -> str:
        return f"{self.reflex_id}:{self._run.cause}:{self.unit}"

    @property
    def depth(self) -> int:
        return self._run.depth

    @property
    def scheduled_at(self) -> datetime | None:
        occurrence = self._run.occurrence
        return parse_instant(occurrence["at"]) if occurrence else None

    def emit(self, fact: FactInput) -> None:
        if self.ended:
            raise TideError("invalid_fact", "the attempt is over; emit before the handler returns")
        if self.emitted is None:
            self.emitted = []
        row = accept(fact, self.identity, self.now)
        if len(self.emitted) == MAX_EMITTED or self.size + row.size > MAX_EMITTED_BYTES:
            raise TideError("invalid_fact", f"an attempt may emit {MAX_EMITTED} facts and 64 MiB; split the work")
        self.emitted.append(row)
        self.size += row.size

    def row_in(self, work: Work) -> Task | None:
        return work.tasks.get(self.key)

    def run_variables(self) -> dict[str, Any]:
        return scope.variables(self.compiled, self.compiled.uses, self.now, self.facts or (), self._run.occurrence_json)

    async def work(self) -> None:
        compiled = self.compiled
        env = self.run_variables() if self.shared is None else self.shared.copy()
        if self.row_json:
            env = scope.with_rows(compiled, env, from_json(self.row_json))
        if "task" in compiled.uses:
            env["task"] = {"key": self.task_key, "attempt": self.attempt}
        output = await compiled.effect.run(compiled.input(env), self)
        if self.ended:
            return
        if self.stopped == "timeout":
            raise asyncio.CancelledError
        if output is not None:
            self.output_json = values.encode_output(output)
            self.size += len(self.output_json)
        if compiled.then:
            env["output"] = self.output_json and from_json(self.output_json)
            try:
                for fact in _follow_ups(compiled, env, self.host.clock() if self.host.clock else self.now):
                    self.emit(fact)
            except Exception as error:
                # A retry would repeat an effect that worked, so a person decides.
                raise PermanentError(f"the effect succeeded, but `then` failed: {error}") from error
        self.done = True

    def failed(self, error: BaseException) -> None:
        if self.stopped == "timeout":
            self.error = f"timed out after {format_duration(self.compiled.reflex.policy.timeout)}"
        elif self.stopped is None:
            self.permanent = isinstance(error, PermanentError)
            self.error = values.describe_error(error)
            if isinstance(error, RetryAfter) and isinstance(error.delay, timedelta):
                self.delay = min(max(error.delay, timedelta()), MAX_DURATION)


def _follow_ups(compiled: Compiled, env: dict[str, Any], now: datetime) -> Iterator[dict[str, Any]]:
    for then in compiled.then:
        if then.when is None or then.when(env):
            yield emitted_fact(then.body(env), now)


def emitted_fact(emit: dict[str, Any], now: datetime) -> dict[str, Any]:
    """The fact that a rendered `emit` stands for."""
    fact = {"kind": "signal" if "signal" in emit else "write", "at": now}
    for key, value in emit.items():
        if key == "after":
            fact["notBefore"] = now + parse_duration(value)
        elif key == "dedupeKey":
            if value is None:
                raise ValueError("dedupeKey is null")
            fact[key] = value if isinstance(value, str) else values.encode(value)
        else:
            fact["name" if key == "signal" else key] = value
    return fact
