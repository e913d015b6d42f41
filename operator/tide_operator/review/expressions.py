"""Templates that load, and then fail or send the wrong text when they first run."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from tide_core.model.base import shown
from tide_core.model.fact import Manual, RunFact, Signal, Write
from tide_core.model.problems import did_you_mean
from tide_core.model.reflex import Reflex
from tide_core.templates import Source, split
from tide_core.templates.analysis import analyse
from tide_core.templates.values import Reads
from tide_operator.resources.reflex import spec_path
from tide_operator.review.documents import Path

Doubt = tuple[str, Path, str]  # the rule, the field below `spec`, the message

_VARIABLE = r"(?:params|occurrence|facts?|rows?|task|output)"
_EXPRESSION = re.compile(rf"\$\{{\s*{_VARIABLE}[.\[]")
_FOREIGN = re.compile(rf"(?:\{{\{{\s*\.?|\$\(?)({_VARIABLE}(?:\.\w+)+)")
_OPTIONAL = re.compile(r"\bhas\s*\(|[.\[]\s*\?|\bin\b")
_NEAR, _LISTED = 200, 20  # keys that are searched for a near one, and that a message lists

# The keys that each variable has. `...` stands for data, which may have any.
_OCCURRENCE = dict.fromkeys(("key", "at", "lagSeconds", "slot", "previous", "lastSuccess"), ...)
_TASK = dict.fromkeys(("key", "attempt"), ...)
_FACTS: dict[type, dict[str, Any]] = {
    kind: {"id": ...} | {field.alias or name: ... for name, field in kind.model_fields.items()}
    for kind in (Manual, RunFact, Signal, Write)
}
_FACTS[RunFact] |= {"stats": dict.fromkeys(("total", "done", "failed", "cancelled"), ...), "occurrence": _OCCURRENCE}


def doubts(reflex: Reflex) -> Iterator[Doubt]:
    """For a reflex whose templates compile."""
    fact = reflex.trigger.fact
    kind = Manual if fact is None else Write if fact.entity else RunFact if fact.run else Signal
    known = {"params": reflex.params, "occurrence": _OCCURRENCE, "task": _TASK, "fact": _FACTS[kind]}
    for path, parts in _templates(reflex):
        in_job = reflex.effect.name == "job" and path[:3] == ("effect", "input", "spec")
        for part in parts:
            for rule, message in _in_job_spec(part) if in_job else _in_template(part, known):
                yield rule, spec_path(path, reflex.effect.name)[1:], message


def texts(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*path, key))


def _templates(reflex: Reflex) -> Iterator[tuple[Path, list[str | Source]]]:
    policy = reflex.policy
    conditions: dict[Path, str | None] = {("when",): reflex.when}
    templates: dict[Path, Any] = {
        ("select", "query"): reflex.select and reflex.select.query,
        ("effect", "input"): reflex.effect.input,
        ("policy", "concurrencyKey"): policy.concurrency_key,
        ("policy", "coalesce", "key"): policy.coalesce and policy.coalesce.key,
    }
    for n, step in enumerate(reflex.effect.then):
        conditions["effect", "then", n, "when"] = step.when
        templates["effect", "then", n, "emit"] = step.emit.model_dump()
    for path, condition in conditions.items():
        if condition:
            yield path, split(condition) if condition.lstrip().startswith("${") else [Source(condition)]
    for root, template in templates.items():
        yield from ((path, split(text)) for path, text in texts(template, root) if "$" in text or "{{" in text)


def _in_job_spec(part: str | Source) -> Iterator[tuple[str, str]]:
    if isinstance(part, str) and _EXPRESSION.search(part):
        yield "not-a-template", "a Job's spec is not a template; pass the value in `job.env`, and use $(NAME)"


def _in_template(part: str | Source, known: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if isinstance(part, Source):
        for message in _missing(_needed(part.text), known, ""):
            yield "no-such-key", message
    elif foreign := _FOREIGN.search(part):
        yield "not-a-template", f"{shown(foreign[0])} is sent as it is; for its value, write ${{{foreign[1]}}}"


@lru_cache(maxsize=4096)
def _needed(expression: str) -> Reads:
    """What it reads; nothing, if it may be ready for a key to be missing."""
    if _OPTIONAL.search(expression):
        return {}
    return analyse(expression, ("params", "occurrence", "task", "fact")).reads


def _missing(reads: Reads, value: Mapping[str, Any], name: str) -> Iterator[str]:
    for key, below in reads.items():
        if key not in value:
            keys = [*islice(value, _NEAR)]
            advice = did_you_mean(key, keys) or f"; it has {', '.join(keys[:_LISTED]) or 'no keys'}"
            yield f"`{name}` has no key {shown(key)}, so this fails when it runs{advice}"
        elif below and isinstance(value[key], Mapping):
            yield from _missing(below, value[key], f"{name}.{key}".removeprefix("."))
