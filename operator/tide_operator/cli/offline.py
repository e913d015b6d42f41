"""What the commands that need no cluster share."""

import gc
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any

from cyclopts import Parameter

from tide_core.model.base import parse_instant
from tide_operator.errors import Misuse
from tide_operator.review.catalog import Catalog, catalog
from tide_operator.review.findings import Finding
from tide_operator.review.manifests import ABOUT_TIDE, read

Paths = Annotated[
    str, Parameter(name="PATH", allow_leading_hyphen=False, help="Files, folders, or `-` for standard input.")
]
Namespace = Annotated[str, Parameter(name=("--namespace", "-n"), help="The namespace of objects that name none.")]
Handlers = Annotated[
    tuple[str, ...],
    Parameter(
        show_default=False,
        help="A Python module with the operator's handlers; repeatable. With none, any handler is taken to exist.",
    ),
]
At = Annotated[str | None, Parameter(name=("--from", "--at"), help="An instant to take as the present.")]
OUTPUT = Parameter(name=("--output", "-o"), help="The form of the output.")


@contextmanager
def uncollected() -> Iterator[None]:
    """All that a command reads lives to its end, so looking for garbage would only add a third to its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def required(paths: Sequence[str]) -> Sequence[str]:
    if not paths:
        raise Misuse("name a file or a folder, or `-` for standard input")
    return paths


@uncollected()
def open_catalog(paths: Sequence[str], namespace: str, handlers: Sequence[str]) -> Catalog:
    return catalog(read(required(paths), namespace, ABOUT_TIDE), handlers)


def left_out(errors: Iterable[Finding]) -> int:
    """Say what an answer lacks. Returns the exit code."""
    sys.stdout.flush()
    lines = sorted(errors)
    for error in lines:
        print(error, file=sys.stderr)
    return int(bool(lines))


def present(at: str | None) -> datetime:
    try:
        now = datetime.now(UTC).replace(microsecond=0) if at is None else parse_instant(at)
    except ValueError as error:
        raise Misuse(f"--from: {error}") from None
    if not 1900 <= now.year <= 9000:
        raise Misuse(f"--from: {at} is out of range; choose a year from 1900 to 9000")
    return now


def print_data(data: Any, output: str = "json") -> None:
    if output == "yaml":
        from tide_operator.review.writer import dump

        print(dump([data]), end="")
    else:
        print(json.dumps(data, indent=2))
