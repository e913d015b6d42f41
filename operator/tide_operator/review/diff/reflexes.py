"""What changes for one Reflex."""

from datetime import datetime
from typing import Any, NamedTuple

from tide_core.model.base import format_duration
from tide_core.model.reflex import Reflex
from tide_core.schedule import is_scheduled
from tide_operator.resources.reflex import ReflexSpec
from tide_operator.review.diff import words
from tide_operator.review.diff.change import Change, FieldChange, Rank, code, listing
from tide_operator.review.diff.fields import changed_fields
from tide_operator.review.diff.timing import Runs, compare_schedules
from tide_operator.review.findings import count

_SAID = 2  # changed fields that a sentence spells out


class Side(NamedTuple):
    spec: ReflexSpec
    reflex: Reflex

    def document(self) -> dict[str, Any]:
        """All but the trigger, with every default filled in."""
        document = self.spec.model_dump(mode="json", include={"params", "when", "select", "effect"}, exclude_none=True)
        policy, late = self.reflex.policy, self.reflex.policy.late_limit
        limit = None if late is None else format_duration(late)
        return document | {"policy": policy.model_dump(mode="json") | {"lateAfter": limit}}


def added(change: Change, new: Side, now: datetime) -> None:
    change.runs_after = Runs.of(new.reflex, now).shown
    change.say(Rank.ADDED, f"is new{'' if new.reflex.enabled else ', and suspended'}: {words.doing(new.spec)}")
    secrets(change, set(), words.secrets_of(new.spec))
    written = new.spec.model_dump(mode="json", exclude_defaults=True, exclude={"intent", "trigger"})
    change.fields = _leaves(written)


def _leaves(document: dict[str, Any], path: str = "") -> list[FieldChange]:
    return [
        leaf
        for key, item in document.items()
        for leaf in (
            _leaves(item, f"{path}{key}.") if isinstance(item, dict) and item else [FieldChange(path + key, None, item)]
        )
    ]


def removed(change: Change, old: Side, now: datetime, heir: str | None) -> None:
    change.runs_before = Runs.of(old.reflex, now).shown
    if heir:
        change.say(Rank.LOSS, f"is renamed to {code(heir)}: its open work is cancelled, and its history stays behind")
    else:
        change.say(Rank.LOSS, f"is removed, and its open work is cancelled. Today, {words.doing(old.spec)}")


def edited(change: Change, old: Side, new: Side, now: datetime) -> None:
    suspension(change, old.reflex, new.reflex, now)
    _trigger(change, old, new, now)
    change.fields += changed_fields(old.document(), new.document())
    _work(change, old.spec, new.spec)
    secrets(change, words.secrets_of(old.spec), words.secrets_of(new.spec))
    if policy := [words.policy_words(field) for field in change.fields if field.path.startswith("policy.")]:
        change.say(Rank.POLICY, listing(policy, 3))
    if change.sentences and (old.reflex.trigger, old.reflex.enabled) != (new.reflex.trigger, new.reflex.enabled):
        before = Runs.of(old.reflex, now)
        change.runs_before, change.runs_after = before.shown, Runs.of(new.reflex, now, before.last).shown


def suspension(change: Change, old: Reflex, new: Reflex, now: datetime) -> None:
    if old.enabled and not new.enabled:
        first = "".join(f", from that of {when} on," for when in Runs.of(old, now).shown[:1])
        lost = (
            f"its runs{first} are not made up later" if is_scheduled(old.trigger) else "what comes meanwhile is skipped"
        )
        change.say(Rank.LOSS, f"is suspended: {lost}")
    elif new.enabled and not old.enabled:
        first = "".join(f"; the next run is on {when}" for when in Runs.of(new, now).shown[:1])
        change.say(Rank.SCHEDULE, f"is resumed{first}")


def _trigger(change: Change, old: Side, new: Side, now: datetime) -> None:
    before, after = old.spec.trigger, new.spec.trigger
    if is_scheduled(before) and is_scheduled(after):
        compare_schedules(change, old.reflex, new.reflex, now)
    elif before != after:
        rank = Rank.LOSS if is_scheduled(before) or after.manual else Rank.SCHEDULE
        change.say(rank, f"runs {words.trigger_words(after)} instead of {words.trigger_words(before)}")


def _work(change: Change, old: ReflexSpec, new: ReflexSpec) -> None:
    fields = [field for field in change.fields if not field.path.startswith("policy.")]
    if any(field.path == "when" for field in fields):
        was = f" (before: {code(old.when.strip())})" if old.when else ""
        rule = f"now runs only if {code(new.when.strip())}" if new.when else "now runs for every fact"
        change.say(Rank.WORK, rule + was)
    told = ["when"]
    if old.effect.key != new.effect.key:
        change.say(Rank.WORK, f"now {words.effect_words(new.effect)} (before: {words.effect_words(old.effect)})")
        told += f"effect.{old.effect.key}", f"effect.{new.effect.key}"
    if (before := words.selection_words(old.select)) != (after := words.selection_words(new.select)):
        change.say(Rank.WORK, f"does its work {after} instead of {before}")
        told += "select", "select.mode", *(f"select.{side.key}" for side in (old.select, new.select) if side)
    if old.effect.http and new.effect.http and words.host_of(old.effect.http) != words.host_of(new.effect.http):
        change.say(
            Rank.DOUBT,
            f"calls another host: it {words.effect_words(new.effect)} (before: {words.effect_words(old.effect)})",
        )
        told += "effect.http.url", "effect.http.method"
    if len(old.effect.then) != len(new.effect.then):
        steps = [("now", step) for step in new.effect.then if step not in old.effect.then]
        steps += [("no longer", step) for step in old.effect.then if step not in new.effect.then]
        if steps:
            change.say(Rank.WORK, listing([f"{word} {words.then_words(step)}" for word, step in steps], 3))
            told += [field.path for field in fields if field.path.startswith("effect.then")]
    rest = [field for field in fields if field.path not in told]
    if rest:
        more = [f"changes {count(len(rest) - _SAID, 'more field')}"] if len(rest) > _SAID else []
        change.say(Rank.WORK, listing([*map(words.field_words, rest[:_SAID]), *more]))


def secrets(change: Change, before: set[str], after: set[str]) -> None:
    if gained := sorted(after - before):
        change.say(Rank.DOUBT, f"now reads the Secret {listing([code(name) for name in gained])}")
    if lost := sorted(before - after):
        change.notes.append(f"It no longer reads the Secret {listing([code(name) for name in lost])}.")
