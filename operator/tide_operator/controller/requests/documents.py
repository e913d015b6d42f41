"""Ledger rows as the JSON of an answer, cut to fit in an object's status."""

import json
from collections.abc import AsyncIterable, Callable, Iterable
from datetime import datetime
from typing import Any

from tide_core.model.base import format_instant
from tide_core.model.ledger import Run, StoredFact, Task
from tide_operator.resources.base import Json, brief

# etcd takes 1.5 MiB for an object, and a request's spec needs room too.
MAX_ANSWER = 512 * 1024
MAX_PAGE_BYTES = MAX_ANSWER - 64 * 1024
# A task holds three values, and a page must hold any one task.
MAX_VALUE = 128 * 1024
_HEAVIEST = 12  # the weight of a character that JSON writes as two escapes


def encode(answer: Any) -> str:
    return json.dumps(answer, separators=(",", ":"), ensure_ascii=False)


def weight(text: str) -> int:
    """At least the bytes that the API server stores for this string. Go spells <, > and & in six bytes."""
    return len(json.dumps(text)) + 5 * sum(map(text.count, "<>&"))


def _fits(text: str, limit: int) -> bool:
    return len(text) * _HEAVIEST <= limit or (len(text) <= limit and weight(text) <= limit)


def value(data: Any, limit: int = MAX_VALUE) -> Any:
    """The value, or a mark with its beginning if it is too large."""
    text = encode(data)
    if _fits(text, limit):
        return data
    return {"truncated": True, "bytes": len(text.encode()), "start": text[: min(1000, limit // _HEAVIEST)]}


def message(text: str | None, limit: int = MAX_VALUE) -> str | None:
    return text if text is None or _fits(text, limit) else brief(text, limit // _HEAVIEST)


def instant(at: datetime | None) -> str | None:
    return None if at is None else format_instant(at)


def name_of(reflex_id: str) -> str:
    return reflex_id.partition("/")[2]


def run_document(run: Run, limit: int = 4096) -> Json:
    return {
        "id": run.id,
        "namespace": run.identity,
        "reflex": name_of(run.reflex_id),
        "cause": run.cause,
        "byHand": run.by_hand,
        "state": run.state,
        "result": run.result,
        "reason": run.reason,
        "note": message(run.note, limit),
        "total": run.total,
        "done": run.done,
        "failed": run.failed,
        "cancelled": run.cancelled,
        "facts": len(run.fact_ids),
        "deferrals": run.deferrals,
        "version": run.version,
        "scheduledAt": instant(run.scheduled_at),
        "createdAt": instant(run.created_at),
        "settledAt": instant(run.settled_at),
    }


def task_document(task: Task, limit: int = MAX_VALUE) -> Json:
    return {
        "id": task.id,
        "run": task.run_id,
        "reflex": name_of(task.reflex_id),
        "unit": message(task.unit, 4096),
        "state": task.state,
        "attempt": task.attempt,
        "version": task.version,
        "startedAt": instant(task.started_at),
        "settledAt": instant(task.settled_at),
        "nextAttemptAt": instant(task.due) if task.state == "retrying" else None,
        "error": message(task.error, limit),
        "row": value(task.row, limit),
        "output": value(task.output, limit),
    }


def fact_document(fact: StoredFact, limit: int = MAX_VALUE) -> Json:
    return {
        **{key: value(field, limit) for key, field in fact.document.items()},
        "id": fact.id,
        "namespace": fact.identity,
        "kind": fact.kind,
        "topic": name_of(fact.topic) if fact.kind in ("manual", "run") else fact.topic,
        "at": instant(fact.at),
        "notBefore": instant(fact.not_before),
        "state": fact.state,
        "note": message(fact.note, 4096),
        "cause": fact.cause,
        "depth": fact.depth,
    }


class Page:
    """Rows up to a count and a size."""

    def __init__(self, limit: int, room: int = MAX_PAGE_BYTES) -> None:
        self.items: list[Json] = []
        self.full = False  # a row was turned away
        self._limit = limit
        self._room = room

    def add(self, item: Json) -> bool:
        self._room -= weight(encode(item))
        self.full = len(self.items) == self._limit or (self._room < 0 and bool(self.items))
        if not self.full:
            self.items.append(item)
        return not self.full

    def fill(self, items: Iterable[Json]) -> list[Json]:
        all(map(self.add, items))
        return self.items

    def answer(self, key: str = "id") -> Json:
        """With `next`, the cursor of the following page, if there is one."""
        return {"items": self.items, "next": self.items[-1][key] if self.full else None}


async def page_of(rows: AsyncIterable[Any], document: Callable[[Any], Json], limit: int) -> Json:
    page = Page(limit)
    async for row in rows:
        if not page.add(document(row)):
            break
    return page.answer()
