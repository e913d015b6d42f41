"""Something that is wrong, or doubtful, at a place in a file."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    file: str
    line: int
    column: int
    severity: Severity
    rule: str
    message: str
    object: str = ""  # `Reflex billing/charge-due`

    @property
    def text(self) -> str:
        return f"{self.object}: {self.message}" if self.object else self.message

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.text} [{self.rule}]")


def printable(text: str) -> str:
    """One line that cannot steer a terminal or a CI log."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def count(number: int, noun: str) -> str:
    """`1 run`, `2 runs`, `3 Reflexes`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("x") else "s")
