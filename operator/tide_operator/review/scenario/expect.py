"""Holding what a Reflex did against what the scenario expects."""

import json
from collections.abc import Iterator
from typing import Any

from tide_core.model.base import format_instant
from tide_core.model.ledger import Run
from tide_operator.resources.base import brief
from tide_operator.review.documents import Path
from tide_operator.review.scenario.model import Expected
from tide_operator.review.scenario.stage import Seen

_Miss = tuple[Path, str]


def misses(expected: Expected, seen: Seen) -> Iterator[_Miss]:
    runs = [_facts_of(run) for run in seen.runs.values()]
    if isinstance(expected.runs, list):
        wanted = [run.model_dump(mode="json", exclude_unset=True) for run in expected.runs]
        yield from _compare(wanted, runs, ("runs",))
    elif expected.runs is not None and expected.runs != (started := sum(run["result"] != "Skipped" for run in runs)):
        skipped = f", and {len(runs) - started} skipped" if len(runs) > started else ""
        yield ("runs",), f"expected {expected.runs}, found {started}{skipped}"
    if expected.attempts is not None:
        yield from _compare(expected.attempts, len(seen.inputs), ("attempts",))
    for key, given, found in (("inputs", expected.inputs, seen.inputs), ("queries", expected.queries, seen.queries)):
        if given is not None:
            yield from _compare(given, found, (key,))


def _facts_of(run: Run) -> dict[str, Any]:
    return {
        "result": run.result,
        "at": format_instant(run.created_at),
        "key": run.cause.removeprefix("occurrence:") if run.cause.startswith("occurrence:") else None,
        "reason": run.reason,
        "total": run.total,
        "done": run.done,
        "failed": run.failed,
    }


def _compare(wanted: Any, found: Any, path: Path) -> Iterator[_Miss]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, item in wanted.items():
            if key in found:
                yield from _compare(item, found[key], (*path, key))
            else:
                yield (*path, key), f"expected {_json(item)}, found no such key among {_json(list(found))}"
    elif isinstance(wanted, list) and isinstance(found, list):
        if len(wanted) != len(found):
            yield path, f"expected a list of {len(wanted)}, found {len(found)}: {_json(found)}"
        else:
            for place, pair in enumerate(zip(wanted, found, strict=True)):
                yield from _compare(*pair, (*path, place))
    elif wanted != found or isinstance(wanted, bool) != isinstance(found, bool):
        yield path, f"expected {_json(wanted)}, found {_json(found)}"


def _json(value: Any) -> str:
    return brief(json.dumps(value, ensure_ascii=False), 600)
