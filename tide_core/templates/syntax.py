"""Finding the expressions in a string."""

import re
from typing import Any, NamedTuple

from tide_core.templates.protocol import TemplateError

TOKEN = re.compile(
    r"""
      (?P<space> \s+ | //[^\n]* )
    | (?P<string>
          (?i:b?r|rb) (?: "{3}.*?"{3} | '{3}.*?'{3} | "[^"\n]*" | '[^'\n]*' )
        | (?i:b?) (?: "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3} | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' ) )
    | (?P<name> [A-Za-z_]\w* )
    | (?P<quoted> `[^`\n]*` )
    | (?P<number> \d\w* (?:\.\d\w*)? )
    | (?P<mark> . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
MAX_LENGTH = 4096


class Source(NamedTuple):
    """The text between `${` and `}`."""

    text: str


def split(text: str) -> list[str | Source]:
    """The literal parts of a string, unescaped and never empty, and its expressions, in order."""
    parts: list[str | Source] = []
    plain: list[str] = []
    at = 0
    while (start := text.find("${", at)) >= 0:
        if start > at and text[start - 1] == "$":
            plain += text[at : start - 1], "${"
            at = start + 2
            continue
        end = _closing_brace(text, start)
        parts += "".join(plain) + text[at:start], Source(text[start + 2 : end].strip())
        plain, at = [], end + 1
    parts.append("".join(plain) + text[at:])
    return [part for part in parts if part != ""]


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    limit = start + MAX_LENGTH + 3
    for token in TOKEN.finditer(text, start + 1, limit):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.start()
    within = f" within {MAX_LENGTH} characters" if len(text) > limit else ""
    raise TemplateError(f"{brief(text[start:])} has no closing }}{within}; for a literal ${{, write $${{")


def brief(text: str) -> str:
    """An expression, cut to one short line for a message."""
    line = " ".join(text[:400].split()).encode(errors="replace").decode().replace("\0", "?")
    return line if len(line) <= 80 else line[:79] + "…"


def literal(value: Any) -> Any:
    """A template that renders to exactly `value`."""
    if isinstance(value, str):
        return value.replace("${", "$${")
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    return value
