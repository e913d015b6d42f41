"""The base class and the field types that every document of Tide is made from."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from tide_core.model.docstrings import field_docstrings
from tide_core.model.problems import FieldError, FieldPath, explain, shown, summarize

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_DURATION",
    "MAX_NAME_BYTES",
    "Count",
    "Duration",
    "FieldError",
    "FieldPath",
    "Flag",
    "Instant",
    "Json",
    "JsonMap",
    "Model",
    "Name",
    "Names",
    "PositiveDuration",
    "Text",
    "exactly_one",
    "explain",
    "format_duration",
    "format_instant",
    "parse_duration",
    "parse_instant",
    "shown",
    "summarize",
]

MAX_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_NAME_BYTES = 512
MAX_DURATION = timedelta(days=36_525)


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema, docstrings = handler(core_schema), field_docstrings(cls)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for name, field in cls.model_fields.items():
            entry = properties.get(field.alias or name, {})
            if name in docstrings:
                entry["description"] = docstrings[name]
            if isinstance(field.default, timedelta):  # pydantic would offer `PT30S`, which Tide does not read
                entry["default"] = format_duration(field.default)
        return schema


def exactly_one(model: BaseModel, *fields: str) -> str:
    """The one of `fields` that is set. For use in a validator."""
    given = [field for field in fields if getattr(model, field) is not None]
    if len(given) != 1:
        found = " and ".join(map(to_camel, given)) or "none"
        raise ValueError(f"needs exactly one of {', '.join(map(to_camel, fields))}; found {found}")
    return given[0]


_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"d": 86_400_000_000, "h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1_000, "us": 1}
_PART = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)(ms|us|d|h|m|s) ?")
_DURATION = re.compile(rf"0|(?:{_PART.pattern}){{1,{len(_UNITS)}}}")


def parse_duration(value: object) -> timedelta:
    """Read `90s`, `1h30m`, `3d` or `250ms`, or check a timedelta. A day is 24 hours."""
    if isinstance(value, timedelta):
        length = value // _MICROSECOND
    elif isinstance(value, str) and _DURATION.fullmatch(value.strip()):
        length = round(sum(Fraction(number) * _UNITS[unit] for number, unit in _PART.findall(value)))
    else:
        raise ValueError(f"{shown(value)} is not a duration; write a number and a unit, as in 250ms, 90s, 1h30m or 3d")
    if not 0 <= length <= MAX_DURATION // _MICROSECOND:
        raise ValueError(f"{shown(value)} is out of range; a duration lies between 0s and 100 years")
    return timedelta(microseconds=length)


def format_duration(duration: timedelta) -> str:
    """The one way in which Tide writes this duration: `1m30s`."""
    left = abs(duration) // _MICROSECOND
    text = ""
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count:
            text += f"{count}{unit}"
    return ("-" if duration.days < 0 else "") + (text or "0s")


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than 0s")
    return duration


def parse_instant(value: object) -> datetime:
    """Read RFC 3339 text or an aware datetime, as UTC. A date alone is midnight in UTC, as it is in YAML."""
    if type(value) is datetime and value.tzinfo is UTC:
        return value
    example = "as in 2026-03-07T09:00:00Z"
    instant = value
    if isinstance(value, str):
        text = value.strip().upper()
        try:
            instant = date.fromisoformat(text) if len(text) == len("2026-03-07") else datetime.fromisoformat(text)
        except ValueError:
            instant = None
    if not isinstance(instant, date):
        raise ValueError(f"{shown(value)} is not an instant; write a date, a time and an offset, {example}")
    if not isinstance(instant, datetime):
        return datetime.combine(instant, time(), UTC)
    if instant.utcoffset() is None:
        raise ValueError(f"{shown(value)} has no time zone; add Z or an offset, {example}")
    try:
        return instant.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"{shown(value)} lies outside the years 1 to 9999") from None


def format_instant(instant: datetime) -> str:
    """RFC 3339 in UTC, with a fraction only if there is one."""
    return instant.astimezone(UTC).isoformat()[:-6] + "Z"


def _size(text: str) -> int:
    """Its length in UTF-8, if Postgres can store it."""
    if "\0" in text:
        raise ValueError(f"{shown(text)} holds a NUL character; remove it")
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise ValueError(f"{shown(text)} holds a lone surrogate, which is not Unicode text; remove it") from None


def _text(text: str) -> str:
    _size(text)
    return text


def _name(name: str) -> str:
    if not name.strip():
        raise ValueError("must not be empty")
    if (size := _size(name)) > MAX_NAME_BYTES:
        raise ValueError(f"{shown(name)} is {size} bytes long; shorten it to {MAX_NAME_BYTES}")
    return name


def _json(document: Any) -> Any:
    """A plain copy. It is measured as it is made, since YAML aliases can unfold without end."""
    size = 0

    def copy(value: Any, path: tuple[str | int, ...]) -> Any:
        nonlocal size
        try:
            size += 1 + _size(value) if isinstance(value, str) else 1
        except ValueError as error:
            raise FieldError(path, str(error)) from None
        if size > MAX_BYTES:
            raise ValueError("is larger than 1 MiB; keep large data elsewhere and select it")
        if isinstance(value, Mapping | list | tuple):
            if len(path) == MAX_DEPTH:
                raise ValueError(f"is nested more than {MAX_DEPTH} levels deep; flatten it")
            if not isinstance(value, Mapping):
                return [copy(item, (*path, index)) for index, item in enumerate(value)]
            for key in value:
                if not isinstance(key, str):
                    raise FieldError(path, f"the key {shown(key)} is not text; put it in quotes")
            return {copy(key, path): copy(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, date):  # what a YAML library makes of an unquoted date
            return format_instant(value) if isinstance(value, datetime) and value.tzinfo else value.isoformat()
        if isinstance(value, float) and not math.isfinite(value):
            raise FieldError(path, f"{value} is not a JSON number; use a finite one, or null")
        if isinstance(value, int) and value.bit_length() > 1024:
            raise FieldError(path, "the number is too large; put it in quotes")
        if value is None or isinstance(value, str | int | float):
            return value
        raise FieldError(path, f"a {type(value).__name__} is not JSON; use text, a number, a list or a map")

    return copy(document, ())


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Instant = Annotated[
    datetime, BeforeValidator(parse_instant), PlainSerializer(format_instant, return_type=str, when_used="json")
]
Text = Annotated[str, Field(strict=True), AfterValidator(_text)]
Name = Annotated[str, Field(strict=True), AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], AfterValidator(lambda names: tuple(sorted(set(names))))]
Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
Flag = Annotated[bool, Field(strict=True)]
Json = Annotated[Any, AfterValidator(_json)]
JsonMap = Annotated[dict[str, Any], BeforeValidator(_json)]
