"""The variables that a run's templates see."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from pydantic_core import from_json, to_json

from tide_core.compiled import Compiled
from tide_core.model.base import format_instant
from tide_core.model.ledger import StoredFact
from tide_core.templates import Template

ALL = frozenset({"now", "occurrence", "fact", "facts", "row"})
_LONGEST_KEY = 256  # keys stay in memory for as long as their work is open


def variables(
    compiled: Compiled, uses: Collection[str], now: datetime, facts: Sequence[StoredFact], occurrence: str | None = None
) -> dict[str, Any]:
    """Only those in `uses` are sure to be there."""
    reflex = compiled.reflex
    env: dict[str, Any] = {"params": reflex.params}
    if "now" in uses:
        env["now"] = format_instant(now)
    if occurrence is not None:
        env["occurrence"] = from_json(occurrence)
    if facts and ("fact" in uses or "row" in uses):
        fact = env["fact"] = facts[0].document
        if "row" in uses and (trigger := reflex.trigger.fact) and trigger.entity:
            # Fired by hand, the input stands in for the write's row.
            env["row"] = fact["row"] if "row" in fact else fact.get("payload")
    if "facts" in uses and facts:
        env["facts"] = [fact.document for fact in facts]
    return env


def with_rows(compiled: Compiled, env: dict[str, Any], rows: Any) -> dict[str, Any]:
    """Add what the selection gave one task."""
    select = compiled.reflex.select
    return env | {"rows" if select and select.mode == "batch" else "row": rows}


def key_of(template: Template | None, env: dict[str, Any]) -> str:
    """A concurrency or coalescing key as text."""
    if template is None:
        return ""
    value = template(env)
    text = to_json(value).decode() if not isinstance(value, str) or "\0" in value else value
    return text if len(text) <= _LONGEST_KEY else hashlib.sha256(text.encode()).hexdigest()
