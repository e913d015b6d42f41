"""Where facts come in. Callers that arrive while a commit is under way share the next one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from tide_core.errors import TideError
from tide_core.model.ledger import StoredFact
from tide_core.store.port import MAX_BATCH_BYTES

BATCH = 1000
MAX_CALL_BYTES = 128 << 20


class Door:
    def __init__(self, write: Callable[[list[StoredFact]], Awaitable[set[str]]]) -> None:
        self._write = write
        self._waiting: deque[tuple[list[StoredFact], asyncio.Future[set[str]]]] = deque()
        self._porter: asyncio.Task[None] | None = None

    async def put(self, facts: list[StoredFact]) -> list[StoredFact | None]:
        """All of one call's facts are in one commit."""
        if not facts:
            return []
        if sum(fact.size for fact in facts) > MAX_CALL_BYTES:
            raise TideError("invalid_fact", "the facts of one call are larger than 128 MiB; send them in parts")
        while self._waiting and self._waiting[0][1].done():  # callers that gave up while a write hangs
            self._waiting.popleft()
        answer: asyncio.Future[set[str]] = asyncio.get_running_loop().create_future()
        self._waiting.append((facts, answer))
        if self._porter is None or self._porter.done():
            self._porter = asyncio.create_task(self._carry(), name="tide ingest")
        stored = await answer
        return [fact if fact.id in stored else None for fact in facts]

    async def _carry(self) -> None:
        while self._waiting:
            batch: list[StoredFact] = []
            answers = []
            size = 0
            while self._waiting and size < MAX_BATCH_BYTES:
                if batch and len(batch) + len(self._waiting[0][0]) > BATCH:
                    break
                facts, answer = self._waiting.popleft()
                batch += facts
                size += sum(fact.size for fact in facts)
                answers.append(answer)
            try:
                stored = await self._write(batch)
                for answer in answers:
                    if not answer.done():
                        answer.set_result(stored)
            except Exception as error:
                # Those behind would only wait for the same outage, one batch after another.
                answers += (answer for _, answer in self._waiting)
                self._waiting.clear()
                for answer in answers:
                    if not answer.done():
                        answer.set_exception(error)
            finally:
                for answer in answers:
                    answer.cancel()
