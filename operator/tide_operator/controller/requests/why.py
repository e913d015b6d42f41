"""The `why` view: a run or a fact, the chain of causes behind it, and what went wrong."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from tide_core.model.ledger import Run, StoredFact, Task
from tide_operator.controller.requests.documents import Page, fact_document, instant, run_document, task_document
from tide_operator.controller.requests.scope import Scope, is_task, run_of
from tide_operator.resources.base import Json, brief

_VALUE = 2048  # a chain shows its values in outline; `facts` and `tasks` have them whole
_CHAIN_BYTES = 256 * 1024
_LIST_BYTES = 64 * 1024
_SAMPLE = 50


async def why(scope: Scope, row_id: str) -> Json:
    """`chain` goes from the first cause to the row asked about. Each step has a `fact`, or a `run` and its `task`."""
    task = await scope.task(row_id) if is_task(row_id) else None
    if run := await scope.find_run(run_of(row_id)):
        last = {"run": run_document(run), "task": task and task_document(task, _VALUE)}
        facts = [await scope.find_fact(fact_id) for fact_id in run.fact_ids[1:21]]
        joined = Page(20, _LIST_BYTES).fill(fact_document(fact, _VALUE) for fact in facts if fact)
        return {**await _chain(scope, run.fact_id, [last]), "joined": joined, "errors": await errors_of(scope, run)}
    if fact := await scope.find_fact(row_id):
        opened = [run for run in await scope.tide.ledger.runs_of(fact.id) if scope.reflex_id in (None, run.reflex_id)]
        return {**await _chain(scope, fact.id, []), "opened": Page(100, _LIST_BYTES).fill(map(run_document, opened))}
    raise scope.missing("run or fact", row_id)


async def _chain(scope: Scope, fact_id: str | None, steps: list[Json]) -> Json:
    """`complete` is false if the chain's beginning is swept, or too far back to show."""
    page = Page(200, _CHAIN_BYTES)
    page.fill(steps)
    complete = fact_id is None
    for fact in await scope.tide.ledger.cause_chain(fact_id) if fact_id else []:
        cause = await _cause(replace(scope, reflex=None), fact)
        if not page.add({"fact": fact_document(fact, _VALUE)}) or (cause and not page.add(cause)):
            break
        complete = fact.cause is None or (cause is not None and not cause["run"]["facts"])
    return {"chain": page.items[::-1], "complete": complete and not page.full}


async def _cause(scope: Scope, fact: StoredFact) -> Json | None:
    cause_id = (fact.cause or "").partition(":")[2]
    run = await scope.find_run(run_of(cause_id)) if cause_id else None
    if run is None:
        return None
    task = await scope.tide.ledger.task(cause_id) if is_task(cause_id) else None
    return {"run": run_document(run), "task": task and task_document(task, _VALUE)}


async def errors_of(scope: Scope, run: Run) -> list[Json]:
    """The commonest errors among a sample of the run's failed and retrying tasks, each with one such task."""
    sample = partial(scope.tide.ledger.tasks, run.id, limit=_SAMPLE)
    failed = await sample(state="failed") if run.failed else []
    retrying = await sample(state="retrying") if run.state == "fanned" else []
    groups: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in (*failed, *retrying):
        groups[task.state, (task.error or "").partition("\n")[0]].append(task)
    return [_error(group[0], len(group)) for group in sorted(groups.values(), key=len, reverse=True)[:3]]


def _error(task: Task, seen: int) -> Json:
    """An error's first line says what happened, and the end of the rest, a reply or a log, says why."""
    head, _, rest = (task.error or "").partition("\n")
    tail = "\n".join(rest[-400:].strip().splitlines()[-5:])
    return {
        "task": task.id,
        "unit": brief(task.unit, 100),
        "state": task.state,
        "attempt": task.attempt,
        "nextAttemptAt": instant(task.due) if task.state == "retrying" else None,
        "error": f"{brief(head, 400)}\n{tail}".strip(),
        "seen": seen,
    }
