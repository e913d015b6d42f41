"""Taking turns: one decision at a time, each committed against the revision that it saw.

The next turn decides while the last one's commit is still on its way, so Python and the database work side by side.
If a commit fails, memory is spoiled: the turns behind it fail too, and start over from what the store holds.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from tide_core.engine.restore import restore
from tide_core.engine.rules import Rules, Settings
from tide_core.engine.runner import Runner
from tide_core.engine.turn import Turn
from tide_core.engine.work import Work
from tide_core.errors import TideError
from tide_core.store.port import Changes, Conflict, Session, Store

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
        self._last: asyncio.Task[None] | None = None

    @property
    def work(self) -> Work | None:
        """Open work as this engine knows it, with the turns that are still being committed."""
        return None if self._work is None or self._work.spoiled else self._work

    @property
    def busy(self) -> bool:
        return self._lock.locked() or not (self._last is None or self._last.done())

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
        if self._last is not None and not self._last.done():
            await asyncio.wait([self._last])

    async def _hopefully(self, now: datetime, step: Step[Result], alone: bool) -> Result:
        async with self._lock:
            turn, result, changes = await self._take(self.store, now, step)
            commit = self._last = asyncio.create_task(self._commit(turn, changes, self._last), name="tide commit")
            commit.add_done_callback(lambda _: commit.cancelled() or commit.exception())  # the caller may be gone
            if alone:
                await self.drain()
        await asyncio.shield(commit)
        return result

    async def _commit(self, turn: Turn, changes: Changes | None, earlier: asyncio.Task[None] | None) -> None:
        try:
            if earlier is not None and not earlier.done():
                await asyncio.wait([earlier])
            if turn.work.spoiled:
                raise Conflict
            stored = await self.store.commit(changes) if changes else set()
        except BaseException as error:
            self._undo(turn, error)
            raise
        turn.committed(stored)

    async def _under_lock(self, now: datetime, step: Step[Result]) -> Result:
        async with self._lock:
            await self.drain()
            turn = None
            try:
                async with self.store.locked() as ledger:
                    self._work = None
                    turn, result, changes = await self._take(ledger, now, step)
                    stored = await ledger.commit(changes) if changes else set()
            except BaseException as error:
                if turn is not None:
                    self._undo(turn, error)
                raise
            turn.committed(stored)
            return result

    async def _take(self, ledger: Session, now: datetime, step: Step[Result]) -> tuple[Turn, Result, Changes | None]:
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
            return turn, result, turn.seal()
        except BaseException as error:
            refused = isinstance(error, TideError) and error.code != "store" and not turn.touched
            if not refused:
                self._undo(turn, error)
            raise

    def _undo(self, turn: Turn, error: BaseException) -> None:
        turn.work.spoiled = True
        # Unless it was a conflict, the commit may have gone through: then its claims must be handed back.
        self.runner.withdraw(turn.workers, hand_back=not isinstance(error, Conflict))
