"""Pydantic's errors in plain words."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tide_core.errors import TideError

_M = TypeVar("_M", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
    "model_attributes_type": "a map",
}


class FieldPath(tuple[str | int, ...]):
    """The keys that lead to a field. It prints as `effect.then[0].emit`."""

    def __str__(self) -> str:
        return "".join(f"[{key}]" if isinstance(key, int) else f".{_short(key)}" for key in self).removeprefix(".")


def _short(text: str) -> str:
    return text[:80] + "…" * (len(text) > 80)


class FieldError(ValueError):
    """Raised by a validator, to blame a field below the value that it checks."""

    def __init__(self, path: str | Iterable[str | int], message: str) -> None:
        super().__init__(message)
        self.path = FieldPath(path.split(".") if isinstance(path, str) else path)


def shown(value: object) -> str:
    """A user's value, short and printable, for a message."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str):
        return repr(_short(value))
    if isinstance(value, date | time | timedelta):
        return str(value)
    if isinstance(value, Mapping | list | tuple):
        return "a map" if isinstance(value, Mapping) else "a list"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value)


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """`; did you mean 'x'?`, or nothing if no choice is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word[:80].lower(), by_lower, n=1, cutoff=0.65) if isinstance(word, str) else []
    return f"; did you mean {by_lower[near[0]]!r}?" if near else ""


def explain(error: ValidationError) -> list[tuple[FieldPath, str]]:
    """Each fault as the path of its field and a message that says what was found and what to do."""
    roots = [model for model in _subclasses(BaseModel) if model.__name__ == error.title]
    problems = []
    for detail in error.errors(include_url=False):
        cause = detail.get("ctx", {}).get("error")
        below = cause.path if isinstance(cause, FieldError) else ()
        problems.append((FieldPath((*detail["loc"], *below)), _message(detail, roots)))
    return problems


def summarize(error: ValidationError) -> str:
    """The first faults, on one line."""
    lines = [f"{path}: {message}" if path else message for path, message in explain(error)]
    return "; ".join(lines[:10] + [f"and {len(lines) - 10} more"] * (len(lines) > 10))


def validated(model: type[_M], document: object) -> _M:
    """A reflex or a part of one, or `invalid_reflex` with the reasons."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise TideError("invalid_reflex", summarize(error)) from None


def _message(detail: ErrorDetails, roots: list[type[BaseModel]]) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return "is required"
    if kind == "extra_forbidden":
        keys = _keys_at(roots, detail["loc"][:-1])
        hint = did_you_mean(detail["loc"][-1], keys) or (f"; use {', '.join(keys)}" if keys else "; remove it")
        return f"unknown key{hint}"
    if kind == "literal_error":
        return f"must be {context['expected']}; found {shown(value)}"
    if kind == "model_type" and detail["loc"] and (keys := _keys_at(roots, detail["loc"])):
        return f"must be a map; found {shown(value)}; its keys are {', '.join(keys)}"
    if kind in _EXPECTED:
        quote = kind == "string_type" and isinstance(value, int | float | date)
        return f"must be {_EXPECTED[kind]}; found {shown(value)}" + "; put it in quotes" * quote
    return f"{detail['msg'].replace('Input should', 'must')}; found {shown(value)}"


def _subclasses(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for subclass in model.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _keys_at(models: list[type[BaseModel]], path: tuple[str | int, ...]) -> list[str]:
    """The keys that are right at `path`. An error knows its model by name only, so several may be followed."""
    for key in path:
        if isinstance(key, str):
            fields = [f for model in models for name, f in model.model_fields.items() if key in (name, f.alias)]
            models = [model for field in fields for model in _models_in(field.annotation)]
    return list(dict.fromkeys(f.alias or name for model in models for name, f in model.model_fields.items()))
