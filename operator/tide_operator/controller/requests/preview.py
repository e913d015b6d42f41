"""The `preview` verb. The effects' own preview hooks keep Secret values out of it."""

import asyncio
from datetime import datetime

from tide_core import TideError
from tide_core.model.reflex import Reflex
from tide_operator.controller.requests.documents import Page, message, value
from tide_operator.controller.requests.scope import Scope
from tide_operator.controller.requests.verbs import Outcome, parse_json
from tide_operator.resources.base import API_VERSION, REFLEX, Invalid, Json
from tide_operator.resources.reflex import spec_message, translate
from tide_operator.resources.request import PREVIEW_SECONDS, PreviewRun


async def preview(scope: Scope, name: str, verb: PreviewRun, now: datetime) -> Outcome:
    reflex = scope.loaded(name) if verb.spec is None else _unapplied(scope, name, verb.spec)
    fact = await _fact(scope, reflex, verb)
    try:
        async with asyncio.timeout(PREVIEW_SECONDS):
            subject = reflex.id if verb.spec is None else reflex
            found = await scope.tide.preview(subject, now=now, fact=fact, limit=verb.limit)
    except TimeoutError:
        raise TideError("invalid_request", f"the selection of {name} took more than {PREVIEW_SECONDS}s") from None
    except TideError as error:
        if verb.spec is None:
            raise
        raise TideError(error.code, spec_message(error.message, reflex)) from error
    units = (
        {"unit": message(u.unit, 4096), "input": value(u.input), "shown": value(u.shown), "error": message(u.error)}
        for u in found.units
    )
    answer = {
        "reflex": name,
        "matched": found.matched,
        "error": message(found.error and spec_message(found.error, reflex), 24_000),
        "occurrence": found.occurrence,
        "total": found.total,
        "units": Page(verb.limit).fill(units),
    }
    return Outcome(f"previewed {name}", answer)


def _unapplied(scope: Scope, name: str, spec: Json) -> Reflex:
    metadata = {"name": name, "namespace": scope.namespace}
    try:
        return translate({"apiVersion": API_VERSION, "kind": REFLEX.kind, "metadata": metadata, "spec": spec})
    except Invalid as error:
        raise TideError("invalid_reflex", f"Reflex {name}: {error}") from None


async def _fact(scope: Scope, reflex: Reflex, verb: PreviewRun) -> Json | None:
    """The given payload, the stored fact that was named, or else the Reflex's latest."""
    trigger = reflex.trigger.fact
    if verb.payload_json is not None:
        key = "row" if trigger and trigger.entity else "stats" if trigger and trigger.run else "payload"
        return {key: parse_json(verb.payload_json, "spec.preview.payloadJson")}
    if verb.fact is not None:
        stored = await scope.fact(verb.fact)
    elif trigger is None:
        return None
    elif latest := await scope.tide.ledger.facts(reflex_id=reflex.id, limit=1):
        stored = latest[0]
    elif trigger.run:  # the engine makes one up
        return None
    else:
        hint = "name a stored one with --fact ID, or give its data with --input JSON"
        raise TideError("invalid_request", f"this Reflex wakes on a fact, and has had none yet; {hint}")
    return {key: field for key, field in stored.document.items() if key != "id"}
