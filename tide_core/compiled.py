"""A reflex with its effect found and its templates compiled."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tide_core.effect import Effect
from tide_core.errors import TideError
from tide_core.model.base import shown
from tide_core.model.problems import did_you_mean
from tide_core.model.reflex import ENGINE_SIGNALS, Emit, Reflex, version_of
from tide_core.templates import Template, TemplateError, Transform


class Topic(NamedTuple):
    """A kind of fact: a `write` to an entity, a `signal` of a name, or the `run` of a reflex."""

    kind: str
    name: str
    op: str | None = None


@dataclass(frozen=True, slots=True)
class CompiledThen:
    when: Template | None
    body: Template  # renders the keys of `emit` that are set
    emit: Emit


@dataclass(frozen=True, slots=True, eq=False)
class Compiled:
    reflex: Reflex
    version: str
    effect: Effect
    when: Template | None
    query: Template | None
    input: Template
    concurrency_key: Template | None
    coalesce_key: Template | None
    then: list[CompiledThen]
    uses: frozenset[str]  # by `input` and `then`
    writes: tuple[str, ...]
    emits: tuple[str, ...]
    blind: bool
    causes: frozenset[Topic]
    watches: frozenset[Topic]

    @property
    def guarded(self) -> bool:
        """Whether it can decline to pass a fact on."""
        return self.when is not None or self.query is not None


def compile_reflex(reflex: Reflex, effects: Mapping[str, Effect], transform: Transform, can_select: bool) -> Compiled:
    """Raises a `TideError` whose message is `field: reason`, with `; ` between faults."""
    call, policy, select = reflex.effect, reflex.policy, reflex.select
    effect = effects.get(call.name)
    if effect is None:
        offered = ", ".join(sorted(effects)[:20]) or "none"
        advice = did_you_mean(call.name, effects) or f"; the effects are: {offered}"
        raise TideError("unknown_effect", f"effect.name: there is no effect {shown(call.name)}{advice}")
    faults = [] if can_select or not select else ["select: this host offers no selection; remove it"]

    def build(how: Callable[[Any, Collection[str]], Template], source: Any, names: set[str], *path: str | int) -> Any:
        try:
            return how(source, frozenset(names))
        except TemplateError as error:
            faults.append(str(error.under(*path)))
            return None

    template, condition = transform.compile, transform.condition
    matching, opened, unit = _variables(reflex)
    attempt = unit | {"task"}
    after = attempt | {"output"}
    key, group = policy.concurrency_key, policy.coalesce and policy.coalesce.key
    when = build(condition, reflex.when, matching, "when") if reflex.when else None
    query = build(template, select.query, opened, "select", "query") if select else None
    input = build(template, call.input, attempt, "effect", "input")
    then = [
        CompiledThen(
            build(condition, step.when, after, "effect", "then", n, "when") if step.when else None,
            build(template, step.emit.model_dump(exclude_none=True), after, "effect", "then", n, "emit"),
            step.emit,
        )
        for n, step in enumerate(call.then)
    ]
    concurrency_key = build(template, key, unit, "policy", "concurrencyKey") if key else None
    coalesce_key = build(template, group, matching, "policy", "coalesce", "key") if group else None
    if faults:
        raise TideError("invalid_reflex", "; ".join(faults[:10]))

    writes = effect.writes if call.writes is None else call.writes
    emits = effect.emits if call.emits is None else call.emits
    causes = {Topic("write", name) for name in writes or ()} | {Topic("signal", name) for name in emits or ()}
    for step in call.then:
        emit = step.emit
        causes.add(Topic("write", emit.entity, emit.op) if emit.entity else Topic("signal", emit.signal or ""))
    return Compiled(
        reflex=reflex,
        version=version_of(reflex),
        effect=effect,
        when=when,
        query=query,
        input=input,
        concurrency_key=concurrency_key,
        coalesce_key=coalesce_key,
        then=then,
        uses=input.uses.union(*(part.uses for step in then for part in (step.when, step.body) if part)),
        writes=tuple(sorted({topic.name for topic in causes if topic.kind == "write"})),
        emits=tuple(sorted({topic.name for topic in causes if topic.kind == "signal"})),
        blind=writes is None and emits is None and not then,
        causes=frozenset(causes),
        watches=_watches(reflex),
    )


def _variables(reflex: Reflex) -> tuple[set[str], set[str], set[str]]:
    """What is known while a fact is matched, once the run is open, and for one unit of it."""
    trigger, select = reflex.trigger, reflex.select
    matching = {"params", "now", "fact" if trigger.kind in ("fact", "manual") else "occurrence"}
    if trigger.fact and trigger.fact.entity:
        matching.add("row")
    opened = matching | {"facts"} if reflex.policy.coalesce else matching
    if select is None:
        return matching, opened, opened
    return matching, opened, opened - {"row"} | {"row" if select.mode == "each" else "rows"}


def _watches(reflex: Reflex) -> frozenset[Topic]:
    fact = reflex.trigger.fact
    if fact is None:
        return frozenset()
    if fact.entity:
        return frozenset({Topic("write", fact.entity, fact.op)})
    if fact.run:
        return frozenset({Topic("run", fact.run)})
    # A run that the engine's own signal caused raises none, so those close no loop.
    return frozenset(Topic("signal", name) for name in fact.signals if not name.startswith(ENGINE_SIGNALS))
