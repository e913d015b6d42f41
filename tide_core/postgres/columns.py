"""How the fields of a row look in Postgres."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from functools import cache
from typing import Any, get_args

from tide_core.store.tables import FACTS, RUNS, TASKS, Row, Table

_IDS: dict[Table[Any], dict[str, str]] = {
    FACTS: {"id": "uuid", "root": "uuid"},
    RUNS: {"id": "uuid", "root": "uuid", "position": "uuid", "joined": "uuid[]"},
    TASKS: {"run_id": "uuid"},
}
_PLAIN: dict[object, str] = {datetime: "timestamptz", bool: "boolean", int: "bigint"}


@cache
def column_types(table: Table[Any]) -> dict[str, str]:
    """For each column in order, a type that can be assigned to it."""
    types = {}
    for field in fields(table.row):
        is_json = field.name == "body" or field.name.endswith("_json")
        types[field.name] = "json" if is_json else _PLAIN.get((*get_args(field.type), field.type)[0], "text")
    return types | _IDS.get(table, {})


def decoded(table: Table[Row], records: Sequence[Any]) -> list[Row]:
    """asyncpg takes a uuid as text but gives it back as an object, and a codec of our own would slow every write."""
    rows = [table.row(*record) for record in records]
    for column in _IDS.get(table, ()):
        for row in rows:
            if (value := getattr(row, column)) is not None:
                setattr(row, column, list(map(str, value)) if isinstance(value, list) else str(value))
    return rows
