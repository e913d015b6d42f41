"""From JSON to Postgres's types, and back with no digit lost."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import asyncpg
from asyncpg.types import Attribute, Range, Type
from pydantic_core import to_json

from tide_core.errors import PermanentError
from tide_core.model.base import format_instant
from tide_core.templates import as_text
from tide_operator.outbound.values import exact_json, exact_number, type_name

# These travel as text, which Postgres reads and writes itself. asyncpg would make 30 days of a month, say.
# Types that ranges are made of cannot be here: asyncpg reads a range only in binary.
_AS_TEXT = ["interval", "time", "timetz", "uuid", "inet", "cidr", "bit", "varbit", "point", "line", "lseg", "box"]
_AS_TEXT += ["path", "polygon", "circle", "pg_lsn"]
_ALREADY_JSON = {"int2", "int4", "int8", "bool", "text", "varchar", "bpchar", "name", "json", "jsonb", *_AS_TEXT}
_BOOLEANS = {"true": True, "t": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "f": False, "no": False, "off": False, "0": False}
# How asyncpg stands in for the infinities.
_ENDS = {"infinity": datetime.max, "-infinity": datetime.min}  # noqa: DTZ901
_ENDLESS = {form: word for word, end in _ENDS.items() for form in (end, end.date())}
_BASE_NAME = """
with recursive chain (oid, suffix, depth) as (
  select $1::oid, '', 0
  union all
  select case typtype when 'd' then typbasetype else typelem end,
         case typtype when 'd' then suffix else '[]' end, depth + 1
  from chain join pg_catalog.pg_type using (oid) where typtype = 'd' or typcategory = 'A'
)
select typname || suffix from chain join pg_catalog.pg_type using (oid) order by depth desc limit 1
"""


async def set_codecs(connection: Any) -> None:
    codecs: dict[str, tuple[Callable[[Any], str], Callable[[str], Any]]] = dict.fromkeys(_AS_TEXT, (as_text, str))
    codecs["float4"] = (as_text, exact_number)  # in binary, 0.1 would come back as 0.10000000149
    codecs["json"] = codecs["jsonb"] = (lambda value: to_json(value).decode(), exact_json)
    for name, (encoder, decoder) in codecs.items():
        await connection.set_type_codec(name, schema="pg_catalog", encoder=encoder, decoder=decoder, format="text")


def _integer(value: Any) -> int:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError
    return int(value)


def _instant(value: Any) -> datetime:
    instant = datetime.fromisoformat(value.strip())
    return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


# Every other type is sent as text.
_BINDERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), _integer),
    **dict.fromkeys(("json", "jsonb"), lambda value: value),
    "float8": float,
    "numeric": lambda value: Decimal(as_text(value)),
    "bool": lambda value: _BOOLEANS[as_text(value).lower()],
    "timestamptz": lambda value: _ENDS.get(value) or _instant(value),
    "timestamp": lambda value: _ENDS.get(value) or _instant(value).replace(tzinfo=None),
    "date": lambda value: (_ENDS.get(value) or datetime.fromisoformat(value.strip())).date(),
    "bytea": lambda value: bytes.fromhex(value[2:]) if value.startswith("\\x") else value.encode(),
}


def _bound(value: Any, name: str, array: bool) -> Any:
    if value is None:
        return None
    if array and isinstance(value, list):
        return [_bound(item, name, array) for item in value]
    return _BINDERS[name](value) if name in _BINDERS else as_text(value)


async def _base_name(connection: Any, type_: Type) -> str:
    """`int4` for a domain over it, and `int4[]` for an array of either."""
    if type_.schema == "pg_catalog":
        return type_.name
    known: dict[int, str] = connection.base_names
    if type_.oid not in known:
        known[type_.oid] = await connection.fetchval(_BASE_NAME, type_.oid)
    return known[type_.oid]


async def bind(connection: Any, types: Sequence[Type], args: Sequence[Any]) -> list[Any]:
    if len(types) != len(args):
        raise PermanentError(f"args: the statement has {len(types)} parameters, but there are {len(args)} args")
    bound = []
    for index, (type_, value) in enumerate(zip(types, args, strict=True)):
        name, array, _ = (await _base_name(connection, type_)).partition("[]")
        try:
            if array and not isinstance(value, list | None):
                raise TypeError
            bound.append(_bound(value, name, bool(array)))
        except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError):
            raise PermanentError(
                f"args[{index}]: ${index + 1} is of type {type_.name}, and this value ({type_name(value)}) is not one"
                f"\n{as_text(value)}"
            ) from None
    return bound


def _json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal):
        return format(value, "f")  # always text: a float would be right until the day it is not
    if isinstance(value, date):
        return _moment(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(Decimal(value))
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    if isinstance(value, Mapping | asyncpg.Record):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, Range):
        bounds = ("[" if value.lower_inc else "(") + ("]" if value.upper_inc else ")")
        return {
            "lower": _json(value.lower),
            "upper": _json(value.upper),
            "bounds": "empty" if value.isempty else bounds,
        }
    return str(value)


def _moment(value: date) -> str:
    if isinstance(value, datetime) and value.tzinfo:
        return format_instant(value)
    return _ENDLESS.get(value) or value.isoformat()


def row_reader(columns: Sequence[Attribute]) -> Callable[[asyncpg.Record], dict[str, Any]]:
    names = [column.name for column in columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise PermanentError(f"statement: two columns are named {twice}; rename one with AS")
    to_convert = [column.name for column in columns if column.type.name not in _ALREADY_JSON]

    def read(record: asyncpg.Record) -> dict[str, Any]:
        row = dict(zip(names, record, strict=True))
        for name in to_convert:
            row[name] = _json(row[name])
        return row

    return read
