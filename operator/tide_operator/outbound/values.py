"""Values on their way between JSON and the outside."""

import json
from decimal import Decimal
from typing import Any

from tide_core.errors import PermanentError

MIB = 1 << 20
_NAMES = {dict: "a map", list: "a list", str: "text", bool: "a boolean", int: "a number", float: "a number"}


class Unavailable(Exception):
    """It did not work this time. Anything after the message's first line may hold data."""


def exact_number(text: str) -> float | str:
    """The float with these digits or, if there is none, the text."""
    number = float(text)
    try:
        return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else text
    except ArithmeticError:  # an exponent that not even a Decimal holds
        return text


_DECODER = json.JSONDecoder(parse_float=exact_number, parse_constant=str)


def exact_json(text: str) -> Any:
    """JSON with no digit lost. Raises ValueError if it is not JSON."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def type_name(value: object) -> str:
    """What a message may say of a value: messages reach status and Events, which hold no data."""
    return _NAMES.get(type(value), "null")


def namespace_of(identity: str | None) -> str:
    if identity is None:
        raise PermanentError("this reflex has no namespace, so it can reach nothing")
    return identity
