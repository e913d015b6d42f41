"""The `sql` effect."""

from types import MappingProxyType
from typing import Any

from tide_core.effect import Context, SelectContext
from tide_operator.kinds import EffectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.statement import Statement
from tide_operator.outbound.values import namespace_of


class SqlEffect(EffectKind, Statement):
    """Runs one Postgres statement. Its output is `{count, rows}`."""

    blind = True
    # Attempts share a few connections, and the wait for one counts towards their timeout.
    policy_defaults = MappingProxyType({"concurrency": 100})

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> Any:
        query = await outbound.postgres.query(namespace_of(ctx.identity), input)
        return await query.execute(cause=f"task:{ctx.task_id}")

    @classmethod
    async def preview(cls, outbound: Outbound, input: Any, ctx: SelectContext) -> Any:
        shown = {"statement": input["statement"], "args": input.get("args", [])}
        if not outbound.online:
            return shown
        query = await outbound.postgres.query(namespace_of(ctx.identity), input)
        return shown | await query.describe()
