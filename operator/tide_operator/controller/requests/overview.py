"""The views of a whole namespace, for `tide ui`."""

from collections import Counter
from functools import partial

from tide_core.model.ledger import Run
from tide_core.model.reports import Standing
from tide_operator.controller.requests.documents import Page, fact_document, instant, name_of, run_document
from tide_operator.controller.requests.scope import Scope
from tide_operator.controller.requests.why import errors_of
from tide_operator.resources.base import Json, brief
from tide_operator.resources.request import Read

_FAILURES = 500  # how many of the newest failed runs are counted
_EXPLAINED = 60  # how many Reflexes get their errors looked up
_TIMELINE_RUNS = 100
_MOST_EDGES = 1000


def _failed(run: Run) -> bool:
    return bool(run.failed) or run.reason == "error"


async def trouble(scope: Scope, verb: Read) -> Json:
    """Each Reflex that failed since `since`, whose last run failed, or whose open run is struggling; parked facts."""
    ledger = scope.tide.ledger
    failures = await ledger.runs(identity=scope.namespace, failed=True, since=verb.since, limit=_FAILURES)
    counts = Counter(run.reflex_id for run in failures)
    standings = await scope.tide.standings(scope.loaded_ids())
    worst = {run.reflex_id: run for run in reversed(failures) if run.reflex_id in standings}
    for reflex_id, standing in standings.items():
        ended = (run for run in standing.recent_runs if run.state == "settled" or _failed(run))
        if (last := next(ended, None)) and _failed(last):
            worst.setdefault(reflex_id, last)
    busy = [reflex_id for reflex_id, standing in standings.items() if standing.open_runs and reflex_id not in worst]
    busy.sort(key=lambda each: _oldest_open(standings[each]))  # a run that struggles stays open for long
    for reflex_id in busy[:_EXPLAINED]:
        if run := await _struggling(scope, reflex_id):
            worst[reflex_id] = run

    page = Page(verb.limit, 384 * 1024)
    for position, run in enumerate(sorted(worst.values(), key=lambda run: run.id, reverse=True)):
        standing = standings[run.reflex_id]
        later = [other for other in standing.recent_runs if other.id > run.id]
        item = {
            "reflex": name_of(run.reflex_id),
            "run": run_document(run, 2048),
            "errors": await errors_of(scope, run) if position < _EXPLAINED else [],
            "failures": counts[run.reflex_id],
            "succeededSince": any(other.result == "Succeeded" for other in later),
            "skippedSince": any(other.reason == "overlap" for other in later),
            "openRuns": standing.open_runs,
        }
        if not page.add(item):
            break
    parked = await ledger.facts(identity=scope.namespace, state="parked", limit=21)
    return {
        "items": page.items,
        "more": len(worst) - len(page.items),
        "countedAll": len(failures) < _FAILURES,
        "parked": Page(20, 64 * 1024).fill(fact_document(fact, 256) for fact in parked),
        "moreParked": len(parked) > 20,
    }


def _oldest_open(standing: Standing) -> str:
    return min((run.id for run in standing.recent_runs if run.settled_at is None), default="")


async def _struggling(scope: Scope, reflex_id: str) -> Run | None:
    """An open run with a task that waits to retry, or whose selection keeps failing."""
    ledger = scope.tide.ledger
    if tasks := await ledger.tasks(reflex_id=reflex_id, state="retrying", limit=1):
        return await ledger.run(tasks[0].run_id)
    pending = await ledger.runs(reflex_id=reflex_id, state="pending", limit=100)
    return next((run for run in reversed(pending) if run.deferrals), None)


async def timeline(scope: Scope, verb: Read) -> Json:
    """The newest runs of each named Reflex, in outline. Before `cutAt` there are more."""
    page = Page(verb.limit)
    for name in sorted(name for name in set(verb.reflexes or ()) if name > (verb.cursor or "")):
        newest = partial(scope.tide.ledger.runs, reflex_id=scope.id_of(name), since=verb.since)
        runs = await newest(limit=_TIMELINE_RUNS)
        cut = instant(runs[-1].created_at) if len(runs) == _TIMELINE_RUNS else None
        if cut:  # of the older ones, failures are worth a mark
            runs += await newest(failed=True, before=runs[-1].id, limit=20)
        if not page.add({"reflex": name, "runs": [_mark(run) for run in runs], "cutAt": cut}):
            break
    return page.answer("reflex")


def _mark(run: Run) -> Json:
    """A run that was caught up or backfilled is drawn at its occurrence."""
    at = run.scheduled_at or run.created_at
    return {
        "id": run.id,
        "result": "Failed" if run.reason == "error" else run.result,
        "at": instant(at),
        "end": instant(run.settled_at and at + (run.settled_at - run.created_at)),
        "note": run.note and brief(run.note, 200),
    }


async def graph(scope: Scope, verb: Read) -> Json:
    """For each Reflex, those that it can wake. Reflexes that can all wake each other have the same `tangle`."""
    found = scope.tide.graph()
    tangles = {each: name_of(tangle[0]) for tangle in found.tangles for each in tangle}

    def node(reflex_id: str) -> Json:
        wakes = sorted({name_of(edge.target) for edge in found.edges_from(reflex_id)})
        return {"reflex": name_of(reflex_id), "wakes": wakes[:_MOST_EDGES], "tangle": tangles.get(reflex_id)}

    page = Page(verb.limit)
    page.fill(node(each) for each in scope.loaded_ids() if name_of(each) > (verb.cursor or ""))
    return page.answer("reflex")
