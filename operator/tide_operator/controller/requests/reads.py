"""The `read` verb: one page of one view."""

from typing import get_args

from tide_core import TideError
from tide_core.model.base import shown
from tide_core.model.ledger import FactState, RunState, TaskState
from tide_operator.controller.requests import overview
from tide_operator.controller.requests.documents import fact_document, page_of, run_document, task_document
from tide_operator.controller.requests.scope import Scope, is_task, rows
from tide_operator.controller.requests.why import why
from tide_operator.resources.base import Json
from tide_operator.resources.request import Read

_STATES = {"runs": (*get_args(RunState), "failed"), "tasks": get_args(TaskState), "facts": get_args(FactState)}


async def read(scope: Scope, verb: Read) -> Json:
    states = _STATES.get(verb.view, ())
    if verb.state not in (None, *states):
        hint = f"use one of {', '.join(states)}" if states else "leave it out"
        raise TideError(
            "invalid_request", f"spec.read.state: {shown(verb.state)} is not a state of {verb.view}; {hint}"
        )
    return await _VIEWS[verb.view](scope, verb)


def _one(document: Json) -> Json:
    return {"items": [document], "next": None}


def _required_id(verb: Read) -> str:
    if verb.id is None:
        raise TideError("invalid_request", f"spec.read.id is missing; the view {verb.view} needs a run's id")
    return verb.id


async def _runs(scope: Scope, verb: Read) -> Json:
    if verb.id is not None:
        return _one(run_document(await scope.run(verb.id)))
    failed = verb.state == "failed"
    found = rows(
        scope.tide.ledger.runs,
        verb.limit + 1,
        verb.cursor,
        identity=scope.namespace,
        reflex_id=scope.reflex_id,
        state=None if failed else verb.state,
        failed=failed,
        since=verb.since,
    )
    return await page_of(found, run_document, verb.limit)


async def _tasks(scope: Scope, verb: Read) -> Json:
    if is_task(row_id := _required_id(verb)):
        return _one(task_document(await scope.task(row_id)))
    run = await scope.run(row_id)
    found = rows(scope.tide.ledger.tasks, min(verb.limit + 1, 128), verb.cursor, run_id=run.id, state=verb.state)
    return await page_of(found, task_document, verb.limit)


async def _facts(scope: Scope, verb: Read) -> Json:
    if verb.id is not None:
        return _one(fact_document(await scope.fact(verb.id)))
    filters = {"identity": scope.namespace, "reflex_id": scope.reflex_id, "state": verb.state}
    found = rows(scope.tide.ledger.facts, min(verb.limit + 1, 51), verb.cursor, **filters)
    return await page_of(found, fact_document, verb.limit)


async def _why(scope: Scope, verb: Read) -> Json:
    return await why(scope, _required_id(verb))


_VIEWS = {
    "runs": _runs,
    "tasks": _tasks,
    "facts": _facts,
    "why": _why,
    "trouble": overview.trouble,
    "timeline": overview.timeline,
    "graph": overview.graph,
}
