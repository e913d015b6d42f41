"""What the operator would make of a set of manifests. The verdicts come from its own code."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tide_core.admission import Admission, Admitted, Rejected
from tide_core.effect import Context, Effect
from tide_core.model.base import shown
from tide_core.model.problems import did_you_mean
from tide_core.model.reflex import Reflex
from tide_core.templates import CelTransform
from tide_operator.effects.handler import PREFIX, HandlerError, find_handlers
from tide_operator.errors import Failure
from tide_operator.resources.base import API_VERSION, GROUP, Invalid, read_manifest
from tide_operator.resources.intake import IntakeSpec, read_intake
from tide_operator.resources.reflex import spec_message, translate
from tide_operator.review.findings import Finding, Severity
from tide_operator.review.manifests import TIDE_KINDS, Manifest, Reading
from tide_operator.review.metadata import metadata_faults
from tide_operator.wiring import wire

_FIELD = re.compile(r"spec(?:[.\[][^\s:]*)?(?=: )")


@dataclass(slots=True)
class Catalog:
    manifests: dict[str, Manifest]  # of Reflexes, by id
    documents: list[Reflex | Rejected]
    intakes: dict[str, IntakeSpec]
    effects: Mapping[str, Effect]
    admitted: Admitted
    errors: list[Finding]
    objects: list[Manifest]  # of all Tide's kinds
    reflexes: dict[str, Reflex] = field(default_factory=dict)  # as written, refused by the load or not

    def engine_findings(self, id: str, severity: Severity, rule: str, message: str) -> Iterator[Finding]:
        """What the engine says of a reflex, each at the field that it names."""
        for text in re.split(rf"; (?={_FIELD.pattern})", spec_message(message, self.reflexes[id])):
            named = _FIELD.match(text)
            steps = re.findall(r"\[(\d+)\]|([^.\[]+)", named[0]) if named else []
            yield self.manifests[id].finding(severity, rule, [key or int(index) for index, key in steps], text)

    def check(self) -> "Catalog":
        """For commands that make no sense with errors."""
        if self.errors:
            more = [f"and {len(self.errors) - 20} more; `tide lint` lists all"] if len(self.errors) > 20 else []
            raise Failure("\n".join(["the manifests have errors", *map(str, sorted(self.errors)[:20]), *more]))
        return self


def catalog(reading: Reading, handlers: Iterable[str] = (), after: Catalog | None = None) -> Catalog:
    """As the first load of a ledger or, with `after`, as a load that follows that one.

    With no modules in `handlers`, any handler that is named is taken to be installed.
    """
    errors, objects = list(reading.problems), []
    manifests: dict[str, Manifest] = {}
    documents: dict[str, Reflex | Rejected] = {}
    intakes: dict[str, IntakeSpec] = {}
    seen: dict[tuple[str, str], Manifest] = {}
    for manifest in reading.manifests:
        if manifest.group != GROUP and not (manifest.kind == "Reflex" or _near_group(manifest)):
            continue
        objects.append(manifest)
        faults = [*_type_faults(manifest)] or [*metadata_faults(manifest)]
        if (first := seen.setdefault((manifest.kind, manifest.id), manifest)) is not manifest and manifest.name:
            faults.append(_duplicate(manifest, first))
        try:
            if manifest.kind == "Reflex":
                manifests[manifest.id] = manifest
                documents[manifest.id] = translate(manifest.body, manifest.namespace)
            elif manifest.kind == "Intake":
                intakes[manifest.id] = read_intake(manifest.body, manifest.namespace)
            elif manifest.kind == "ReflexRequest":
                from tide_operator.resources.request import RequestSpec  # slow to build, and rare in a repository

                read_manifest(manifest.body, RequestSpec, manifest.namespace)
        except Invalid as invalid:
            faults += _invalid(manifest, invalid)
        if faults and manifest.kind == "Reflex":
            spec = manifest.body.get("spec")
            suspended = isinstance(spec, dict) and spec.get("suspend") is True
            documents[manifest.id] = Rejected(manifest.id, faults[0].message, enabled=not suspended)
        errors += faults

    reflexes = {id: document for id, document in documents.items() if isinstance(document, Reflex)}
    effects = _effects([*reflexes.values(), *(after.reflexes.values() if after else ())], list(handlers))
    previous = after.admitted.definitions if after else {}
    admitted = Admission(effects, CelTransform(), True).admit(documents.values(), previous, isolate=True)
    result = Catalog(manifests, list(documents.values()), intakes, effects, admitted, errors, objects, reflexes)
    for refusal in admitted.report.refused:
        if refusal.id in reflexes:
            rule = "invalid" if refusal.code == "invalid_reflex" else refusal.code.replace("_", "-")
            errors += result.engine_findings(refusal.id, "error", rule, refusal.message)
    return result


def _near_group(manifest: Manifest) -> bool:
    """Another project may have an Intake kind; a misspelt group is ours."""
    return manifest.kind in TIDE_KINDS and bool(did_you_mean(manifest.group, [GROUP, "v1alpha1"]))


def _type_faults(manifest: Manifest) -> Iterator[Finding]:
    if manifest.kind not in TIDE_KINDS:
        hint = did_you_mean(manifest.kind, TIDE_KINDS) or f"; use {', '.join(TIDE_KINDS)}"
        yield manifest.finding("error", "invalid", ["kind"], f"kind: Tide has no kind {shown(manifest.kind)}{hint}")
    if (version := manifest.body["apiVersion"]) != API_VERSION:
        message = f"apiVersion: must be {API_VERSION}; found {shown(version)}"
        yield manifest.finding("error", "invalid", ["apiVersion"], message)


def _duplicate(manifest: Manifest, first: Manifest) -> Finding:
    message = (
        f"metadata.name: it is also defined at {first.file}:{first.document.locate(())[0]}; rename one "
        "or, if this is a Kustomize patch or overlay, pipe in `kustomize build` instead"
    )
    return manifest.finding("error", "duplicate", ["metadata", "name"], message)


def _invalid(manifest: Manifest, invalid: Invalid) -> Iterator[Finding]:
    typed = {note.path: note.written for note in manifest.document.notes if note.written}
    mistaken = typed.get(("spec", "true"), "").lower() == "on"
    for path, message in invalid.problems[:100]:
        text = f"{path}: {message}"
        if mistaken and path == ("spec", "true"):
            text = "spec.on: unknown key, which YAML also reads as `true`; write `trigger`"
        elif mistaken and path == ("spec", "trigger"):
            continue
        yield manifest.finding("error", "invalid", path, text)


async def _assumed(input: Any, ctx: Context) -> None:
    """Stands for a handler that only the operator has."""


def _effects(reflexes: list[Reflex], modules: list[str]) -> Mapping[str, Effect]:
    named = {reflex.effect.name.removeprefix(PREFIX) for reflex in reflexes if reflex.effect.name.startswith(PREFIX)}
    try:
        installed = find_handlers(modules) if modules or named else {}
    except HandlerError as error:
        raise Failure(str(error)) from None
    assumed = {} if modules else dict.fromkeys(named, Effect(_assumed))
    return wire(handlers=assumed | installed)[0](None)
