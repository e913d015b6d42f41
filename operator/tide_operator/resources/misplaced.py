"""Advice for a key that is right somewhere else in a Reflex: the nearest spelling would mislead."""

from tide_core.model.base import FieldPath
from tide_core.model.policy import Policy
from tide_core.model.trigger import Trigger

_PLACES = {
    "spec": ("params", "when", "select", "effect", "policy", "suspend"),
    "spec.trigger": tuple(Trigger.model_fields),
    "spec.trigger.fact": ("signal", "entity", "run"),
    "spec.select": ("mode", "unitKey"),
    "spec.effect": ("then", "writes", "emits"),
    "spec.policy": tuple(field.alias or name for name, field in Policy.model_fields.items()),
}
_OF_A_CRONJOB = {
    "schedule": "spec.trigger.cron.schedule",
    "concurrencyPolicy": "spec.policy.overlap",
    "startingDeadlineSeconds": "spec.policy.lateAfter",
    "backoffLimit": "spec.policy.retry.max",
    "jobTemplate": "spec.effect.job",
}
_MEANT = {key: f"{place}.{key}" for place, keys in _PLACES.items() for key in keys} | _OF_A_CRONJOB


def advised(path: FieldPath, message: str) -> str:
    if path == ("spec", "trigger") and message.endswith("found none"):
        return f"{message} (kubectl drops an empty `manual:`, so write `manual: {{}}`)"
    meant = _MEANT.get(str(path[-1]), "") if len(path) > 1 and message.startswith("unknown key") else ""
    # `signal` in an effect is no stray trigger, and the keys below a Job's `spec` are those of Kubernetes.
    in_effect = path[:2] == ("spec", "effect") and meant.startswith("spec.trigger")
    return f"unknown key; did you mean `{meant}`?" if meant and not in_effect and "spec" not in path[1:] else message
