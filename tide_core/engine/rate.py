"""The rate limit: a sliding window over the attempts that started, kept in the reflex's state."""

import json
from datetime import datetime

from tide_core.model.ledger import ReflexState
from tide_core.model.policy import RateLimit

# Starts that lie close together share an entry, under the later time. That errs towards starting fewer.
_ENTRIES = 64


class Window:
    def __init__(self, limit: RateLimit, state: ReflexState, now: datetime) -> None:
        self._limit, self._now = limit, now
        entries = [
            (datetime.fromisoformat(first), datetime.fromisoformat(last), count)
            for first, last, count in json.loads(state.starts_json or "[]")
        ]
        self._entries = [entry for entry in entries if entry[1] + limit.per > now]

    @property
    def room(self) -> int:
        return max(self._limit.count - sum(count for _, _, count in self._entries), 0)

    @property
    def opens_at(self) -> datetime:
        return self._entries[0][1] + self._limit.per

    def spend(self, count: int) -> str:
        first = last = self._now
        if self._entries and self._now - self._entries[-1][0] < self._limit.per / _ENTRIES:
            first, last, earlier = self._entries.pop()
            count += earlier
        self._entries.append((first, max(last, self._now), count))
        return json.dumps(self._entries, default=datetime.isoformat)
