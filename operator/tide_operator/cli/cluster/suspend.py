"""`tide suspend` and `tide resume`."""

from typing import Annotated

from cyclopts import Parameter

from tide_operator.cli.cluster.options import HERE, Everywhere, Selector, Where, connect, reflex_name
from tide_operator.errors import Failure, Misuse
from tide_operator.resources.base import REFLEX

All = Annotated[bool, Parameter(name="--all", help="Every Reflex of the namespace.")]


async def suspend(
    *names: str, selector: Selector = None, every: All = False, everywhere: Everywhere = False, where: Where = HERE
) -> None:
    """Set `spec.suspend`: open work finishes, and no more starts. The time spent suspended is not made up.

    Parameters
    ----------
    names
        The Reflexes.
    """
    await _set(True, names, selector, every, everywhere, where)


async def resume(
    *names: str, selector: Selector = None, every: All = False, everywhere: Everywhere = False, where: Where = HERE
) -> None:
    """Let suspended Reflexes run again, from now on. `tide backfill` runs what was missed.

    Parameters
    ----------
    names
        The Reflexes.
    """
    await _set(False, names, selector, every, everywhere, where)


async def _set(
    suspended: bool, names: tuple[str, ...], selector: str | None, every: bool, everywhere: bool, where: Where
) -> None:
    if bool(names) + bool(selector) + every != 1:
        raise Misuse("pass the names of Reflexes, or -l SELECTOR, or --all")
    if names and everywhere:
        raise Misuse("names do not go together with -A; pass -n")
    names = tuple(map(reflex_name, names))
    async with connect(where) as (client, namespace):
        for name in names:  # one wrong name, and nothing changes
            await client.reflex(namespace, name)
        chosen = [(namespace, name) for name in names] or await client.names(
            None if everywhere else namespace, selector
        )
        if not chosen:
            raise Failure(f"no Reflex {'matches' if selector else 'exists'}{'' if everywhere else f' in {namespace}'}")
        for each, name in chosen:
            # Removing the field on resume leaves the spec as it was written.
            await client.kube.patch(REFLEX, each, name, {"spec": {"suspend": suspended or None}})
            print(f"reflex.tide.dev/{name}{f' in {each}' * everywhere} {'suspended' if suspended else 'resumed'}")
