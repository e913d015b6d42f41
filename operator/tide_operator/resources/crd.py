"""The CustomResourceDefinitions, generated from the models: `python -m tide_operator.resources.crd crds`.

The API server drops, without a word, a key that a schema does not name and a null that it does not allow. So a
spec's schema keeps both, and checks only types. The models judge the rest, for the webhook and for `Ready`, with
the same messages as `tide lint`.
"""

import sys
from pathlib import Path

import yaml

from tide_core.model.base import Model
from tide_operator.resources import intake, reflex, request
from tide_operator.resources.base import GROUP, VERSION, Column, Definition, Json

DEFINITIONS = (reflex.DEFINITION, intake.DEFINITION, request.DEFINITION)

_KEEP = "x-kubernetes-preserve-unknown-fields"
_RULES = "x-kubernetes-validations"


def crds() -> list[Json]:
    return [_crd(definition) for definition in DEFINITIONS]


def files() -> dict[str, str]:
    """The text of each file in crds/, by its name."""
    return {f"{GROUP}_{crd['spec']['names']['plural']}.yaml": _yaml(crd) for crd in crds()}


def _crd(definition: Definition) -> Json:
    kind = definition.kind
    spec = _schema(definition.spec, written=True)
    del spec["nullable"]
    status = _schema(definition.status, written=False)
    # Without it, Flux and Argo CD would take an object that the operator has never seen for a healthy one.
    status["default"] = {"observedGeneration": -1}
    names = {"kind": kind.kind, "listKind": f"{kind.kind}List", "plural": kind.plural, "singular": kind.kind.lower()}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [_column(column) for column in definition.columns],
        "schema": {
            "openAPIV3Schema": {
                "description": definition.description,
                "type": "object",
                _KEEP: True,
                "properties": {"spec": spec, "status": status},
            }
        },
    }
    short_names = {"shortNames": list(definition.short_names)} if definition.short_names else {}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {**names, **short_names, "categories": ["tide"]},
            "versions": [version],
        },
    }


def _column(column: Column) -> Json:
    return {"name": column.name, "type": column.type, "jsonPath": column.path} | (
        {"priority": 1} if column.wide else {}
    )


def _schema(model: type[Model], *, written: bool) -> Json:
    """A structural schema for what people write, or for what the operator does."""
    root = model.model_json_schema()

    def resolve(node: Json) -> Json:
        """Without references or unions. A union of types has no structural form, so it takes anything."""
        rest = {key: value for key, value in node.items() if key not in ("$ref", "anyOf", "oneOf")}
        if "$ref" in node:
            return {**resolve(root["$defs"][node["$ref"].rpartition("/")[2]]), **rest}
        options = [option for option in node.get("anyOf") or node.get("oneOf", ()) if option.get("type") != "null"]
        return {**resolve(options[0]), **rest} if len(options) == 1 else rest

    def convert(node: Json | bool, required: bool = False) -> Json:
        node = resolve(node) if isinstance(node, dict) else {}
        schema: Json = {}
        if description := _describe(node, required and written):
            schema["description"] = description
        if isinstance(node.get("type"), str):
            schema["type"] = node["type"]
        if written:
            schema["nullable"] = True
        else:
            schema |= {key: node[key] for key in ("format", "required") if key in node}
        values = node.get("additionalProperties")
        if node.get("properties"):
            needed = node.get("required", ())
            schema["properties"] = {key: convert(value, key in needed) for key, value in node["properties"].items()}
            if written:
                schema[_KEEP] = True
        elif schema.get("type") == "array":
            schema["items"] = convert(node.get("items", True))
        elif isinstance(values, dict) and "type" in resolve(values):
            schema["additionalProperties"] = convert(values)
        elif schema.get("type") in (None, "object"):
            schema[_KEEP] = True
        return schema | ({_RULES: node[_RULES]} if _RULES in node else {})

    return convert(root)


def _describe(node: Json, required: bool) -> str:
    """The description, with what `kubectl explain` would otherwise take from `enum` and `required`."""
    words = node.get("description", "").split()
    if words and not all(str(value) in node["description"] for value in node.get("enum", ())):
        words.append(f"One of: {', '.join(map(str, node['enum']))}.")
    return " ".join(words + ["Required."] * required)


def _yaml(document: Json) -> str:
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1 << 16)
    return f"# Generated from the models by `make crds`. Do not edit.\n{text}"


if __name__ == "__main__":
    for name, text in files().items():
        (Path(sys.argv[1]) / name).write_text(text, encoding="utf-8")
