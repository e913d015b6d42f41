"""Comparing two sets: each object, and then what follows for the others."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise

from tide_core.graph import Graph
from tide_core.model.base import format_instant
from tide_operator.resources.base import read_manifest
from tide_operator.resources.intake import IntakeSpec
from tide_operator.resources.reflex import ReflexSpec
from tide_operator.review.catalog import Catalog
from tide_operator.review.diagram import Arrow, Box, Diagram, Look, Names, label_of
from tide_operator.review.diff import reflexes, words
from tide_operator.review.diff.change import Change, Diff, Rank, Sentence, code, listing
from tide_operator.review.diff.fields import changed_fields
from tide_operator.review.diff.reflexes import Side
from tide_operator.review.findings import Finding
from tide_operator.review.lint import warnings
from tide_operator.review.manifests import title

MAX_BOXES, MAX_ARROWS = 30, 60
_TRACED = 200  # changes for which all that is downstream is listed


def compare(old: Catalog, new: Catalog, now: datetime) -> Diff:
    """`new` must have been loaded after `old`."""
    comparison = _Comparison(old, new, now)
    changes = [*comparison.reflex_changes(), *comparison.intake_changes()]
    changes.sort(key=lambda change: (change.rank, change.id))
    touched = [change for change in changes if change.kind == "Reflex" and change.what != "refused"]
    overall = [*comparison.loops(), *comparison.doubts(), *comparison.reach(touched)]
    unchanged = len(new.manifests.keys() - {change.id for change in changes if change.kind == "Reflex"})
    return Diff(format_instant(now), changes, overall, unchanged, comparison.diagram(touched))


def _side(found: Catalog, id: str) -> Side:
    manifest = found.manifests[id]
    return Side(read_manifest(manifest.body, ReflexSpec, manifest.namespace)[1], found.admitted.reflexes[id].reflex)


def _errors(found: Catalog) -> defaultdict[str, list[Finding]]:
    errors = defaultdict(list)
    for finding in found.errors:
        errors[finding.object].append(finding)
    return errors


class _Comparison:
    def __init__(self, old: Catalog, new: Catalog, now: datetime) -> None:
        self.old, self.new, self.now = old, new, now
        self.name = Names(old, new)
        self.old_errors, self.new_errors = _errors(old), _errors(new)

    def reflex_changes(self) -> Iterator[Change]:
        before, after = self.old.admitted.reflexes, self.new.admitted.reflexes
        refused = {refusal.id for refusal in self.new.admitted.report.refused}
        heirs = {self.likeness(self.new, id): id for id in after if id not in before}
        for id in sorted({*before, *self.new.manifests}):
            running = after.get(id) or before.get(id)
            change = Change(id, self.name(id), "changed", intent=running.reflex.intent if running else "")
            if id in refused:
                self.refused(change, id in after)
                if id in after:
                    reflexes.suspension(change, before[id].reflex, after[id].reflex, self.now)
            elif id not in before:
                change.what = "added"
                reflexes.added(change, _side(self.new, id), self.now)
            elif id not in after:
                change.what = "removed"
                heir = heirs.get(self.likeness(self.old, id))
                reflexes.removed(change, _side(self.old, id), self.now, heir and self.name(heir))
            elif self.old.admitted.definitions[id] != self.new.admitted.definitions[id]:
                reflexes.edited(change, _side(self.old, id), _side(self.new, id), self.now)
            if change.sentences:
                yield change

    @staticmethod
    def likeness(found: Catalog, id: str) -> str:
        return found.admitted.reflexes[id].reflex.model_dump_json(exclude={"id", "intent"})

    def refused(self, change: Change, stays: bool) -> None:
        about = title(change.kind, change.id)
        errors = self.new_errors[about]
        if {error.message for error in errors} == {error.message for error in self.old_errors[about]}:
            return
        change.what = "refused"
        fate = "the old version keeps running" if stays else "it will not run"
        change.say(Rank.REFUSED, f"is refused, so {fate}: {code(errors[0].message, 300)}")
        change.notes += [
            f"{code(f'{error.file}:{error.line}', 200)}: {code(error.message, 300)}" for error in errors[:5]
        ]

    def intake_changes(self) -> Iterator[Change]:
        written = {manifest.id for manifest in self.new.objects if manifest.kind == "Intake"}
        for id in sorted(written | self.old.intakes.keys()):
            before, after = self.old.intakes.get(id), self.new.intakes.get(id)
            change = Change(id, self.name(id), "changed" if before else "added", "Intake")
            if id in written and (after is None or self.new_errors[f"Intake {id}"]):
                self.refused(change, stays=False)
            elif after is None:
                change.what = "removed"
                change.say(Rank.LOSS, "is removed, so its facts no longer come in")
            elif before != after:
                _intake(change, before, after)
            if change.sentences:
                yield change

    def loops(self) -> Iterator[Sentence]:
        old, new = self.old.admitted.graph, self.new.admitted.graph
        for cycle in new.cycles:
            if not _has_loop(old, cycle):
                guards = [code(self.name(id)) for id in cycle if self.new.admitted.reflexes[id].guarded]
                ending = f"Only the condition or selection of {listing(guards)} can end it."
                yield Sentence(Rank.LOOP, f"This closes a loop: {code(self.name.loop(cycle), 400)}. {ending}")
        for cycle in old.cycles:
            if not _has_loop(new, cycle):
                yield Sentence(Rank.REST, f"This breaks the loop {code(self.name.loop(cycle), 400)}.")

    def doubts(self) -> Iterator[Sentence]:
        """The warnings of lint that are new: a listener that lost its source, say."""
        known = {(found.object, found.rule, found.message) for found in warnings(self.old, self.now)}
        for found in sorted(warnings(self.new, self.now)):
            if found.rule not in ("cycle", "blind") and (found.object, found.rule, found.message) not in known:
                name = code(self.name(found.object.partition(" ")[2]), 320)
                if found.rule in ("never-produced", "unknown-reflex"):
                    yield Sentence(Rank.LOSS, f"{name} may never run: {code(found.message.partition(': ')[2], 300)}.")
                else:
                    yield Sentence(Rank.DOUBT, f"{name} has a new warning: {code(found.message, 300)}.")

    def reach(self, changes: list[Change]) -> Iterator[Sentence]:
        graphs = self.new.admitted.graph, self.old.admitted.graph
        for change in changes[:_TRACED]:
            reached = (id for graph in graphs for id in graph.downstream([change.id]) if id != change.id)
            change.downstream = [self.name(id) for id in dict.fromkeys(reached)]
        ids = {change.id: None for change in changes}
        reached = (id for graph in graphs for id in graph.downstream(ids) if id not in ids)
        if others := [code(self.name(id), 320) for id in dict.fromkeys(reached)]:
            yield Sentence(Rank.REST, f"Downstream, and not edited: {listing(others, 6)}.")

    def diagram(self, changes: list[Change]) -> Diagram:
        """The changed Reflexes that have neighbours, with as many of those as can be taken in."""
        old, new = self.old.admitted, self.new.admitted
        looks: dict[str, Look] = {change.id: change.what for change in changes if change.what != "refused"}
        ids = list(looks)[: MAX_BOXES // 2]
        near = [id for graph in (new.graph, old.graph) for id in (*graph.downstream(ids), *graph.upstream(ids))]
        ids = list(dict.fromkeys([*ids, *near]))[:MAX_BOXES]
        before, after = (side.graph.among(id for id in ids if id in side.reflexes).edges for side in (old, new))
        kept = set(before) & set(after)
        arrows = [
            Arrow(
                edge.source,
                edge.target,
                label_of(edge),
                "" if edge in kept else "added" if edge in after else "removed",
            )
            for edge in islice(sorted({*before, *after}, key=lambda edge: (edge in kept, edge)), MAX_ARROWS)
        ]
        joined = {id for arrow in arrows for id in arrow[:2]}
        boxes = {id: Box(self.name(id), looks.get(id, ""), looks.get(id, "")) for id in ids if id in joined}
        return Diagram(boxes, sorted(arrows))


def _has_loop(graph: Graph, cycle: list[str]) -> bool:
    return all(graph.wakes(source, target) for source, target in pairwise([*cycle, cycle[0]]))


def _intake(change: Change, before: IntakeSpec | None, after: IntakeSpec) -> None:
    def secrets(spec: IntakeSpec | None) -> set[str]:
        return {f"{ref.name}/{ref.key}" for ref in spec.secret_refs()} if spec else set()

    def is_open(spec: IntakeSpec | None) -> bool:
        return bool(spec and spec.webhook and spec.webhook.verify.scheme == "none")

    def document(spec: IntakeSpec) -> object:
        document = spec.model_dump(mode="json")
        if spec.webhook:
            document["webhook"]["signal"] = spec.signal_of(change.id.partition("/")[2])
        return document

    if before is None:
        signal = after.signal_of(change.id.partition("/")[2])
        source = f"a webhook that makes the signal {code(signal)}" if signal else "it takes in a database's outbox"
        change.say(Rank.ADDED, f"is new: {source}")
    elif fields := list(changed_fields(document(before), document(after))):
        change.fields = fields
        change.say(Rank.WORK, listing([words.field_words(field) for field in fields], 3))
    if is_open(after) and not is_open(before):
        change.say(Rank.DOUBT, "checks no signature: anyone who can reach it can send facts")
    reflexes.secrets(change, secrets(before), secrets(after))
