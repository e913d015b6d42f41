"""The outside world of a scenario: it answers selections and effects, and keeps what it was asked."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from tide_core.effect import Context, Effect, SelectContext
from tide_core.engine.attempt import Attempt
from tide_core.errors import PermanentError
from tide_core.model.ledger import Run
from tide_core.model.reports import Event
from tide_operator.effects import EffectSpec
from tide_operator.outbound import Outbound
from tide_operator.outbound.url import join_url
from tide_operator.review.scenario.model import Outage, Result, Signal, Write
from tide_operator.selections import SelectSpec

_SUCCESS: dict[str, Any] = {"http": {"status": 200, "body": None}, "sql": {"count": 0, "rows": []}}


@dataclass(slots=True)
class Seen:
    """What one Reflex did."""

    runs: dict[str, Run] = field(default_factory=dict)
    inputs: list[Any] = field(default_factory=list)
    queries: list[Any] = field(default_factory=list)


def as_fact(given: Signal | Write) -> dict[str, Any]:
    return {"kind": "signal" if isinstance(given, Signal) else "write", **given.model_dump()}


class Stage:
    def __init__(self) -> None:
        self.rows: dict[str, list[dict[str, Any]] | Outage] = {}
        self.results: dict[str, list[Result]] = {}
        self.seen: defaultdict[str, Seen] = defaultdict(Seen)
        self.surprises: dict[str, str] = {}  # for each Reflex, the first failure that the scenario did not ask for
        self._scripted: set[str] = set()

    def effects(self, real: Mapping[str, Effect]) -> dict[str, Effect]:
        return {name: replace(effect, run=partial(self._attempt, name, effect)) for name, effect in real.items()}

    async def _attempt(self, name: str, effect: Effect, input: Any, ctx: Context) -> Any:
        kind = EffectSpec.kinds()[name.partition(":")[0]]
        self.seen[ctx.reflex_id].inputs.append(kind.shown(input))
        result = self._result(ctx)
        if result.error is not None:
            self._scripted.add(ctx.task_id)
            raise (PermanentError if result.permanent else RuntimeError)(result.error)
        self._scripted.discard(ctx.task_id)
        for fact in (*map(as_fact, result.signals), *map(as_fact, result.writes)):
            ctx.emit(fact)
        if kind.offline:
            output = await effect.run(input, ctx)
        else:  # a request that cannot be built fails here, as it would in a cluster
            await kind.preview(Outbound(), input, SelectContext(ctx.reflex_id, ctx.identity, None, ctx.now, {}))
            output = _SUCCESS.get(name)
        return result.output if "output" in result.model_fields_set else output

    def _result(self, ctx: Context) -> Result:
        results = self.results.get(ctx.reflex_id, [])
        for place, result in enumerate(results):
            if result.unit in (None, cast("Attempt", ctx).unit) and result.times != 0:
                if result.times:
                    results[place] = result.model_copy(update={"times": result.times - 1})
                return result
        return Result()

    async def select(self, query: Any, ctx: SelectContext) -> AsyncIterator[Mapping[str, Any]]:
        ((key, rendered),) = query.items()
        joined = {**rendered, "url": join_url(rendered["url"])} if key == "http" and "url" in rendered else rendered
        self.seen[ctx.reflex_id].queries.append(joined)
        rows = self.rows.get(ctx.reflex_id)
        if isinstance(rows, Outage):
            raise RuntimeError(rows.error)
        if rows is None and key != "items":
            raise PermanentError(f"the scenario gives no `rows` for its {key} selection")
        for row in rows or ():
            yield row
        if rows is None:
            async for item in SelectSpec.kinds()[key].rows(Outbound(), rendered, ctx):
                yield item

    def hear(self, event: Event) -> None:
        run, task = event.run, event.task
        if run and event.kind in ("run.created", "run.skipped", "run.settled"):
            self.seen[run.reflex_id].runs[run.id] = run
        if task and event.kind in ("task.retrying", "task.failed") and task.id not in self._scripted:
            self.surprises.setdefault(task.reflex_id, f"a task of {task.reflex_id} failed: {task.error}")
        elif run and event.kind == "run.skipped" and run.reason == "error":
            self.surprises.setdefault(run.reflex_id, f"a run of {run.reflex_id} was skipped: {run.note}")
        elif event.fact and event.kind == "fact.parked":
            self.surprises.setdefault("", f"the fact {event.fact.topic} was parked: {event.fact.note}")
