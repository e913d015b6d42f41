"""The parts of a Reflex in words."""

import re
from collections.abc import Callable
from typing import Any

from tide_core.model.reflex import Then
from tide_core.model.trigger import Trigger
from tide_core.schedule import describe
from tide_operator.effects import EffectSpec
from tide_operator.outbound.request import HttpCall
from tide_operator.resources.reflex import ReflexSpec
from tide_operator.review.diff.change import FieldChange, code, listing, value
from tide_operator.review.findings import count
from tide_operator.selections import SelectSpec

_OVERLAP = {"skip": "skips the new run", "allow": "runs both", "queue": "queues the new run", "replace": "cancels it"}
_CATCH_UP = {"run": "every missed run", "latest": "only the latest missed run", "skip": "no run that is too late"}
_POLICY: dict[str, Callable[[Any, Any], str]] = {
    "retry.max": lambda old, new: f"allows {new} {'retry' if new == 1 else 'retries'} instead of {old}",
    "timeout": lambda old, new: f"gives an attempt {_time(new)} instead of {_time(old)}",
    "concurrency": lambda old, new: f"runs {_most(new)} at once instead of {old or 'any number'}",
    "overlap": lambda old, new: f"now {_OVERLAP[new]} when an earlier run is still going (before: {old})",
    "catchUp": lambda old, new: f"makes up {_CATCH_UP[new]} after downtime (before: {old})",
    "order": lambda old, new: (
        "runs its tasks one at a time" if new == "serial" else "no longer runs its tasks in order"
    ),
    "staleAfter": lambda old, new: f"is reported stale after {new} without a run" if new else "is never reported stale",
}


def _time(limit: str) -> str:
    return "unlimited time" if limit == "0s" else limit


def _most(limit: int | None) -> str:
    return "any number of tasks" if limit is None else f"up to {count(limit, 'task')}"


def policy_words(change: FieldChange) -> str:
    words = _POLICY.get(change.path.removeprefix("policy."))
    return words(change.before, change.after) if words else field_words(change)


def field_words(change: FieldChange) -> str:
    path, before, after = code(change.path.replace(".spec.template.spec.", ".")), change.before, change.after
    if change.path.startswith("effect.job.spec.") and change.path.endswith("].image") and before and after:
        return f"runs the image {value(after)} instead of {value(before)}"
    if before is None:
        return f"sets {path} to {value(after)}"
    if after is None:
        return f"drops {path}"
    if len(str(before)) > 100 or len(str(after)) > 100:
        return f"changes {path}"
    return f"changes {path} from {value(before)} to {value(after)}"


def trigger_words(trigger: Trigger) -> str:
    fact = trigger.fact
    if fact is None:
        return "only by hand" if trigger.manual else describe(trigger)
    if fact.entity:
        return f"on {f'each {fact.op}' if fact.op else 'any write'} in {code(fact.entity)}"
    if fact.run:
        outcome = {"Succeeded": "succeeds", "Failed": "fails", None: "settles"}[fact.result]
        return f"when {code(fact.run.rpartition('/')[2])} {outcome}"
    return f"on the signal {listing([code(name) for name in fact.signals]).replace(' and ', ' or ')}"


def effect_words(effect: EffectSpec) -> str:
    if effect.http:
        return f"sends {effect.http.method} {code(effect.http.url) if effect.http.url else 'to a URL from a Secret'}"
    if effect.sql:
        return f"runs {code(' '.join(effect.sql.statement.split()), 60)}"
    if effect.emit:
        return f"emits {code(effect.emit.signal or effect.emit.entity or '')}"
    if effect.handler:
        return f"calls the handler {code(effect.handler.name)}"
    if effect.job:
        containers = effect.job.spec["template"]["spec"]["containers"]
        return f"runs a Job with {listing([code(container['image']) for container in containers])}"
    return "logs a line" if effect.log else f"does {effect.key}"


def then_words(step: Then) -> str:
    emit = step.emit
    fact = f"emits the signal {code(emit.signal)}" if emit.signal else f"emits a write to {code(emit.entity or '')}"
    condition = f", if {code(step.when.strip())}" if step.when else ""
    delay = f", with a delay of {code(emit.after)}" if emit.after else ""
    return f"{fact} when a task succeeds{delay}{condition}"


def host_of(call: HttpCall) -> str | None:
    """With its scheme and port, as it is written."""
    return call.url and "/".join(re.split("[/?#]", call.url)[: 3 if "://" in call.url[:8] else 1]).lower()


def selection_words(select: SelectSpec | None) -> str:
    if select is None:
        return "once a run"
    rows = {"sql": "row of a query", "kubernetes": "Kubernetes object", "http": "item from an API"}.get(
        select.key, "item"
    )
    return f"for each {rows}" if select.mode == "each" else f"once, with every {rows}"


def doing(spec: ReflexSpec) -> str:
    """`every day at 03:00 UTC, it sends POST … for each row of a query`."""
    condition = f", if {code(spec.when.strip())}" if spec.when else ""
    fan_out = f" {selection_words(spec.select)}" if spec.select else ""
    return f"{trigger_words(spec.trigger)}{condition}, it {effect_words(spec.effect)}{fan_out}"


def secrets_of(spec: ReflexSpec) -> set[str]:
    refs = [*spec.effect.secret_refs(), *(spec.select.secret_refs() if spec.select else ())]
    return {f"{ref.name}/{ref.key}" for ref in refs} | set(_mounted(spec.effect.job.spec) if spec.effect.job else ())


def _mounted(part: Any, key: str = "") -> list[str]:
    """The Secrets that a pod's spec gives to its containers."""
    if isinstance(part, list):
        return [name for item in part for name in _mounted(item, key)]
    if not isinstance(part, dict):
        return []
    if key in ("secretKeyRef", "secretRef", "secret"):
        return ["/".join(str(part[name]) for name in ("secretName", "name", "key") if name in part)]
    return [name for inner, item in part.items() for name in _mounted(item, inner)]
