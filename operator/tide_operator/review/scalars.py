"""What kubectl makes of an unquoted YAML scalar."""

import math
import re
from decimal import Decimal
from typing import Any

_WORDS: dict[str, Any] = {
    form: value
    for value, words in ((True, "true yes y on"), (False, "false no n off"), (None, "null ~"))
    for word in words.split()
    for form in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]+)|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


def resolve(text: str) -> Any:
    """The value after its trip through Go and JSON, where `2.0` is 2 and a date is text. Raises `ValueError`."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= whole < 2**63:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a JSON number; put it in quotes")
    return text


def as_key(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def surprise(text: str, value: Any) -> str | None:
    """Why the author may not have meant the value that `text` resolves to."""
    if isinstance(value, bool):
        meant = text.lower() == as_key(value)
    else:
        leading_zero = re.match(r"[-+]?0[0-9]", text)
        meant = not leading_zero and (isinstance(value, float) or text.lower().count("e") == 0 or "x" in text.lower())
        meant = meant and not (abs(value) >= 2**63 and text.isdigit() and str(value) != text)
    return None if meant else f'unquoted {text} is read as {as_key(value)}; if it is text, write "{text}"'
