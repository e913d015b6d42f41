"""What the ledger can hold. Facts and rows that do not fit are refused; outputs and errors are mended."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from tide_core.model.base import MAX_BYTES, MAX_DEPTH, format_instant, parse_instant

MAX_NOTE = 8192
YEARS = range(1000, 9000)
CUT = "…[cut]"
_MAX_INT_BITS = 4096  # JSON parsers refuse much longer numbers, so they would not come back
_CONTAINERS = (dict, list, tuple)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def check(document: Any) -> None:
    """Raise ValueError unless this is JSON that comes back exactly. Stops as soon as a limit is passed."""
    level, size = [document], 0
    for depth in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                size += len(value)
                if "\0" in value or not (value.isascii() or _UNSTORABLE.search(value) is None):
                    raise ValueError("holds NUL or a lone surrogate, which the ledger cannot store; encode such text")
            elif isinstance(value, int):
                if value.bit_length() > _MAX_INT_BITS:
                    raise ValueError("holds a number that is too long; send it as text")
            elif isinstance(value, _CONTAINERS):
                if depth == MAX_DEPTH:
                    raise ValueError(f"is nested more than {MAX_DEPTH} levels deep; flatten it")
                size += len(value)
                below += value
                if isinstance(value, dict):
                    for key in value:
                        if not isinstance(key, str):
                            raise ValueError(f"has a key of type {type(key).__name__}; JSON keys are text")
                    below += value.values()
            elif isinstance(value, float):
                if not math.isfinite(value):
                    raise ValueError(f"holds {value}, which is not a JSON number; use a finite one, or null")
            elif value is not None:
                raise ValueError(f"holds a {type(value).__name__}, which is not JSON; convert it to text or a number")
            if size > MAX_BYTES:
                raise ValueError(_TOO_LARGE)
        if not below:
            return
        level = below


_TOO_LARGE = "is larger than 1 MiB; send a reference to the data instead"


def sized(encoded: bytes) -> str:
    if len(encoded) > MAX_BYTES:
        raise ValueError(_TOO_LARGE)
    return encoded.decode()


def encode(value: Any) -> str:
    check(value)
    return sized(to_json(value))


def storable_instant(value: object) -> datetime:
    """The ends of the calendar stand for infinity in Postgres' driver, and leave no room to add a delay."""
    instant = parse_instant(value)
    if instant.year not in YEARS:
        raise ValueError(f"{format_instant(instant)} lies outside the years 1000 to 8999")
    return instant


def clean_text(text: str, limit: int = MAX_NOTE) -> str:
    return _UNSTORABLE.sub("\ufffd", text[:limit]) + (CUT if len(text) > limit else "")


def describe_error(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return clean_text(f"{type(error).__name__}: {text}" if text else type(error).__name__)


def encode_output(output: Any) -> str:
    """JSON for whatever a handler returned, since its attempt must be recorded."""
    try:
        return encode(output)
    except ValueError:
        encoded = to_json(_Mender().mend(output, 0))
    if len(encoded) <= MAX_BYTES:
        return encoded.decode()
    return to_json(clean_text(encoded.decode())).decode()


class _Mender:
    def __init__(self) -> None:
        self.room = MAX_BYTES // 2

    def mend(self, value: Any, depth: int) -> Any:
        self.room -= 8
        if isinstance(value, str):
            text = clean_text(value, max(self.room, 0))
            self.room -= len(text)
            return text
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, int):
            return value if value.bit_length() <= _MAX_INT_BITS else CUT
        if value is None:
            return None
        if depth >= MAX_DEPTH:
            return CUT
        if isinstance(value, Mapping):
            entries: dict[str, Any] = {}
            for key, item in value.items():
                if self.room <= 0:
                    return entries | {CUT: CUT}
                entries[str(self.mend(key, depth + 1))] = self.mend(item, depth + 1)
            return entries
        if isinstance(value, list | tuple):
            items: list[Any] = []
            for item in value:
                if self.room <= 0:
                    return [*items, CUT]
                items.append(self.mend(item, depth + 1))
            return items
        try:
            return self.mend(to_jsonable_python(value), depth)
        except Exception:
            return f"[not JSON: {type(value).__name__}]"
