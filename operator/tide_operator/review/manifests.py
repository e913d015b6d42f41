"""Kubernetes objects from files, folders and standard input."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from tide_operator.errors import Misuse
from tide_operator.review.documents import Document, Note, YamlError, parse
from tide_operator.review.findings import Finding, Severity

MAX_FILE = 32 * 2**20
STDIN = "<stdin>"
SCENARIOS = (".test.yaml", ".test.yml")
TIDE_KINDS = ("Reflex", "Intake", "ReflexRequest")
ABOUT_TIDE = (b"tide.dev", b"kind: Reflex", b"kind: Intake")


@dataclass(frozen=True, slots=True)
class Manifest:
    """One object. Parts of `body` may be shared through aliases: copy before changing it."""

    document: Document
    file: str
    namespace: str

    @property
    def body(self) -> dict[str, Any]:
        body: dict[str, Any] = self.document.value
        return body

    @property
    def kind(self) -> str:
        return str(self.body.get("kind", ""))

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion", "")).partition("/")[0]

    @property
    def name(self) -> str:
        return _metadata(self.body, "name")

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}"

    def finding(self, severity: Severity, rule: str, path: Iterable[str | int], message: str) -> Finding:
        return Finding(self.file, *self.document.locate(path), severity, rule, message, title(self.kind, self.id))


def title(kind: str, id: str) -> str:
    return f"{kind[:80]} {'with no name' if id.endswith('/') else id[:320].removeprefix('/')}".strip()


@dataclass(slots=True)
class Reading:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)  # all errors

    def add(self, file: str, data: bytes, namespace: str) -> None:
        for document in self.documents(file, data):
            self._unfold(document, file, namespace)

    def documents(self, file: str, data: bytes) -> list[Document]:
        if len(data) > MAX_FILE:
            self.too_large(file)
            return []
        try:
            return parse(data)
        except YamlError as error:
            self.problems.append(Finding(file, error.line, error.column, "error", "yaml", str(error)))
            return []

    def too_large(self, file: str) -> None:
        message = f"the file is larger than {MAX_FILE >> 20} MiB; split it, or leave it out"
        self.problems.append(Finding(file, 1, 1, "error", "yaml", message))

    def _unfold(self, document: Document, file: str, namespace: str) -> None:
        body = document.value
        if isinstance(body, list) and any(isinstance(item, dict) and "apiVersion" in item for item in body):
            message = "kubectl does not read a bare list; put `---` between the objects, or use `kind: List`"
            self.problems.append(Finding(file, *document.locate(()), "error", "yaml", message))
        if not isinstance(body, dict):
            return
        manifest = Manifest(document, file, _metadata(body, "namespace") or namespace)
        if manifest.kind.endswith("List") and isinstance(body.get("items"), list):
            for item in _items(document.item("items")):
                self._unfold(item, file, namespace)
        elif body.get("apiVersion") and body.get("kind"):
            self.manifests.append(manifest)
        elif manifest.kind in TIDE_KINDS or any(str(value).startswith("tide.dev/") for value in _texts(body)):
            missing = "apiVersion" if manifest.kind else "kind"
            self.problems.append(manifest.finding("error", "invalid", (), f"{missing}: is required; add it"))


def _items(items: Document) -> Iterator[Document]:
    notes: defaultdict[Any, list[Note]] = defaultdict(list)
    for note in items.notes:
        notes[note.path[:1]].append(note)
    for n in range(len(items.value)):
        yield Document(items.value, items.place, notes[n,]).item(n)


def _texts(body: dict[str, Any]) -> Iterator[str]:
    return (value for value in body.values() if isinstance(value, str))


def _metadata(body: dict[str, Any], key: str) -> str:
    metadata = body.get("metadata")
    value = metadata.get(key) if isinstance(metadata, dict) else None
    return str(value) if isinstance(value, str | int | float) else ""


def read(paths: Iterable[str | Path], namespace: str = "default", about: Iterable[bytes] = ()) -> Reading:
    """Every object in these files and folders (`-` is standard input), with `List`s unfolded.

    With `about`, a file that is found in a folder is read only if it holds one of these words.
    """
    reading = Reading()
    for file, named in files(paths):
        if named or not file.endswith(SCENARIOS):
            data = load(file)
            if named or mentions(data, about):
                reading.add(file, data, namespace)
    return reading


def mentions(data: bytes, words: Iterable[bytes]) -> bool:
    text = data.replace(b"\0", b"")  # so that UTF-16 matches too
    return not words or any(word in text for word in words)


def load(file: str) -> bytes:
    """The bytes of a file, or enough to tell that it is too large."""

    def start(stream: BinaryIO) -> bytes:
        return stream.read(MAX_FILE + 1)

    if file == STDIN:
        return start(sys.stdin.buffer)
    with Path(file).open("rb") as stream:
        return start(stream)


def wanted(path: PurePath) -> bool:
    """Whether a file at this path below a folder is read."""
    return path.suffix.lower() in (".yaml", ".yml", ".json") and not any(map(_hidden, path.parts))


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


def files(paths: Iterable[str | Path]) -> list[tuple[str, bool]]:
    """Each file once, and whether it was named rather than found in a folder."""
    found: dict[str, tuple[str, bool]] = {}
    for path in map(Path, paths):
        if str(path) == "-":
            found["-"] = STDIN, True
        elif path.is_dir():
            for folder, folders, names in os.walk(path):
                folders[:] = sorted(name for name in folders if not _hidden(name))
                for name in sorted(names):
                    if wanted(PurePath(name)) and (file := Path(folder, name)).is_file():
                        found.setdefault(os.path.realpath(file), (str(file), False))
        elif path.exists():
            found[os.path.realpath(path)] = str(path), True
        else:
            raise Misuse(f"there is no file or folder {path}")
    return list(found.values())
