"""The fields whose meaning differs between two documents."""

from collections.abc import Iterator
from typing import Any

from tide_core.templates import Source, TemplateError, split
from tide_core.templates.syntax import TOKEN
from tide_operator.review.diff.change import FieldChange

_NOT_TEMPLATES = ("params", "effect.job.spec")


def changed_fields(before: Any, after: Any, path: str = "") -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            below = f"{path}.{key}" if path else key
            if before.get(key) is None and after.get(key) is None and (key in before) != (key in after):
                yield FieldChange(below, *("null" if key in side else None for side in (before, after)))
            yield from changed_fields(before.get(key), after.get(key), below)
    elif isinstance(before, list) and isinstance(after, list) and (pairs := _paired(before, after)) is not None:
        for label, old, new in pairs:
            yield from changed_fields(old, new, f"{path}[{label}]")
    elif _meaning(before, path) != _meaning(after, path):
        yield FieldChange(path, before, after)


def _paired(before: list[Any], after: list[Any]) -> list[tuple[Any, Any, Any]] | None:
    """Maps by their names where they have them, as containers do, or else by place. None for other lists."""
    if not all(isinstance(item, dict) for item in (*before, *after)):
        return None
    old, new = ({str(item.get("name")): item for item in items} for items in (before, after))
    distinct = len(old) == len(before) and len(new) == len(after) and "None" not in {*old, *new}
    if distinct and [name for name in old if name in new] == [name for name in new if name in old]:
        return [(name, old.get(name), new.get(name)) for name in {**old, **new}]
    by_place = dict(enumerate(before)), dict(enumerate(after))
    return [(n, by_place[0].get(n), by_place[1].get(n)) for n in range(max(len(before), len(after)))]


def _meaning(value: Any, path: str) -> Any:
    """Equal for values that differ only in the spacing or the quotes of an expression."""
    if isinstance(value, dict):
        return {key: _meaning(item, path) for key, item in value.items()}
    if isinstance(value, list):
        return [_meaning(item, path) for item in value]
    if not isinstance(value, str) or path.startswith(_NOT_TEMPLATES):
        return type(value), value
    if path.endswith(".sql.statement"):
        return value.strip()
    if path == "when" or (path.startswith("effect.then[") and path.endswith("].when")):
        value = value.strip() if value.lstrip().startswith("${") else f"${{{value}\n}}"
    try:
        return tuple(_tokens(part) if isinstance(part, Source) else part for part in split(value))
    except TemplateError:
        return value


def _tokens(source: Source) -> list[str]:
    words = (token[0] for token in TOKEN.finditer(source.text) if token.lastgroup != "space")
    return [
        word.replace('"', "'") if word[0] == '"' and "'" not in word and "\\" not in word else word for word in words
    ]
