"""What a diff is made of."""

import json
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from tide_operator.review.diagram import Diagram
from tide_operator.review.findings import printable

# Sentences are plain text, in which these two enclose whatever came from a manifest. `code` lets neither through.
OPEN, CLOSE = "\x02", "\x03"


def code(text: str, limit: int = 100) -> str:
    return OPEN + printable(text if len(text) <= limit else text[: limit - 1] + "…") + CLOSE


def value(data: Any, limit: int = 100) -> str:
    """Text that could be taken for another type keeps its quotes."""
    if data is None:
        return "none"
    bare = isinstance(data, str) and data == data.strip() and data not in ("", "true", "false", "null")
    if bare and not data.replace(".", "").lstrip("-").isdigit():
        return code(data, limit)
    return code(json.dumps(data, ensure_ascii=False), limit)


def plain(text: str) -> str:
    return text.replace(OPEN, "").replace(CLOSE, "")


def listing(items: list[str], most: int = 4) -> str:
    """`a, b and c`."""
    words = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


class Rank(IntEnum):
    """The order of sentences. Those before `SCHEDULE` are risks."""

    REFUSED = 0
    LOOP = 1
    LOSS = 2  # something that ran will not, or will twice
    DOUBT = 3
    SCHEDULE = 4
    WORK = 5
    ADDED = 6
    POLICY = 7
    REST = 8


class Sentence(NamedTuple):
    rank: Rank
    text: str

    @property
    def is_risk(self) -> bool:
        return self.rank < Rank.SCHEDULE


class FieldChange(NamedTuple):
    path: str
    before: Any
    after: Any


@dataclass(slots=True)
class Change:
    """Of one object."""

    id: str
    name: str
    what: Literal["added", "removed", "changed", "refused"]
    kind: str = "Reflex"
    intent: str = ""
    sentences: list[Sentence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fields: list[FieldChange] = field(default_factory=list)
    runs_before: list[str] = field(default_factory=list)
    runs_after: list[str] = field(default_factory=list)
    downstream: list[str] = field(default_factory=list)

    def say(self, rank: Rank, predicate: str) -> None:
        subject = code(self.name, 320) if self.kind == "Reflex" else f"The {self.kind} {code(self.name, 320)}"
        self.sentences.append(Sentence(rank, f"{subject} {predicate}."))

    @property
    def rank(self) -> Rank:
        return min((sentence.rank for sentence in self.sentences), default=Rank.REST)


@dataclass(slots=True)
class Diff:
    at: str
    changes: list[Change]
    overall: list[Sentence]  # about no one object
    unchanged: int
    diagram: Diagram

    @property
    def sentences(self) -> list[Sentence]:
        own = [sentence for change in self.changes for sentence in change.sentences]
        return sorted([*own, *self.overall], key=lambda sentence: sentence.rank)
