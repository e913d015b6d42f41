"""What a reflex would do: the real condition, selection and templates, with no effect and no write."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import from_json, to_json

from tide_core import schedule
from tide_core.compiled import Compiled
from tide_core.effect import SelectContext
from tide_core.engine import scope
from tide_core.engine.fanout import last_success
from tide_core.engine.matching import passes_when
from tide_core.engine.occurrences import cause_of, occurrence_json
from tide_core.engine.rules import Settings
from tide_core.engine.selection import Unit, units
from tide_core.errors import PermanentError
from tide_core.model.base import format_instant
from tide_core.model.ledger import StoredFact
from tide_core.model.reports import Preview, UnitPreview
from tide_core.store.port import Session
from tide_core.store.tables import STATES
from tide_core.values import describe_error


async def preview(
    ledger: Session, settings: Settings, compiled: Compiled, now: datetime, fact: StoredFact, limit: int
) -> Preview:
    reflex, cause, occurrence = compiled.reflex, f"fact:{fact.id}", None
    if schedule.is_scheduled(reflex.trigger):
        latest = schedule.previous_occurrence(reflex.trigger, now + timedelta(microseconds=1))
        if (latest := latest or schedule.next_occurrence(reflex.trigger, now)) is None:
            return Preview(error="the schedule has no occurrence")
        cause, occurrence = cause_of(latest), from_json(occurrence_json(reflex, latest))
        occurrence["lagSeconds"] = max((now - latest.at).total_seconds(), 0.0)
        for state in await ledger.get(STATES, [reflex.id]):
            if state.identity == reflex.identity and (success := await last_success(ledger, state, latest.at)):
                occurrence["lastSuccess"] = format_instant(success)
    try:
        if not passes_when(compiled, fact, now):
            return Preview(matched=False)
    except Exception as error:
        return Preview(error=f"when: {error}")
    facts = () if occurrence else (fact,)
    env = scope.variables(compiled, scope.ALL, now, facts, occurrence and to_json(occurrence).decode())
    first: list[Unit] = []
    total = 0
    try:
        async with aclosing(units(settings, compiled, env, now) if compiled.query else _one_unit()) as stream:
            async for unit in stream:
                if (total := total + 1) <= limit:
                    first.append(unit)
    except Exception as error:
        reason = str(error) if isinstance(error, PermanentError) else describe_error(error)
        return Preview(error=reason, occurrence=occurrence)
    shown = [await _show(settings, compiled, now, env, cause, unit) for unit in first]
    return Preview(occurrence=occurrence, total=total, units=shown)


async def _one_unit() -> AsyncGenerator[Unit]:
    yield "", "", ""


async def _show(
    settings: Settings, compiled: Compiled, now: datetime, env: dict[str, Any], cause: str, unit: Unit
) -> UnitPreview:
    reflex, (key, _, row), input, shown = compiled.reflex, unit, None, None
    env = scope.with_rows(compiled, env, from_json(row)) if row else env
    try:
        input = compiled.input(env | {"task": {"key": f"{reflex.id}:{cause}:{key}", "attempt": 1}})
        if hook := compiled.effect.preview:
            shown = await hook(
                input, SelectContext(reflex.id, reflex.identity, settings.actor(reflex.identity), now, env)
            )
    except Exception as error:
        return UnitPreview(key, input, describe_error(error))
    return UnitPreview(key, input, shown=shown)
