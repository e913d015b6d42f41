"""The Reflex resource, and how it becomes a reflex of the engine."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from tide_core.model.base import FieldError, FieldPath, Flag, JsonMap, Model, explain, shown
from tide_core.model.policy import Policy
from tide_core.model.reflex import Filled, Reflex
from tide_core.model.trigger import Trigger
from tide_operator.effects import EffectSpec
from tide_operator.effects.handler import PREFIX
from tide_operator.resources.base import REFLEX, Column, Definition, Invalid, ObjectName, read_manifest
from tide_operator.resources.misplaced import advised
from tide_operator.resources.nulls import with_nulls
from tide_operator.resources.status import ReflexStatus
from tide_operator.selections import SelectSpec

_NAME: TypeAdapter[str] = TypeAdapter(ObjectName)


class ReflexSpec(Model):
    """An automation: one trigger, an optional selection of rows, one effect."""

    intent: Filled
    """One sentence that says what it does."""
    trigger: Trigger
    """What wakes it. Set exactly one key."""
    params: JsonMap = Field(default_factory=dict)
    """Constants, which templates see as `params`."""
    when: Filled | None = None
    """A CEL condition on the fact. For fact triggers only."""
    select: SelectSpec | None = None
    """The rows that a run works on, from exactly one source. Without it, a run has one task."""
    effect: EffectSpec
    """The work that each task does: exactly one kind, and what follows from it."""
    policy: Policy = Policy()
    """How runs are retried, ordered, limited and watched."""
    suspend: Flag = False
    """Finish open work and start no more, unless fired by hand. The time spent suspended is not made up."""

    @model_validator(mode="after")
    def _watches_a_neighbour(self) -> Self:
        if self.trigger.fact and (name := self.trigger.fact.run):
            try:
                _NAME.validate_python(name)
            except ValidationError:
                message = f"{shown(name)} is not a Reflex's name; name one of this namespace, with no prefix"
                raise FieldError("trigger.fact.run", message) from None
        return self


def translate(manifest: Mapping[str, Any], namespace: str = "default") -> Reflex:
    """The engine's reflex for a manifest; `namespace` stands in if it names none. Raises `Invalid`.

    Templates are compiled when the reflex is loaded; `spec_message` names the field in what that refuses.
    """
    try:
        metadata, spec = read_manifest(with_nulls(manifest), ReflexSpec, namespace)
    except Invalid as invalid:
        raise Invalid([(path, advised(path, message)) for path, message in invalid.problems]) from None
    trigger = spec.trigger
    if trigger.fact and trigger.fact.run:
        watched = trigger.fact.model_copy(update={"run": f"{metadata.namespace}/{trigger.fact.run}"})
        trigger = trigger.model_copy(update={"fact": watched})
    written = spec.policy.model_dump(exclude_unset=True, exclude_none=True)
    try:
        return Reflex.model_validate(
            {
                "id": f"{metadata.namespace}/{metadata.name}",
                "identity": metadata.namespace,
                "intent": spec.intent,
                "trigger": trigger,
                "params": spec.params,
                "when": spec.when,
                "select": spec.select and spec.select.selection(),
                "effect": spec.effect.call(),
                "policy": {**spec.effect.policy_defaults, **written} if spec.effect.policy_defaults else spec.policy,
                "enabled": not spec.suspend,
            }
        )
    except ValidationError as error:
        raise Invalid([(spec_path(path, spec.effect.key), message) for path, message in explain(error)]) from None


def spec_path(path: Iterable[str | int], effect: str) -> FieldPath:
    """Where a field of the engine's reflex is in the manifest, given the effect's key or its name in the engine."""
    effect = effect.partition(":")[0]
    match list(path):
        case ["effect", "name"]:
            keys: list[str | int] = ["effect", effect, *["name"] * (effect == "handler")]
        case ["effect", "input", *rest]:
            keys = ["effect", effect, *["input"] * (effect == "handler"), *rest]
        case ["select", "query", *rest]:
            keys = ["select", *rest]
        case keys:
            pass
    return FieldPath(["spec", *keys])


_ENGINE_FIELD = re.compile(r"(?:^|(?<=; ))(?:effect|select|trigger|policy|params|when)(?:[.\[][^\s:]*)?(?=: )")


def spec_message(message: str, reflex: Reflex) -> str:
    """What the engine says of a reflex, in the manifest's terms: `spec.` fields, and names without the namespace."""
    if message.startswith("trigger"):
        message = message.replace(f"{reflex.identity}/", "")
    elif message.startswith("effect.name: ") and reflex.effect.name.startswith(PREFIX):
        offered = re.findall(rf"{PREFIX}([^\s,']+)", message.partition("; ")[2])
        advice = f"did you mean {' or '.join(map(repr, offered))}?" if offered else "install it, or correct the name"
        message = f"effect.name: this namespace has no handler {shown(reflex.effect.name[len(PREFIX) :])}; {advice}"
    return _ENGINE_FIELD.sub(lambda field: str(spec_path(_keys(field[0]), reflex.effect.name)), message)


def _keys(path: str) -> list[str | int]:
    return [int(index) if index else key for index, key in re.findall(r"\[(\d+)\]|([^.\[]+)", path)]


DEFINITION = Definition(
    REFLEX,
    "A Reflex is an automation: one trigger, an optional selection of rows, one effect.",
    ReflexSpec,
    ReflexStatus,
    columns=(
        Column("Trigger", ".status.trigger"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Suspended", ".status.suspended", "boolean"),
        Column("Last Run", ".status.lastRun.startTime", "date"),
        Column("Result", ".status.lastRun.result"),
        Column("Next Run", ".status.nextRunTime"),
        Column("Warning", ".status.attention"),
        Column("Age", ".metadata.creationTimestamp", "date"),
        Column("Version", ".status.version", wide=True),
        Column("Intent", ".spec.intent", wide=True),
    ),
    short_names=("rx",),
)
