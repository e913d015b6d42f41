"""Gives the engine its `effects` and its `select`."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from functools import cache
from typing import Any

from tide_core.effect import Effect, Select, SelectContext
from tide_operator.effects import EffectSpec
from tide_operator.effects.handler import PREFIX, HandlerError
from tide_operator.kinds import Row
from tide_operator.outbound import Outbound
from tide_operator.selections import SelectSpec


def wire(
    outbound: Outbound | None = None,
    handlers: Mapping[str, Effect] | None = None,
    confine: Mapping[str, Collection[str]] | None = None,
) -> tuple[Callable[[str | None], Mapping[str, Effect]], Select]:
    """`confine` names, for some of the handlers, the only namespaces that have them.

    Without `outbound` the table is the same, but a kind that would reach outside fails instead.
    """
    way_out, installed, limits = outbound or Outbound(), handlers or {}, confine or {}
    # A misspelt name would leave the real handler open to every namespace.
    if unknown := sorted(limits.keys() - installed.keys()):
        raise HandlerError(
            f"cannot confine {', '.join(unknown)}: no such handler; installed: {', '.join(installed) or 'none'}"
        )
    built_in = {key: kind.effect(way_out) for key, kind in EffectSpec.kinds().items() if key != "handler"}

    @cache
    def table(names: tuple[str, ...]) -> Mapping[str, Effect]:
        return built_in | {PREFIX + name: installed[name] for name in names}

    def effects(namespace: str | None) -> Mapping[str, Effect]:
        return table(tuple(name for name in installed if name not in limits or namespace in limits[name]))

    def select(query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        ((key, rendered),) = query.items()
        return SelectSpec.kinds()[key].rows(way_out, rendered, ctx)

    return effects, select
