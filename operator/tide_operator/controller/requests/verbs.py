"""The verbs that change the ledger. After a failover each may be called again with the same uid, to no effect."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from tide_core import TideError
from tide_core.model.base import format_instant
from tide_operator.controller.requests.documents import Page, run_document
from tide_operator.controller.requests.scope import Scope, is_task, rows
from tide_operator.resources.base import Json, brief
from tide_operator.resources.request import Backfill, Cancel, Fire, Release, RetryWork


@dataclass(frozen=True, slots=True)
class Outcome:
    message: str
    answer: Json = field(default_factory=dict)
    refusal: str | None = None  # the reason, if it was not carried out, or only in part


def parse_json(text: str, path: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise TideError("invalid_request", f"{path} is not JSON: {error}") from None


async def fire(scope: Scope, name: str, verb: Fire, uid: str, by: str, now: datetime) -> Outcome:
    payload = verb.input if verb.input_json is None else parse_json(verb.input_json, "spec.fire.inputJson")
    fact = await scope.tide.fire(scope.id_of(name), now=now, input=payload, by=by, dedupe_key=uid)
    return Outcome(f"fired {name}", {"fact": fact.id if fact else await _fired_before(scope, uid)})


async def _fired_before(scope: Scope, uid: str) -> str | None:
    """The fact of an earlier leader that did not live to answer. It is pending, or else it has opened a run."""
    for state, reflex_id in (("pending", None), (None, scope.reflex_id)):
        async for fact in rows(scope.tide.ledger.facts, 50, identity=scope.namespace, state=state, reflex_id=reflex_id):
            if fact.kind == "manual" and fact.dedupe_key == uid:
                return fact.id
    return None


async def retry(scope: Scope, verb: RetryWork, uid: str, now: datetime) -> Outcome:
    ids = list(dict.fromkeys(verb.ids))
    for row_id in ids:  # one wrong id, and nothing is retried
        await (scope.task(row_id) if is_task(row_id) else scope.run(row_id))
    retried, refused = [], []
    for row_id in ids:
        again = scope.tide.retry if is_task(row_id) else scope.tide.retry_run
        try:
            run = await again(row_id, now=now, once=f"{uid}:{row_id}")
        except TideError as error:
            if error.code in ("store", "fenced"):
                raise
            refused.append({"id": row_id, "message": brief(error.message, 300)})
        else:
            retried.append({"id": row_id, "run": run_document(run, 256)})
    answer = {"retried": retried, "refused": refused}
    if not refused:
        return Outcome(f"retried {ids[0]}" if len(ids) == 1 else f"retried all {len(ids)}", answer)
    count = f"retried {len(retried)} of {len(ids)}; " if len(ids) > 1 else ""
    return Outcome(count + refused[0]["message"], answer, "invalid_request")


async def cancel(scope: Scope, verb: Cancel, now: datetime) -> Outcome:
    run = await scope.run(verb.run)
    if run.state in ("pending", "fanned"):
        run = await scope.tide.cancel(run.id, now=now)
    answer = {"run": run_document(run)}
    if run.cancelled or run.reason == "cancelled":
        return Outcome(f"cancelled run {run.id}", answer)
    return Outcome(f"run {run.id} has already ended: {run.result}", answer, "invalid_request")


async def backfill(scope: Scope, name: str, verb: Backfill, uid: str, now: datetime) -> Outcome:
    runs = await scope.tide.backfill(scope.id_of(name), start=verb.start, end=verb.end, now=now, once=uid)
    count = f"{len(runs)} run{'' if len(runs) == 1 else 's'}"
    span = f"from {format_instant(verb.start)} to {format_instant(verb.end)}"
    answer = {"queued": len(runs), "runs": Page(100).fill(map(run_document, runs))}
    if not runs:  # also what a leader finds whose predecessor queued them
        return Outcome(f"every occurrence of {name} {span} has run or is queued", answer)
    return Outcome(f"queued {count} of {name} {span}", answer)


async def release(scope: Scope, verb: Release) -> Outcome:
    fact = await scope.fact(verb.fact)
    if await scope.tide.ledger.release_parked(fact.id) or fact.released:
        return Outcome(f"released fact {fact.id}", {"fact": fact.id})
    raise TideError("invalid_request", f"fact {fact.id} is {fact.state}, not parked; see `tide facts --state parked`")
