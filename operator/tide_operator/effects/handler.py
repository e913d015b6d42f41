"""The `handler` effect: Python code that the installer has put into the operator."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from tide_core.effect import Effect
from tide_core.model.base import Json, Name
from tide_operator.errors import Failure
from tide_operator.kinds import EffectKind

ENTRY_POINT = "tide.effects"
PREFIX = "handler:"  # so that no handler can take the place of a built-in effect


class HandlerEffect(EffectKind):
    """Calls a Python `Effect` in the operator's process."""

    name: Name
    """The name under which the handler is installed. Not a template."""
    input: Json = Field(default_factory=dict)
    """A template, whose value goes to the handler."""

    def effect_name(self, key: str) -> str:
        return PREFIX + self.name

    def template(self) -> Any:
        return self.input


class HandlerError(Failure):
    """The handlers are not installed properly."""


def find_handlers(modules: Iterable[str] = ()) -> dict[str, Effect]:
    """The handlers of the `tide.effects` entry point and of `modules`, by name."""
    handlers: dict[str, Effect] = {}
    sources: dict[str, str] = {}
    for source, name, effect in (*_installed(), *(found for module in modules for found in _in_module(module))):
        if not isinstance(effect, Effect):
            raise HandlerError(f"{source}: {name} is a {type(effect).__name__}; wrap it in tide_core.Effect(run=...)")
        if handlers.setdefault(name, effect) is not effect:
            raise HandlerError(f"{sources[name]} and {source} both have a handler {name}; rename one")
        sources[name] = source
    return handlers


def _installed() -> Iterator[tuple[str, str, object]]:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT):
        source = f"entry point {entry.value}"
        try:
            yield source, entry.name, entry.load()
        except Exception as error:
            raise HandlerError(f"{source} cannot be loaded: {type(error).__name__}: {error}") from error


def _in_module(name: str) -> Iterator[tuple[str, str, object]]:
    """Its `effects` mapping or, if it has none, each of its top-level `Effect`s."""
    source = f"--handlers {name}"
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # a console script, unlike `python -m`, does not look there
    try:
        members = vars(importlib.import_module(name))
    except Exception as error:
        hint = "; name a module, as in billing.handlers" if name.endswith(".py") else ""
        raise HandlerError(f"{source} cannot be imported: {type(error).__name__}: {error}{hint}") from error
    effects = members.get("effects")
    if not isinstance(effects, Mapping):
        effects = {key: value for key, value in members.items() if isinstance(value, Effect)}
    if not effects:
        raise HandlerError(f'{source} has no handlers; give it `effects = {{"name": Effect(run=...)}}`')
    return ((source, key, effect) for key, effect in effects.items())
