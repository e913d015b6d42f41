"""The `sql` selection."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from tide_core.effect import SelectContext
from tide_operator.kinds import Row, SelectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.statement import Statement
from tide_operator.outbound.values import namespace_of


class SqlSelection(SelectKind, Statement):
    """Streams the rows of one query, in a read-only transaction."""

    @classmethod
    async def rows(cls, outbound: Outbound, query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        prepared = await outbound.postgres.query(namespace_of(ctx.identity), query)
        async with aclosing(prepared.batches()) as batches:
            async for batch in batches:
                for row in batch:
                    yield row
