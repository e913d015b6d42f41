"""Which definitions a load accepts. Pure: no clock and no store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from tide_core.compiled import Compiled, compile_reflex
from tide_core.effect import Effect, Effects
from tide_core.errors import Code, Refusal, TideError
from tide_core.graph import MAX_CYCLES, Graph, spell
from tide_core.model.base import shown, summarize
from tide_core.model.reflex import Reflex
from tide_core.templates import Transform


@dataclass(frozen=True, slots=True)
class Rejected:
    """A reflex that the host itself refuses. Its last accepted definition stays."""

    id: str
    message: str
    code: Code = "invalid_reflex"
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class LoadWarning:
    id: str
    message: str


@dataclass(frozen=True, slots=True)
class LoadReport:
    loaded: list[str] = field(default_factory=list)  # all that run, those on their last accepted definition too
    cycles: list[list[str]] = field(default_factory=list)
    blind: list[str] = field(default_factory=list)
    warnings: list[LoadWarning] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Admitted:
    reflexes: dict[str, Compiled]
    definitions: dict[str, str]
    graph: Graph
    report: LoadReport


Document = Reflex | Mapping[str, Any] | Rejected


async def _withdrawn(input: object, ctx: object) -> None:
    raise LookupError("this reflex's effect is no longer offered; bring it back, then retry")


# Stands in for the effect of a last accepted definition. Its runs fail where people see them, and can be retried.
_WITHDRAWN = Effect(run=_withdrawn, writes=(), emits=())


class _Entry(NamedTuple):
    compiled: Compiled
    definition: str


class Admission:
    """Judges sets of reflexes, and keeps what it compiled for one set until the next."""

    def __init__(self, effects: Effects, transform: Transform, can_select: bool) -> None:
        self._effects = effects
        self._transform = transform
        self._can_select = can_select
        self._offered: dict[str | None, Mapping[str, Effect]] = {}
        self._by_id: dict[str, _Entry] = {}
        self._by_definition: dict[str, _Entry] = {}

    def admit(self, documents: Iterable[Document], previous: Mapping[str, str], isolate: bool) -> Admitted:
        """`previous` has the last accepted definitions. Without `isolate`, any refusal raises `TideError`."""
        self._offered = {}
        verdict = _Verdict(self, previous if isolate else {}, isolate)
        for position, document in enumerate(documents):
            verdict.offer(position, document)
        proposed = dict(verdict.running)
        graph = verdict.settle()
        self._by_id = proposed
        self._by_definition = {entry.definition: entry for entry in (*verdict.running.values(), *proposed.values())}
        refused = list(verdict.refused.values())
        if refused and not isolate:
            raise TideError(refused[0].code, "\n".join(f"{r.id}: {r.message}" for r in refused), refused)
        reflexes = {
            id: _disabled(entry.compiled) if id in verdict.switched_off else entry.compiled
            for id, entry in verdict.running.items()
        }
        definitions = {id: entry.definition for id, entry in verdict.running.items()}
        report = LoadReport(list(reflexes), graph.cycles, graph.blind, verdict.warnings(), refused)
        return Admitted(reflexes, definitions, graph, report)

    def _compile(self, document: Reflex | Mapping[str, Any] | str) -> _Entry:
        """From a model, a document or a stored definition."""
        try:
            if isinstance(document, str):
                known = self._by_definition.get(document)
                reflex = known.compiled.reflex if known else Reflex.model_validate_json(document)
            else:
                reflex = document if isinstance(document, Reflex) else Reflex.model_validate(document)
        except ValidationError as error:
            raise TideError("invalid_reflex", summarize(error)) from None
        entry = self._by_id.get(reflex.id)
        if entry is None or entry.compiled.reflex is not reflex:
            definition = reflex.model_dump_json(exclude_defaults=True)
            entry = self._by_definition.get(definition)
            if entry:  # hold this object, so that it is known on sight the next time
                entry = _Entry(replace(entry.compiled, reflex=reflex), definition)
        else:
            definition = entry.definition
        effects = self._offered.get(reflex.identity)
        if effects is None:
            effects = self._effects if isinstance(self._effects, Mapping) else self._effects(reflex.identity)
            self._offered[reflex.identity] = effects
        if isinstance(document, str) and reflex.effect.name not in effects:
            effects = {reflex.effect.name: _WITHDRAWN}
        if entry is None or effects.get(reflex.effect.name) is not entry.compiled.effect:
            entry = _Entry(compile_reflex(reflex, effects, self._transform, self._can_select), definition)
        return entry


class _Verdict:
    """One set, while it is judged."""

    def __init__(self, admission: Admission, previous: Mapping[str, str], isolate: bool) -> None:
        self.compile = admission._compile
        self.previous = previous
        self.isolate = isolate
        self.running: dict[str, _Entry] = {}
        self.refused: dict[str, Refusal] = {}
        self.switched_off: set[str] = set()
        self.accepted: dict[str, _Entry | None] = {}

    def offer(self, position: int, document: Document) -> None:
        id, enabled = _label(position, document)
        if not enabled:
            self.switched_off.add(id)
        if id in self.running or id in self.refused:
            self.refuse(id, "duplicate_reflex", f"id: {shown(id)} is used more than once; give each reflex its own")
        elif isinstance(document, Rejected):
            self.refuse(id, document.code, document.message)
        elif not isinstance(document, Reflex | Mapping):
            self.refuse(id, "invalid_reflex", f"a reflex must be a map; found {shown(document)}")
        else:
            try:
                self.running[id] = self.compile(document)
            except TideError as error:
                self.refuse(id, error.code, error.message)

    def last_accepted(self, id: str) -> _Entry | None:
        if id not in self.accepted:
            try:
                self.accepted[id] = self.compile(self.previous[id]) if id in self.previous else None
            except TideError:  # this host or release cannot run it
                self.accepted[id] = None
        return self.accepted[id]

    def refuse(self, id: str, code: Code, message: str, keep: bool = True) -> None:
        if id not in self.refused or code == "duplicate_reflex":
            self.refused[id] = Refusal(id, code, message)
        if keep and (entry := self.last_accepted(id)):
            self.running[id] = entry
        else:
            self.running.pop(id, None)

    def settle(self) -> Graph:
        """A refusal brings back an older definition or leaves a gap, so go on until nothing more is refused."""
        while True:
            self.refuse_orphans()
            graph = Graph(entry.compiled for entry in self.running.values())
            unguarded = graph.among(id for ids in graph.tangles for id in ids if not self.running[id].compiled.guarded)
            for tangle in unguarded.tangles:
                self.refuse_loop(unguarded.among(tangle), tangle)
            if not unguarded.tangles or not self.isolate:
                return graph

    def refuse_loop(self, graph: Graph, tangle: list[str]) -> None:
        closers = [id for id in tangle if self.rewired(id)]
        for n, id in enumerate(closers or tangle):
            loop = f"the loop {spell(graph.cycle_through(id))}" if n < MAX_CYCLES else f"a loop with {tangle[0]}"
            message = f"trigger: it closes {loop}, which nothing can end; add `when` or `select` to a reflex on it"
            # With no change to blame, an effect now declares more than it did, and the old definitions loop too.
            self.refuse(id, "unguarded_cycle", message, keep=bool(closers))

    def rewired(self, id: str) -> bool:
        old = self.last_accepted(id)
        return old is None or _wiring(old.compiled) != _wiring(self.running[id].compiled)

    def refuse_orphans(self) -> None:
        """Refuse new listeners to the runs of a reflex that is not loaded, and then their own new listeners."""
        listeners: defaultdict[str, list[str]] = defaultdict(list)
        for id, entry in self.running.items():
            if target := _watched(entry):
                listeners[target].append(id)
        queue = list(listeners)
        for target in queue:
            for id in listeners.pop(target, ()) if target not in self.running else listeners.get(target, ()):
                if id not in self.running or not (gap := self.gap(id)):
                    continue
                old = self.last_accepted(id)
                if old is None or _watched(old) != _watched(self.running[id]):
                    self.refuse(id, "unknown_reflex", f"trigger.fact.run: {gap}")
                    queue.append(id)

    def gap(self, id: str) -> str | None:
        """Why the runs that this reflex watches cannot come."""
        target = _watched(self.running[id])
        if target is None:
            return None
        if target in self.running:
            if self.running[target].compiled.reflex.identity == self.running[id].compiled.reflex.identity:
                return None
        elif target in self.refused:
            return f"the reflex {shown(target)} was refused; mend it first" if self.isolate else None
        return f"there is no reflex {shown(target)}; add it, or correct the name"

    def warnings(self) -> list[LoadWarning]:
        return [LoadWarning(id, f"trigger.fact.run: {gap}") for id in self.running if (gap := self.gap(id))]


def _label(position: int, document: object) -> tuple[str, bool]:
    """The id, and whether it asks to be enabled, even of a document that is not valid."""
    if isinstance(document, Reflex | Rejected):
        return document.id, document.enabled
    fields = document if isinstance(document, Mapping) else {}
    id = fields.get("id")
    return id if isinstance(id, str) and id else f"reflexes[{position}]", fields.get("enabled") is not False


def _watched(entry: _Entry) -> str | None:
    fact = entry.compiled.reflex.trigger.fact
    return fact.run if fact else None


def _wiring(compiled: Compiled) -> object:
    return compiled.reflex.identity, compiled.watches, compiled.causes, compiled.guarded


def _disabled(compiled: Compiled) -> Compiled:
    if not compiled.reflex.enabled:
        return compiled
    return replace(compiled, reflex=compiled.reflex.model_copy(update={"enabled": False}))
