"""Values on their way into CEL and out of a template."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import datetime, timedelta
from math import isfinite
from typing import Any

from pydantic_core import to_json

from tide_core.model.base import format_instant
from tide_core.templates.protocol import TemplateError

# What an expression reads of a map: for each key, what it reads below that. None is everything.
Reads = dict[str, "Reads | None"]

SCALARS = frozenset({str, int, bool, type(None)})


def as_text(value: Any) -> str:
    """How a rendered value appears inside a longer string: text as it is, all else as JSON."""
    return value if isinstance(value, str) else to_json(value).decode()


def fresh(value: Any) -> Any:
    """A JSON copy of data, in its own key order."""
    kind = type(value)
    if kind in SCALARS:
        return value
    if kind is dict:
        return {key: item if type(item) in SCALARS else fresh(item) for key, item in value.items()}
    if kind is list:
        return [item if type(item) in SCALARS else fresh(item) for item in value]
    return from_cel(value)


def to_cel(value: Any, reads: Reads | None = None) -> Any:
    """The part of a value that is read, since CEL converts all of any map that it touches."""
    kind = type(value)
    if kind is dict:
        if reads is None:
            return {to_cel(key): to_cel(item) for key, item in value.items()}
        return {key: to_cel(value[key], below) for key, below in reads.items() if key in value}
    if kind is int:
        return value if -(2**63) <= value < 2**64 else str(value)
    if kind is str:
        return _whole(value)
    if kind is list:
        return [to_cel(item) for item in value]
    return value


def _whole(text: str) -> str:
    if "\0" in text:
        raise TemplateError("a string holds a NUL character, which expressions cannot handle")
    return text


def from_cel(value: Any) -> Any:
    """A result as JSON. Keys are sorted, since CEL's order differs between processes."""
    if isinstance(value, str):
        return _whole(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        if not isfinite(value):
            raise TemplateError(f"the value is {value}, which JSON cannot hold")
        return value
    if isinstance(value, list | tuple):
        return [from_cel(item) for item in value]
    if isinstance(value, Mapping):
        items = {as_text(from_cel(key)): from_cel(item) for key, item in value.items()}
        if len(items) < len(value):
            raise TemplateError("two keys of a map are the same as text")
        return {key: items[key] for key in sorted(items)}
    if isinstance(value, datetime) and value.tzinfo:
        return format_instant(value)
    if isinstance(value, timedelta):
        whole, part = divmod(abs(value), timedelta(seconds=1))
        sign = "-" if value < timedelta(0) else ""
        return sign + f"{whole}.{part.microseconds:06}".rstrip("0").removesuffix(".") + "s"
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    raise TemplateError(f"the value is a {type(value).__name__}, which JSON cannot hold")
