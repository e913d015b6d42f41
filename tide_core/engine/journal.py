"""Taking turns: one decision at a time, each committed against the revision that it saw.

The next turn decides while the last one's commit is still on its way, so Python and the database work side by side.
If a commit fails, memory is spoiled: the turns behind it fail too, and start over from what the store holds.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from tide_core.engine.restore import restore
from tide_core.engine.rules import Rules, Settings
from tide_core.engine.runner import Runner
from tide_core.engine.turn import Turn
from tide_core.engine.work import Work
from tide_core.errors import TideError
from tide_core.store.port import Conflict, Session, Store

Result = TypeVar("Result")
Step = Callable[[Turn], Awaitable[Result]]


class Journal:
    def __init__(self, store: Store, settings: Settings, runner: Runner) -> None:
        self.store = store
        self.settings = settings
        self.runner = runner
        self.rules = Rules({}, None)
        self._work: Work | None = None
        self._lock = asyncio.Lock()
        self._queue: deque[tuple[Turn, Any, asyncio.Future[None]]] = deque()
        self._committer: asyncio.Task[None] | None = None

    @property
    def work(self) -> Work | None:
        """Open work as this engine knows it, with the turns that are still being committed."""
        return None if self._work is None or self._work.spoiled else self._work

    @property
    def busy(self) -> bool:
        return self._lock.locked() or bool(self._queue)

    async def decide(self, now: datetime, step: Step[Result], *, alone: bool = False) -> Result:
        """Run `step` and commit what it did. It runs again after a conflict, so it must not use up its inputs.

        With `alone`, no other turn begins until this one is committed.
        """
        try:
            for _ in ("as remembered", "as read anew"):
                with suppress(Conflict):
                    return await self._hopefully(now, step, alone)
            return await self._under_lock(now, step)
        finally:
            self.runner.ring()

    async def drain(self) -> None:
        if self._committer is not None and not self._committer.done():
            await asyncio.wait([self._committer])

    async def _hopefully(self, now: datetime, step: Step[Result], alone: bool) -> Result:
        async with self._lock:
            turn, result, sealed = await self._take(self.store, now, step)
            if sealed is None and not self._queue and not turn.work.spoiled:
                turn.committed(set())
                return result
            answer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._queue.append((turn, sealed, answer))
            if self._committer is None or self._committer.done():
                self._committer = asyncio.create_task(self._commit_all(), name="tide commit")
            if alone:
                await self.drain()
        await answer
        return result

    async def _commit_all(self) -> None:
        while self._queue:
            turn, sealed, answer = self._queue[0]
            try:
                if turn.work.spoiled:
                    raise Conflict
                turn.committed(set() if sealed is None else await self.store.commit(sealed))
                if not answer.done():
                    answer.set_result(None)
            except Exception as error:
                self._undo(turn, error)
                if not answer.done():
                    answer.set_exception(error)
            except BaseException as error:
                for turn, _, answer in self._queue:
                    self._undo(turn, error)
                    answer.cancel()
                self._queue.clear()
                raise
            self._queue.popleft()

    async def _under_lock(self, now: datetime, step: Step[Result]) -> Result:
        async with self._lock:
            await self.drain()
            turn = None
            try:
                async with self.store.locked() as ledger:
                    self._work = None
                    turn, result, sealed = await self._take(ledger, now, step)
                    stored = set() if sealed is None else await ledger.commit(sealed)
            except BaseException as error:
                if turn is not None:
                    self._undo(turn, error)
                raise
            turn.committed(stored)
            return result

    async def _take(self, ledger: Session, now: datetime, step: Step[Result]) -> tuple[Turn, Result, Any]:
        if (work := self.work) is None:
            await self.drain()
            self._work = None
            work = self._work = await restore(ledger, self.rules, self.runner)

        async def reader() -> Session:
            await self.drain()
            if work.spoiled:
                raise Conflict
            return ledger

        turn = Turn(now, work, self.rules, self.settings, self.runner, reader)
        try:
            result = await step(turn)
            return turn, result, turn.seal(ledger)
        except BaseException as error:
            refused = isinstance(error, TideError) and error.code != "store" and not turn.touched
            if not refused:
                self._undo(turn, error)
            raise

    def _undo(self, turn: Turn, error: BaseException) -> None:
        turn.work.spoiled = True
        # Unless it was a conflict, the commit may have gone through: then its claims must be handed back.
        self.runner.withdraw(turn.workers, hand_back=not isinstance(error, Conflict))
