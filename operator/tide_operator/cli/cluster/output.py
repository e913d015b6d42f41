"""Tables, JSON and YAML on standard output; notes and progress on standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tide_operator.cli.cluster.options import Format
from tide_operator.resources.base import Json, brief

# Payloads and errors come from outside, and must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "32": ("Succeeded", "done"),
    "31": ("Failed", "failed", "parked"),
    "33": ("Skipped", "Cancelled", "cancelled", "retrying"),
    "36": ("Running", "Pending", "claimed", "pending"),
}
_CELL = 80


def safe(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = _CELL) -> str:
    return brief(safe(" ".join(text.split())), limit)


def compact(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def coloured(word: str) -> str:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        for code, words in _COLOURS.items():
            if word in words:
                return f"\x1b[{code}m{word}\x1b[0m"
    return word


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(start: str | None, end: str | None = None) -> str:
    """The time between two instants, or since one, in its two largest units."""
    if start is None:
        return ""
    until = datetime.fromisoformat(end) if end else datetime.now(UTC)
    seconds = max((until - datetime.fromisoformat(start)).total_seconds(), 0)
    for unit, size, part, part_size in (("d", 86400, "h", 3600), ("h", 3600, "m", 60), ("m", 60, "s", 1)):
        if seconds >= size:
            rest = int(seconds % size // part_size)
            return f"{int(seconds // size)}{unit}" + (f"{rest}{part}" if rest else "")
    return f"{int(seconds * 1000)}ms" if end and seconds < 1 else f"{int(seconds)}s"


def tally(run: Json) -> str:
    """How a run's tasks stand: `4/6 done, 2 failed`."""
    others = "".join(f", {run[state]} {state}" for state in ("failed", "cancelled") if run[state])
    return f"{run['done']}/{run['total']} done{others}" if run["state"] in ("fanned", "settled") else ""


def note(text: str) -> None:
    sys.stdout.flush()
    print(safe(text), file=sys.stderr)


def warn(answer: Json) -> None:
    if "warning" in answer:
        note(f"warning: {answer['warning']}")


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner with a line of text that can be changed, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(text)) as status:
        yield lambda changed: status.update(Text(one_line(changed, 200)))


def dump(document: Any, output: Format | None) -> bool:
    """Print as JSON or YAML, if that was asked for."""
    if output == "json":
        print(json.dumps(document, indent=2))
    elif output == "yaml":
        import yaml

        print(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), end="")
    return output in ("json", "yaml")


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    cell: Callable[[Json], object]
    wide: bool = False


class Listing:
    """Prints rows as their pages arrive, so that a long listing takes no more memory than a short one."""

    def __init__(self, columns: Sequence[Column], output: Format | None) -> None:
        self.rows = 0
        self._columns = [column for column in columns if output == "wide" or not column.wide]
        self._output = output
        self._widths = [0] * len(self._columns)

    def add(self, items: list[Json]) -> None:
        if not items:
            return
        if self._output == "json":
            print(",\n" if self.rows else "[\n", json.dumps(items, indent=2)[2:-2], sep="", end="")
        elif not dump(items, self._output):
            self._table(items)
        self.rows += len(items)

    def close(self, if_empty: str) -> None:
        if not self.rows and not dump([], self._output):
            note(if_empty)
        elif self.rows and self._output == "json":
            print("\n]")

    def _table(self, items: list[Json]) -> None:
        limit = sys.maxsize if self._output == "wide" else _CELL
        lines = [] if self.rows else [[column.title for column in self._columns]]
        for item in items:
            cells = (column.cell(item) for column in self._columns)
            lines.append(["-" if cell in (None, "") else one_line(str(cell), limit) for cell in cells])
        self._widths = [max(old, *map(len, cells)) for old, *cells in zip(self._widths, *lines, strict=True)]
        for line in lines:
            padded = (
                coloured(cell) + " " * (width - len(cell)) for cell, width in zip(line, self._widths, strict=True)
            )
            print("   ".join(padded).rstrip())
