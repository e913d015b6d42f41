"""What an engine decides by: its settings, and the set of reflexes that it loaded."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from tide_core.compiled import Compiled
from tide_core.effect import Select
from tide_core.errors import TideError
from tide_core.model.base import shown
from tide_core.model.ledger import Head
from tide_core.model.reports import Event

Topic = tuple[str | None, str, str]  # identity, kind of fact, name


@dataclass(frozen=True, slots=True)
class Settings:
    name: str  # of this engine, and of no other
    exclusive: bool
    select: Select | None
    actor: Callable[[str | None], Any]
    on_event: Callable[[Event], object] | None
    lease: timedelta
    max_chain_depth: int
    max_chain_facts: int
    max_fan_out: int
    store_unwatched_writes: bool
    skip_before: datetime | None


class Rules:
    def __init__(self, reflexes: dict[str, Compiled], since: datetime | None) -> None:
        self.reflexes = reflexes
        self.since = since  # this engine's first load; None until then
        listeners: defaultdict[Topic, list[Compiled]] = defaultdict(list)
        for compiled in reflexes.values():
            reflex = compiled.reflex
            if trigger := reflex.trigger.fact:
                kind = "write" if trigger.entity else "run" if trigger.run else "signal"
                for name in trigger.signals or (trigger.entity or trigger.run or "",):
                    listeners[reflex.identity, kind, name].append(compiled)
        self.listeners = dict(listeners)
        lines = sorted(f"{id}\0{compiled.version}\0{compiled.reflex.enabled}\0" for id, compiled in reflexes.items())
        self.digest = None if since is None else hashlib.sha256("".join(lines).encode()).hexdigest()

    def loaded(self, reflex_id: str) -> Compiled:
        if (compiled := self.reflexes.get(reflex_id)) is None:
            raise TideError("unknown_reflex", f"no reflex {shown(reflex_id)} is loaded")
        return compiled

    def fenced(self, head: Head, settings: Settings) -> bool:
        return head.digest != self.digest or head.owner not in (None, settings.name)
