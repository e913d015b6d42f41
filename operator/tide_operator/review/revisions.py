"""Manifests as they are in a git revision."""

import io
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePath

from tide_operator.errors import Failure, Misuse
from tide_operator.review.manifests import ABOUT_TIDE, MAX_FILE, SCENARIOS, Reading, mentions, read, wanted


def is_path(side: str) -> bool:
    return side == "-" or os.path.exists(side)  # noqa: PTH110 (false, not an error, for a name that is too long)


def read_sides(old: str, new: str, paths: Sequence[str], namespace: str) -> tuple[Reading, Reading]:
    """Each side is a path, `REVISION` or `REVISION:PATH`. A bare revision is narrowed to `paths` or the other side."""
    if old == new == "-":
        raise Misuse("only one side can be standard input")

    def side(name: str, other: str) -> Reading:
        if is_path(name):
            return read([name], namespace, ABOUT_TIDE)
        revision, colon, inner = name.partition(":")
        beside = other != "-" and is_path(other) and Path(other).resolve().is_relative_to(Path.cwd().resolve())
        return read_revision(revision, [inner or "."] if colon else paths or [other if beside else "."], namespace)

    sides = side(old, new), side(new, old)
    if paths and is_path(old) and is_path(new):
        raise Misuse("--path narrows a revision, but both sides are paths; name the folders themselves")
    for path in paths:  # a slip in its name must not pass for no change
        if not is_path(path) and not any(each.manifests or each.problems for each in sides):
            raise Misuse(f"--path {path}: neither side has manifests there")
    return sides


def read_revision(revision: str, paths: Sequence[str], namespace: str) -> Reading:
    """Paths are relative to the current folder. One that the revision does not have is empty."""
    try:
        tree = _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
    except (Failure, FileNotFoundError) as error:
        hint = "in a shallow clone, fetch it first"
        raise Misuse(f"{revision} is neither a path nor a git revision here ({error}); {hint}") from None
    blobs: dict[str, tuple[bytes, bool]] = {}
    reading = Reading()
    for path in map(os.path.relpath, paths):
        for entry in filter(None, _git("--literal-pathspecs", "ls-tree", "-rlz", tree, "--", path).split(b"\0")):
            facts, _, name = entry.partition(b"\t")
            mode, _, blob, size = facts.split()
            file = os.fsdecode(name)
            named = file == path
            if mode.startswith(b"100") and (named or _found(PurePath(os.path.relpath(file, path)))):
                if int(size) <= MAX_FILE:
                    blobs[file] = blob, named
                else:
                    reading.too_large(file)
    stream = io.BytesIO(_git("cat-file", "--batch", input=b"".join(blob + b"\n" for blob, _ in blobs.values())))
    for file, (_, named) in blobs.items():
        data = stream.read(int(stream.readline().split()[2]) + 1)[:-1]
        if named or mentions(data, ABOUT_TIDE):
            reading.add(file, data, namespace)
    return reading


def _found(path: PurePath) -> bool:
    return wanted(path) and not path.name.endswith(SCENARIOS)


def _git(*arguments: str, input: bytes = b"") -> bytes:
    result = subprocess.run(["git", *arguments], input=input, capture_output=True, check=False)
    if result.returncode:
        raise Failure("git: " + result.stderr.decode(errors="replace").strip().removeprefix("fatal: "))
    return result.stdout
