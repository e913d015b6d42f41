"""Errors are what the cluster would refuse. Warnings are what it would accept, though probably not as meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from tide_core.graph import spell
from tide_core.model.base import FieldPath, format_duration, shown
from tide_core.model.cron import parse_cron
from tide_core.model.problems import did_you_mean
from tide_core.model.reflex import ENGINE_SIGNALS, Reflex
from tide_core.schedule import is_scheduled, next_occurrence, occurrences_between
from tide_operator.review import expressions
from tide_operator.review.catalog import Catalog, catalog
from tide_operator.review.documents import Document
from tide_operator.review.expressions import Doubt, texts
from tide_operator.review.findings import Finding
from tide_operator.review.manifests import Manifest, Reading, title
from tide_operator.review.offsets import shifts

TIDE_SIGNALS = ("tide.failed", "tide.parked", "tide.stale")

_NEAR = 200  # names that are searched for a near one


def lint(found: Catalog, now: datetime) -> list[Finding]:
    return sorted({*found.errors, *warnings(found, now)})


def lint_objects(objects: Iterable[dict[str, Any]], now: datetime | None = None) -> list[Finding]:
    """For manifests that are not in a file."""
    manifests = [
        Manifest(Document(body), "<manifest>", body.get("metadata", {}).get("namespace") or "default")
        for body in objects
    ]
    return lint(catalog(Reading(manifests)), now or datetime.now(UTC))


def warnings(found: Catalog, now: datetime) -> Iterator[Finding]:
    for manifest in found.objects:
        yield from _as_typed(manifest)
    sources = _Sources(found)
    refused = {refusal.id for refusal in found.admitted.report.refused}
    for id, compiled in found.admitted.reflexes.items():
        if id in refused:
            continue
        reflex = compiled.reflex
        doubts = [*_schedule(reflex, now), *_policy(reflex, now), *sources.unheard(reflex), *expressions.doubts(reflex)]
        if compiled.blind and reflex.trigger.fact:
            advice = "so a loop through it would go unseen; set `writes` and `emits`, to [] if there are none"
            doubts.append(("blind", ("effect",), f"it does not say what it writes or emits, {advice}"))
        for rule, path, message in doubts:
            field = FieldPath(("spec", *path))
            yield found.manifests[id].finding("warning", rule, field, f"{field}: {message}")
    for warning in found.admitted.report.warnings:
        if warning.id not in refused:
            yield from found.engine_findings(warning.id, "warning", "unknown-reflex", warning.message)
    for cycle in found.admitted.report.cycles:
        if cycle[0] not in refused:
            message = f"trigger: it is on the loop {spell(cycle)}; make sure that a `when` or a `select` ends it"
            yield from found.engine_findings(cycle[0], "warning", "cycle", message)


def _as_typed(manifest: Manifest) -> Iterator[Finding]:
    for note in manifest.document.notes:
        last = str(note.path[-1]) if note.path else ""
        # A flag, a file mode and a day of the month mean what YAML makes of them.
        meant = note.path in (("spec", "suspend"), ("spec", "true"), ("spec", "trigger", "clock", "day"))
        if note.rule == "unquoted" and (meant or note.path[:1] != ("spec",) or last in ("mode", "defaultMode")):
            continue
        yield manifest.finding("warning", note.rule, note.path, f"{FieldPath(note.path)}: {note.message}")


def _schedule(reflex: Reflex, now: datetime) -> Iterator[Doubt]:
    trigger = reflex.trigger
    field = ("trigger", "cron", "schedule") if trigger.cron else ("trigger", "clock", "at")
    if trigger.cron:
        fields = parse_cron(trigger.cron.schedule)
        if not isinstance(fields, timedelta) and not fields.day_and:
            _, _, day, _, weekday = trigger.cron.schedule.split()
            problem = f"the day fields are joined with OR, so it fires on day {day} and also on every weekday {weekday}"
            yield "both-day-fields", field, f"{problem}; set one to *, or write TUE#2 for a month's second Tuesday"
    if trigger.clock and not trigger.clock.every and not next_occurrence(trigger, now):
        yield "past", field, f"{trigger.clock.at} is in the past, so it will not fire; correct it, or remove the Reflex"
    if touched := shifts(trigger, now)[:2]:
        outcomes = (
            f"{shift} (it runs at {f'{shift.local + shift.change:%H:%M}' if shift.is_gap else 'the first'})"
            for shift in touched
        )
        yield "offset-change", field, f"{', and '.join(outcomes)}; to avoid that, choose another hour, or UTC"


def _policy(reflex: Reflex, now: datetime) -> Iterator[Doubt]:
    policy = reflex.policy
    if policy.concurrency_key and policy.concurrency is None and policy.order != "serial":
        yield "no-effect", ("policy", "concurrencyKey"), "it does nothing without `concurrency` or `order: serial`"
    if not is_scheduled(reflex.trigger):
        for key, is_set in (
            ("catchUp", policy.catch_up != "run"),
            ("lateAfter", policy.late_after is not None),
            ("jitter", bool(policy.jitter)),
        ):
            if is_set:
                yield "no-effect", ("policy", key), "it applies to schedules only; remove it"
        if reflex.trigger.fact and policy.overlap in ("queue", "replace"):
            advice = "for one at a time, use `order: serial`"
            yield "no-effect", ("policy", "overlap"), f"every fact opens a run, whatever this says; {advice}"
    elif policy.stale_after:
        coming = occurrences_between(reflex.trigger, now, now + timedelta(days=1500), limit=13)
        gap = max((b.at - a.at for a, b in pairwise(coming)), default=timedelta(0))
        if gap > policy.stale_after:
            problem = f"runs are up to {format_duration(gap)} apart, so it would go stale between two of them"
            yield "stale-after", ("policy", "staleAfter"), f"{problem}; make it longer than that"


class _Sources:
    """The signals and writes that the set produces, in each namespace."""

    def __init__(self, found: Catalog) -> None:
        self.names: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
        self.outboxes: set[str] = set()
        for compiled in found.admitted.reflexes.values():
            for topic in compiled.causes:
                self.names[compiled.reflex.identity, topic.kind].add(topic.name)
        faulty = {error.object for error in found.errors}
        for manifest in found.objects:  # one mistake should not also raise a warning at each of its listeners
            spec = manifest.body.get("spec")
            if title(manifest.kind, manifest.id) in faulty and isinstance(spec, dict):
                named = [manifest.name, spec] if manifest.kind == "Intake" else spec.get("effect")
                for kind in ("signal", "write"):
                    self.names[manifest.namespace, kind].update(text for _, text in texts(named, ()))
        for id, intake in found.intakes.items():
            namespace, _, name = id.partition("/")
            if signal := intake.signal_of(name):
                self.names[namespace, "signal"].add(signal)
            else:
                self.outboxes.add(namespace)

    def unheard(self, reflex: Reflex) -> Iterator[Doubt]:
        fact = reflex.trigger.fact
        if fact is None:
            return
        kind, key, watched = ("write", "entity", (fact.entity,)) if fact.entity else ("signal", "signal", fact.signals)
        produced = self.names[reflex.identity, kind]
        for name in watched:
            if kind == "signal" and name.startswith(ENGINE_SIGNALS):
                if name not in TIDE_SIGNALS:
                    message = f"Tide raises no {shown(name)}; it raises {', '.join(TIDE_SIGNALS)}"
                    yield "never-produced", ("trigger", "fact", key), message
            elif name not in produced and reflex.identity not in self.outboxes:  # an outbox can bring anything
                near = did_you_mean(name, produced) if len(produced) <= _NEAR else ""
                what = "writes to" if fact.entity else "produces the signal"
                advice = (
                    near or f"; add an Intake, or list it in `{'writes' if fact.entity else 'emits'}` of its source"
                )
                yield "never-produced", ("trigger", "fact", key), f"nothing in this set {what} {shown(name)}{advice}"
