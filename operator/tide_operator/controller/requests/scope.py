"""The ledger as one request may see it. Every row that a request names by id is looked up here."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tide_core import Tide, TideError
from tide_core.model.base import shown
from tide_core.model.ledger import Run, StoredFact, Task
from tide_core.model.reflex import Reflex

Row = TypeVar("Row", Run, Task, StoredFact)


@dataclass(frozen=True, slots=True)
class Scope:
    """A row outside the namespace, or of another Reflex than the one named, is a row that does not exist."""

    tide: Tide
    namespace: str
    reflex: str | None

    @property
    def reflex_id(self) -> str | None:
        return self.reflex and self.id_of(self.reflex)

    def id_of(self, name: str) -> str:
        return f"{self.namespace}/{name}"

    def loaded_ids(self) -> list[str]:
        return sorted(reflex.id for reflex in self.tide.reflexes() if reflex.identity == self.namespace)

    def loaded(self, name: str) -> Reflex:
        wanted = self.id_of(name)
        for reflex in self.tide.reflexes():
            if reflex.id == wanted:
                return reflex
        hint = f"`kubectl describe reflex {name} -n {self.namespace}` says why"
        raise TideError("unknown_reflex", f"Reflex {name} is not loaded; {hint}")

    async def find_run(self, run_id: str) -> Run | None:
        run = await self.tide.ledger.run(run_id)
        return run if run and run.identity == self.namespace and self.reflex_id in (None, run.reflex_id) else None

    async def find_fact(self, fact_id: str) -> StoredFact | None:
        fact = await self.tide.ledger.fact(fact_id)
        return fact if fact and fact.identity == self.namespace else None

    async def run(self, run_id: str) -> Run:
        if run := await self.find_run(run_id):
            return run
        raise self.missing("run", run_id)

    async def fact(self, fact_id: str) -> StoredFact:
        if fact := await self.find_fact(fact_id):
            return fact
        raise self.missing("fact", fact_id)

    async def task(self, task_id: str) -> Task:
        if await self.find_run(run_of(task_id)) and (task := await self.tide.ledger.task(task_id)):
            return task
        raise self.missing("task", task_id)

    def missing(self, what: str, row_id: str) -> TideError:
        of = f" of {self.reflex}" if self.reflex and what != "fact" else ""
        where = f"in namespace {self.namespace}; check the id and the namespace (old rows are swept)"
        return TideError("not_found", f"there is no {what} {shown(row_id)}{of} {where}")


def is_task(row_id: str) -> bool:
    return "." in row_id


def run_of(task_id: str) -> str:
    return task_id.partition(".")[0]


async def rows(
    listing: Callable[..., Awaitable[Sequence[Row]]], batch: int, before: str | None = None, **filters: Any
) -> AsyncIterator[Row]:
    """A ledger listing, a few rows at a time, so that a page of large rows never loads more than it can hold."""
    while True:
        found = await listing(limit=batch, before=before, **filters)
        for row in found:
            yield row
        if len(found) < batch:
            return
        before = found[-1].id
