"""JSON Schema for editors, from the models that judge a manifest."""

from typing import Any

from pydantic.json_schema import models_json_schema

from tide_operator.resources import intake, reflex, request
from tide_operator.resources.base import API_VERSION

DIALECT = "http://json-schema.org/draft-07/schema#"  # the newest that every YAML editor knows
_REF = "#/definitions/{model}"


def manifest_schema() -> dict[str, Any]:
    """Checks Tide's kinds, and lets any other object pass, so that it can be set for a whole folder."""
    kinds = (reflex.DEFINITION, intake.DEFINITION, request.DEFINITION)
    refs, shared = models_json_schema([(kind.spec, "validation") for kind in kinds], ref_template=_REF)
    metadata = {"type": "object", "properties": {"name": {"type": "string"}, "namespace": {"type": "string"}}}
    rules = [
        {
            "if": {"properties": {"kind": {"const": kind.kind.kind}}, "required": ["kind"]},
            "then": {
                "description": kind.description,
                "properties": {
                    "apiVersion": {"const": API_VERSION},
                    "kind": {},
                    "metadata": metadata,
                    "spec": refs[kind.spec, "validation"],
                    "status": {},
                },
                "required": ["apiVersion", "metadata", "spec"],
                "additionalProperties": False,
            },
        }
        for kind in kinds
    ]
    return {"$schema": DIALECT, "title": "Tide manifests", "allOf": rules, "definitions": shared["$defs"]}


def scenario_schema() -> dict[str, Any]:
    from tide_operator.review.scenario.model import Scenario

    schema = Scenario.model_json_schema(ref_template=_REF)
    schema["definitions"] = schema.pop("$defs")
    return {"$schema": DIALECT, **schema}
