"""Asking the host for a run's rows, and turning them into units of work."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from tide_core import values
from tide_core.compiled import Compiled
from tide_core.effect import SelectContext
from tide_core.engine import scope
from tide_core.engine.rules import Settings
from tide_core.engine.work import Work
from tide_core.engine.worker import Host, Worker
from tide_core.errors import PermanentError, TideError
from tide_core.model.base import MAX_NAME_BYTES, shown
from tide_core.model.ledger import Run, Task

CHUNK_ROWS = 1000
CHUNK_BYTES = 4 << 20
MAX_BATCH_BYTES = 32 << 20
TIME_LIMIT = 15 * 60

Unit = tuple[str, str, str]  # its key, its line, its row as JSON


async def units(settings: Settings, compiled: Compiled, env: dict[str, Any], now: datetime) -> AsyncGenerator[Unit]:
    """Raises PermanentError when the reflex is at fault."""
    select = compiled.reflex.select
    assert select is not None
    seen: set[str] = set()
    batch: list[str] = []
    size = number = 0
    async with aclosing(_rows(settings, compiled, env, now)) as rows:
        async for row in rows:
            number += 1
            if number % CHUNK_ROWS == 0:
                await asyncio.sleep(0)  # a list never waits, and would hold up everything else
            if number > settings.max_fan_out:
                raise PermanentError(f"the selection has more than {settings.max_fan_out} rows (max_fan_out)")
            try:
                if not isinstance(row, Mapping):
                    raise ValueError(f"is {shown(row)}, not a map of columns")
                encoded = values.encode(row if isinstance(row, dict) else dict(row))
                unit = _unit_key(row, select.unit_key or "", seen) if select.mode == "each" else None
            except ValueError as error:
                raise PermanentError(f"row {number} of the selection {error}") from None
            if unit is not None:
                yield unit, _line(compiled, env, encoded), encoded
            elif (size := size + len(encoded)) > MAX_BATCH_BYTES:
                raise PermanentError("the batch is larger than 32 MiB; select fewer columns, or use `mode: each`")
            else:
                batch.append(encoded)
    if batch:
        encoded = f"[{','.join(batch)}]"
        yield "", _line(compiled, env, encoded), encoded


async def _rows(settings: Settings, compiled: Compiled, env: dict[str, Any], now: datetime) -> AsyncGenerator[Any]:
    assert settings.select is not None and compiled.query is not None
    try:
        query = compiled.query(env)
    except Exception as error:
        raise PermanentError(f"select.query: {error}") from error
    identity = compiled.reflex.identity
    answer = settings.select(query, SelectContext(compiled.reflex.id, identity, settings.actor(identity), now, env))
    rows = await answer if inspect.isawaitable(answer) else answer
    if isinstance(rows, AsyncIterable):
        stream: AsyncIterator[Any] = aiter(rows)
        try:
            async for row in stream:
                yield row
        finally:
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()
    elif isinstance(rows, Iterable) and not isinstance(rows, str | Mapping):
        for row in rows:
            yield row
    else:
        raise PermanentError(f"the selection gave {shown(rows)}, not a list of rows")


def _unit_key(row: Mapping[str, Any], column: str, seen: set[str]) -> str:
    value = row.get(column)
    if value is None or value == "":
        raise ValueError(f"has no value for the unitKey {shown(column)}")
    unit = value if isinstance(value, str) else values.encode(value)
    if len(unit) > MAX_NAME_BYTES:
        raise ValueError(f"has a unit key longer than {MAX_NAME_BYTES} characters; choose a shorter column")
    if unit in seen:
        raise ValueError(f"repeats the unit key {shown(unit)} (duplicate_unit); choose a column that is unique")
    seen.add(unit)
    return unit


def _line(compiled: Compiled, env: dict[str, Any], encoded: str) -> str:
    if compiled.concurrency_key is None:
        return ""
    try:
        return scope.key_of(compiled.concurrency_key, scope.with_rows(compiled, env, from_json(encoded)))
    except Exception as error:
        raise PermanentError(f"policy.concurrencyKey: {error}") from error


@dataclass(slots=True)
class Chunk:
    """Tasks to store ahead of a large fan-out, so that no single commit is long. None can be claimed yet."""

    selection: "Selection"
    first: int
    size: int
    units: list[Unit]
    stored: asyncio.Future[bool]
    tasks: Sequence[Task] = ()


class Selection(Worker):
    kind = "selection"
    key: str
    time_limit = TIME_LIMIT

    def __init__(
        self, host: Host, compiled: Compiled, run: Run, token: int, now: datetime, stage: Callable[[Chunk], None]
    ) -> None:
        self.host = host
        self.compiled = compiled
        self.key = run.id
        self.token = token
        self.now = now
        self.reflex_id = run.reflex_id
        self.identity = run.identity
        self.fact_ids = run.fact_ids
        self._occurrence = run.occurrence_json
        self._stage = stage
        self.staged: list[Task] = []
        self.rest: list[Unit] | None = None  # set once the last row is in
        self.handed_in = False

    def row_in(self, work: Work) -> Run | None:
        return work.runs.get(self.key)

    def tasks_for(self, first: int, rows: list[Unit]) -> list[Task]:
        return [Task(self.key, seq, self.reflex_id, *unit) for seq, unit in enumerate(rows, first)]

    async def work(self) -> None:
        env = scope.variables(self.compiled, scope.ALL, self.now, self.facts or (), self._occurrence)
        rows: list[Unit] = []
        size = 0
        chunk = None  # is stored while the next one is read
        async with aclosing(units(self.host.settings, self.compiled, env, self.now)) as stream:
            async for unit in stream:
                if len(rows) == CHUNK_ROWS or size > CHUNK_BYTES:
                    await self._await_stored(chunk)
                    chunk = Chunk(self, len(self.staged), size, rows, asyncio.get_running_loop().create_future())
                    self._stage(chunk)
                    rows, size = [], 0
                rows.append(unit)
                size += len(unit[2])
        await self._await_stored(chunk)
        if not self.ended:
            self.rest, self.size = rows, size

    async def _await_stored(self, chunk: Chunk | None) -> None:
        if chunk is not None:
            if not await chunk.stored:
                raise TideError("store", "its rows could not be stored")
            self.staged += chunk.tasks

    def failed(self, error: BaseException) -> None:
        if self.stopped == "timeout":
            self.error = f"the selection took more than {TIME_LIMIT // 60} minutes"
        elif self.stopped is None:
            self.permanent = isinstance(error, PermanentError)
            self.error = values.clean_text(str(error)) if self.permanent else values.describe_error(error)
