"""The coming occurrences of a schedule."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from tide_core.model.trigger import Trigger
from tide_core.schedule import Occurrence, next_occurrence


def coming(trigger: Trigger, after: datetime) -> Iterator[Occurrence]:
    while occurrence := next_occurrence(trigger, after):
        yield occurrence
        after = occurrence.at


def local_time(instant: datetime, zone: ZoneInfo) -> str:
    """`Sun 2026-03-29 03:30 CEST`, with seconds only if there are any."""
    local = instant.astimezone(zone)
    return f"{local:%a %Y-%m-%d %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"
