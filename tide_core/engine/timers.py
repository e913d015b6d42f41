"""Things that wait for an instant."""

import heapq
from datetime import datetime
from typing import Generic, TypeVar

Key = TypeVar("Key", str, tuple[str, int])


class Timers(Generic[Key]):
    """At most one timer for each key. The heap keeps outdated entries until they surface."""

    def __init__(self) -> None:
        self._when: dict[Key, datetime] = {}
        self._heap: list[tuple[datetime, Key]] = []

    def set(self, key: Key, when: datetime | None) -> None:
        if when is None:
            self._when.pop(key, None)
        elif self._when.get(key) != when:
            self._when[key] = when
            heapq.heappush(self._heap, (when, key))
            if len(self._heap) > 2 * len(self._when) + 64:
                self._heap = sorted((when, key) for key, when in self._when.items())

    def first(self) -> datetime | None:
        while self._heap:
            when, key = self._heap[0]
            if self._when.get(key) == when:
                return when
            heapq.heappop(self._heap)
        return None

    def pop(self, now: datetime) -> Key | None:
        if (when := self.first()) is None or when > now:
            return None
        _, key = heapq.heappop(self._heap)
        del self._when[key]
        return key

    def pop_due(self, now: datetime) -> list[Key]:
        due = []
        while self._heap and (key := self.pop(now)) is not None:
            due.append(key)
        return due
