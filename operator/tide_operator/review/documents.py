"""YAML as kubectl reads it, with the place of every value. Built on libyaml's events, for speed."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml
from yaml import events

from tide_operator.review.scalars import as_key, resolve, surprise

MAX_DEPTH = 100
MAX_ALIASED = 4 * 2**20  # what aliases may add to a file, beyond ten times its size

Path = tuple[str | int, ...]
# The start of a value (of its key, in a map), and the places of what it holds.
Place = tuple[Any, dict[Any, "Place"] | None]


class YamlError(Exception):
    def __init__(self, mark: Any, message: str) -> None:
        super().__init__(message)
        self.line, self.column = position(mark)


class Note(NamedTuple):
    """Something that is read otherwise than it may have been meant."""

    path: Path
    rule: str
    message: str
    written: str = ""  # a key, as it was typed


@dataclass(frozen=True, slots=True)
class Document:
    value: Any
    place: Place = (None, None)
    notes: list[Note] = field(default_factory=list)

    def locate(self, path: Iterable[str | int]) -> tuple[int, int]:
        """The line and column of as much of the path as exists."""
        place = self.place
        for step in path:
            if not place[1] or step not in place[1]:
                break
            place = place[1][step]
        return position(place[0])

    def item(self, key: str | int) -> "Document":
        notes = [note._replace(path=note.path[1:]) for note in self.notes if note.path[:1] == (key,)]
        return Document(self.value[key], (self.place[1] or {}).get(key, self.place), notes)


def position(mark: Any) -> tuple[int, int]:
    return (mark.line + 1, mark.column + 1) if mark else (1, 1)


def parse(data: bytes) -> list[Document]:
    """Raises `YamlError`."""
    try:
        return list(_Parser(data))
    except yaml.MarkedYAMLError as error:
        if "Unicode character escape" in str(error.problem):  # JSON's surrogate pairs are not YAML
            try:
                return [Document(json.loads(data))]
            except (ValueError, RecursionError):
                pass
        raise YamlError(error.problem_mark, _explain(error, data)) from None
    except yaml.reader.ReaderError as error:
        mark = yaml.Mark("", 0, data.count(b"\n", 0, error.position), 0, None, 0)
        raise YamlError(mark, f"this is not UTF-8 text ({error.reason}); save the file as UTF-8") from None


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> str:
    lines = data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    line = lines[min(position(error.problem_mark)[0], len(lines)) - 1]
    hint = ""
    if b"\t" in line:
        hint = "; indent with spaces, not tabs"
    elif "\N{NO-BREAK SPACE}".encode() in line:
        hint = "; the line has a no-break space, so type its spaces again"
    elif line.startswith(b"```"):
        hint = "; remove the Markdown fence"
    elif b"{{" in line:
        hint = "; if this is a Helm template, pipe in `helm template` instead"
    elif b"${" in line or b"*" in line or b"@" in line or "mapping values" in str(error.problem):
        hint = "; check the indentation, and quote a value that has `: `, `{` or `}` or starts with `*` or `@`"
    return f"this is not YAML: {error.problem}{f' ({error.context})' if error.context else ''}{hint}"


class _Parser:
    def __init__(self, data: bytes) -> None:
        self.next: Any = yaml.CBaseLoader(data).get_event
        self.allowance = MAX_ALIASED + 10 * len(data)
        self.weight = 0  # of all values so far, with aliases unfolded
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, Any, int, int]] = {}
        self.notes: list[Note] = []

    def __iter__(self) -> Iterator[Document]:
        while event := self.next():
            if isinstance(event, events.DocumentStartEvent):
                self.anchors, self.notes = {}, []
                root = self.next()
                value, places = self.node(root, ())
                yield Document(value, (root.start_mark, places), self.notes)

    def node(self, event: Any, path: Path) -> tuple[Any, Any]:
        kind, depth, before = type(event), len(path), self.weight
        if kind is events.AliasEvent:
            return self.alias(event, depth)
        outer, self.deepest = self.deepest, depth
        if kind is events.ScalarEvent:
            self.weight += len(event.value) + 1
            result = self.scalar(event, path), None
        elif depth >= MAX_DEPTH:
            raise YamlError(event.start_mark, f"this nests deeper than {MAX_DEPTH} levels; flatten it")
        else:
            self.weight += 1
            result = self.mapping(path) if kind is events.MappingStartEvent else self.sequence(path)
        if event.anchor:
            self.anchors[event.anchor] = *result, self.weight - before, self.deepest - depth
        self.deepest = max(outer, self.deepest)
        return result

    def alias(self, event: Any, depth: int) -> tuple[Any, Any]:
        if event.anchor not in self.anchors:
            raise YamlError(event.start_mark, f"*{event.anchor} has no anchor above it; if it is text, quote it")
        value, places, weight, height = self.anchors[event.anchor]
        self.weight += weight
        self.deepest = max(self.deepest, depth + height)
        if self.weight > self.allowance or self.deepest > MAX_DEPTH:
            raise YamlError(event.start_mark, "aliases make this file too large or too deep; use fewer of them")
        return value, places

    def scalar(self, event: Any, path: Path) -> Any:
        text: str = event.value
        tag = event.tag and event.tag.removeprefix("tag:yaml.org,2002:")
        try:
            if tag == "binary":
                return base64.b64decode(text).decode()
            if tag not in ("int", "float", "bool", "null") and (tag or event.style):
                return text
            value = resolve(text)
        except ValueError as error:
            raise YamlError(event.start_mark, str(error)) from None
        if value is not None and value is not text and not tag and (doubt := surprise(text, value)):
            self.notes.append(Note(path, "unquoted", doubt))
        return value

    def sequence(self, path: Path) -> tuple[Any, Any]:
        items: list[Any] = []
        places = {}
        while type(event := self.next()) is not events.SequenceEndEvent:
            value, below = self.node(event, (*path, len(items)))
            places[len(items)] = event.start_mark, below
            items.append(value)
        return items, places

    def mapping(self, path: Path) -> tuple[Any, Any]:
        fields: dict[str, Any] = {}
        places: dict[str, Place] = {}
        written: set[str] = set()
        while type(event := self.next()) is not events.MappingEndEvent:
            key = self.key(event, path)
            if key == "<<" and not getattr(event, "style", None):
                self.merge(event, path, fields, places)
                continue
            if key in written:
                self.notes.append(Note((*path, key), "repeated-key", "the key is repeated, and only this one counts"))
            written.add(key)
            fields[key], below = self.node(self.next(), (*path, key))
            places[key] = event.start_mark, below
        return fields, places

    def key(self, event: Any, path: Path) -> str:
        noted = len(self.notes)
        key, _ = self.node(event, (*path, ""))
        if isinstance(key, str):
            return key
        if key is None or isinstance(key, dict | list):
            hint = "if this is a Helm template, pipe in `helm template` instead" if key else "put it in quotes"
            raise YamlError(event.start_mark, f"a key must be text; {hint}")
        if len(self.notes) > noted:
            self.notes[-1] = self.notes[-1]._replace(path=(*path, as_key(key)), written=event.value)
        return as_key(key)

    def merge(self, event: Any, path: Path, fields: dict[str, Any], places: dict[str, Place]) -> None:
        """As in kubectl, a merge also overrides the keys that stand above it."""
        value, below = self.node(self.next(), (*path, "<<"))
        sources = [(item, below[n][1]) for n, item in enumerate(value)] if isinstance(value, list) else [(value, below)]
        for source, source_places in reversed(sources):
            if not isinstance(source, dict):
                raise YamlError(event.start_mark, "`<<` needs a map, or a list of maps")
            fields |= source
            places |= source_places
