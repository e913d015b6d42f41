"""Checks on what a host passes in. Calls share commits, so what a store would refuse must not get that far."""

from datetime import datetime, timedelta
from typing import Any, get_args

from tide_core.errors import TideError
from tide_core.model.base import MAX_NAME_BYTES, format_duration, parse_duration, shown
from tide_core.values import clean_text, storable_instant


def _refuse(name: str, wanted: str, value: object) -> TideError:
    return TideError("invalid_request", f"{name}: must be {wanted}; found {shown(value)}")


def instant(name: str, value: datetime) -> datetime:
    try:
        return storable_instant(value)
    except ValueError as error:
        raise TideError("invalid_request", f"{name}: {error}") from None


def duration(name: str, value: timedelta | str, least: timedelta = timedelta()) -> timedelta:
    try:
        length = parse_duration(value)
    except ValueError as error:
        raise TideError("invalid_request", f"{name}: {error}") from None
    if length < least:
        raise _refuse(name, f"at least {format_duration(least)}", value)
    return length


def label(name: str, value: str | None) -> str | None:
    if value is not None and not (
        isinstance(value, str) and value and clean_text(value) == value and len(value.encode()) <= MAX_NAME_BYTES
    ):
        raise _refuse(name, f"text of 1 to {MAX_NAME_BYTES} bytes", value)
    return value


def count(name: str, value: int, least: int = 0) -> int:
    if not (isinstance(value, int) and least <= value <= 1_000_000_000):
        raise _refuse(name, f"a whole number from {least} to 1000000000", value)
    return value


def choice(name: str, value: str | None, literal: Any) -> str | None:
    if value is not None and value not in get_args(literal):
        raise _refuse(name, f"one of {', '.join(get_args(literal))}", value)
    return value
