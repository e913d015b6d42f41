"""What can be told of a JobSpec with no cluster. The API server checks the rest when it gets the Job."""

from typing import Any

from tide_core.model.base import FieldError, shown
from tide_operator.effects.job import names

Path = tuple[str | int, ...]

_SHAPES = {dict: "a map", list: "a list", str: "text", int: "a whole number"}


def _at(parent: dict[str, Any], path: Path, shape: type, required: bool = False) -> Any:
    """The value of the path's last key, or an empty one."""
    value = parent.get(str(path[-1]))
    if required and not value:
        raise FieldError(path, f"is missing; a JobSpec needs {_SHAPES[shape]} here, as in a CronJob's jobTemplate.spec")
    if value is not None and type(value) is not shape:
        raise FieldError(path, f"found {shown(value)}; write {_SHAPES[shape]}")
    return value or shape()


def _named(parent: dict[str, Any], path: Path, required: bool = False) -> list[tuple[Path, dict[str, Any]]]:
    """The entries of a list of things with names, each with its path."""
    entries = [((*path, index), entry) for index, entry in enumerate(_at(parent, path, list, required))]
    for where, entry in entries:
        if not isinstance(entry, dict):
            raise FieldError(where, f"found {shown(entry)}; write a map with a name")
        _at(entry, (*where, "name"), str, required=True)
    return entries


def check_spec(spec: dict[str, Any]) -> None:
    for key in ("selector", "manualSelector"):
        if spec.get(key):
            raise FieldError(key, "would let the Jobs of different attempts share pods; remove it")
    if _at(spec, ("ttlSecondsAfterFinished",), int) < 0:
        raise FieldError("ttlSecondsAfterFinished", "is negative; write 0 or more")
    template = _at(spec, ("template",), dict, required=True)
    metadata = _at(template, ("template", "metadata"), dict)
    for key in ("labels", "annotations"):
        _at(metadata, ("template", "metadata", key), dict)

    here = ("template", "spec")
    pod = _at(template, here, dict, required=True)
    for where, volume in _named(pod, (*here, "volumes")):
        if volume["name"] == names.INPUT_VOLUME:
            raise FieldError((*where, "name"), f"{names.INPUT_VOLUME} is the volume of the input; choose another name")
    for where, container in _named(pod, (*here, "containers"), required=True) + _named(pod, (*here, "initContainers")):
        _at(container, (*where, "image"), str, required=True)
        _named(container, (*where, "env"))
        for place, mount in _named(container, (*where, "volumeMounts")):
            if _at(mount, (*place, "mountPath"), str).rstrip("/") == names.INPUT_FOLDER:
                raise FieldError((*place, "mountPath"), f"{names.INPUT_FOLDER} holds the input; mount this elsewhere")
