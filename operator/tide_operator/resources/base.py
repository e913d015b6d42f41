"""What the three kinds share: their API group, metadata, conditions and references to Secrets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from tide_core.model.base import FieldPath, Model, explain
from tide_core.model.problems import did_you_mean

GROUP = "tide.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

Json = dict[str, Any]
M = TypeVar("M", bound=Model)

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
ObjectName = Annotated[str, Field(max_length=253, pattern=rf"^{_LABEL}(\.{_LABEL})*$")]
NamespaceName = Annotated[str, Field(max_length=63, pattern=rf"^{_LABEL}$")]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]

MAX_MESSAGE = 2000
_MOST_EMPTY_KEYS = 100  # each one costs a copy


@dataclass(frozen=True, slots=True)
class Kind:
    """A type of object, and where the API server keeps it."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool = True


REFLEX = Kind(API_VERSION, "Reflex", "reflexes")
INTAKE = Kind(API_VERSION, "Intake", "intakes")
REQUEST = Kind(API_VERSION, "ReflexRequest", "reflexrequests")


@dataclass(frozen=True, slots=True)
class Column:
    """A column of `kubectl get`. A `date` column shows an age, so it suits only past instants."""

    name: str
    path: str
    type: Literal["string", "integer", "boolean", "date"] = "string"
    wide: bool = False


@dataclass(frozen=True, slots=True)
class Definition:
    """What a kind's CustomResourceDefinition is generated from."""

    kind: Kind
    description: str
    spec: type[Model]
    status: type[Model]
    columns: tuple[Column, ...] = ()
    short_names: tuple[str, ...] = ()
    immutable: bool = False


class Metadata(Model):
    """The part of an object's metadata that Tide reads."""

    model_config = ConfigDict(extra="ignore")

    name: ObjectName
    namespace: NamespaceName


class Invalid(ValueError):
    """What is wrong with a manifest: for each fault, its path from the manifest's root and a message."""

    def __init__(self, problems: list[tuple[FieldPath, str]]) -> None:
        lines = [f"{path}: {message}" for path, message in problems[:10]]
        super().__init__("; ".join(lines + [f"and {len(problems) - 10} more"] * (len(problems) > 10)))
        self.problems = problems


def read_manifest(manifest: Mapping[str, Any], spec: type[M], namespace: str = "default") -> tuple[Metadata, M]:
    """Check a manifest of any of the three kinds; `namespace` stands in if it names none. Raises `Invalid`."""
    problems: list[tuple[FieldPath, str]] = []

    def read(key: str, model: type[Model], document: object) -> Any:
        try:
            return _validate(model, document)
        except ValidationError as error:
            problems.extend((FieldPath((key, *path)), message) for path, message in explain(error))

    roots = ("apiVersion", "kind", "metadata", "spec", "status")
    for key, value in manifest.items():
        if key not in roots and value is not None:
            inside = key in (field.alias for field in spec.model_fields.values())
            hint = "; indent it, so that it is under `spec`" if inside else did_you_mean(key, roots) or "; remove it"
            problems.append((FieldPath((key,)), f"unknown key{hint}"))
    written = manifest.get("metadata") or {}
    if isinstance(written, Mapping):
        written = {**written, "namespace": written.get("namespace") or namespace}
    found = read("metadata", Metadata, written), read("spec", spec, manifest.get("spec") or {})
    if problems:
        raise Invalid(problems)
    return found


def _validate(model: type[M], document: object) -> M:
    """A key with no value, as Helm often renders one, counts as absent: `kubectl apply` would remove it."""
    try:
        return model.model_validate(document, by_name=False)
    except ValidationError as error:
        empty = [detail["loc"] for detail in error.errors() if detail["input"] is None]
        if not empty:
            raise
    for path in empty[:_MOST_EMPTY_KEYS]:
        document = _without(document, path)
    return model.model_validate(document, by_name=False)


def _without(document: Any, path: tuple[str | int, ...]) -> Any:
    """A copy that lacks the null at `path`, if there is one."""
    if isinstance(document, Mapping) and path and path[0] in document:
        if document[path[0]] is None:
            return {key: value for key, value in document.items() if key != path[0]}
        return {**document, path[0]: _without(document[path[0]], path[1:])}
    if isinstance(document, list) and path:
        return [_without(item, path[1:]) if n == path[0] else item for n, item in enumerate(document)]
    return document


class SecretKeyRef(Model):
    """One key of a Secret in the same namespace."""

    name: ObjectName
    """The Secret's name."""
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
    """The key within the Secret."""


class Condition(Model):
    """One aspect of an object's state, by the Kubernetes API conventions."""

    type: str
    """The aspect."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one CamelCase word."""
    message: str = ""
    """Why, for people."""
    observed_generation: int | None = None
    """The `metadata.generation` that this is about."""
    last_transition_time: Timestamp
    """When `status` last changed."""


def timestamp(instant: datetime) -> str:
    """An instant as Kubernetes writes one: UTC, in whole seconds."""
    return instant.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def brief(message: str, limit: int = MAX_MESSAGE) -> str:
    """A message cut to a length that suits a status."""
    return message if len(message) <= limit else message[: limit - 1] + "…"


def condition(
    type: str,
    holds: bool | None,
    reason: str,
    message: str = "",
    *,
    generation: int,
    now: datetime,
    previous: Iterable[Mapping[str, Any]] = (),
) -> Json:
    """A condition's document. It keeps the transition time that it has in `previous` while its status stays."""
    status = "Unknown" if holds is None else str(holds)
    since = (old.get("lastTransitionTime") for old in previous if (old["type"], old["status"]) == (type, status))
    return {
        "type": type,
        "status": status,
        "reason": reason,
        "message": brief(message),
        "observedGeneration": generation,
        "lastTransitionTime": next(since, None) or timestamp(now),
    }
