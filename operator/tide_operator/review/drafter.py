"""The drafting agent, set up for Reflex manifests. Needs the `agent` extra."""

from inspect import getdoc
from typing import Any

from pydantic import create_model
from pydantic_ai.models import Model as LanguageModel

from tide_core.agent import Drafter, Offered
from tide_core.drafts import Offer
from tide_core.errors import TideError
from tide_core.model.base import Model
from tide_core.model.reflex import Reflex
from tide_operator.effects import EffectSpec
from tide_operator.resources.base import API_VERSION
from tide_operator.review.findings import Finding
from tide_operator.review.lint import lint_objects
from tide_operator.selections import SelectSpec

_INSTRUCTIONS = """\
The draft becomes a Kubernetes object named `id`. A correction may name a field of that object:
`spec.effect.<name>` is your `effect.input`, and `spec.select` is your `select.query`.
Credentials go in a Secret that the user names, never into the draft. Use `handler` only if the user names one."""


def drafter(model: LanguageModel) -> Drafter:
    sources: dict[str, Any] = {
        key: (kind | None, SelectSpec.model_fields[key]) for key, kind in SelectSpec.kinds().items()
    }
    return Drafter(
        model,
        effects={key: Offered(getdoc(kind) or key, kind) for key, kind in EffectSpec.kinds().items()},
        offer=Offer(fields=("params", "select", "when")),
        query=Offered("Exactly one source of rows.", create_model("Query", __base__=Model, **sources)),
        instructions=_INSTRUCTIONS,
        check=_passes_lint,
    )


def manifest_of(reflex: Reflex, namespace: str | None = None) -> dict[str, Any]:
    """For an anchored draft, whose effect is named by its key in the spec."""
    spec = reflex.model_dump(mode="json", exclude_defaults=True)
    effect = spec["effect"]
    spec["effect"] = {effect.pop("name"): effect.pop("input", {}), **effect}
    if reflex.select:
        if not isinstance(reflex.select.query, dict):
            raise TideError("invalid_reflex", "select.query: must be a map with one source")
        spec["select"] = spec["select"].pop("query") | spec["select"]
    return _manifest(spec.pop("id"), namespace, spec)


def findings_of(reflex: Reflex) -> list[Finding]:
    """What lint says of a draft by itself. A Reflex whose runs it watches is taken to exist."""
    manifests = [manifest_of(reflex)]
    if reflex.trigger.fact and (watched := reflex.trigger.fact.run) and watched != reflex.id:
        spec = {"intent": "Assumed.", "trigger": {"manual": {}}, "effect": {"log": {"message": ""}}}
        manifests.append(_manifest(watched, None, spec))
    return lint_objects(manifests)


def _manifest(name: str, namespace: str | None, spec: dict[str, Any]) -> dict[str, Any]:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": API_VERSION, "kind": "Reflex", "metadata": metadata, "spec": spec}


def _passes_lint(reflex: Reflex) -> None:
    if errors := [finding.message for finding in findings_of(reflex) if finding.severity == "error"]:
        raise TideError("invalid_reflex", "; ".join(errors[:10]))
