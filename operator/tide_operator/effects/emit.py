"""The `emit` effect."""

from typing import Any

from tide_core.effect import Context
from tide_core.engine.attempt import emitted_fact
from tide_core.errors import PermanentError, TideError
from tide_core.model.reflex import Emit
from tide_operator.kinds import EffectKind
from tide_operator.outbound import Outbound


class EmitEffect(EffectKind, Emit):
    """Stores a fact: a signal with its `payload`, or a write to an entity with its `op` and `row`."""

    templates = frozenset({"payload", "row", "after", "dedupeKey"})
    offline = True

    def declared(self) -> dict[str, list[str]]:
        return {"emits": [self.signal] if self.signal else [], "writes": [self.entity] if self.entity else []}

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> None:
        try:
            ctx.emit(emitted_fact(input, ctx.now))
        except (ValueError, TideError) as error:
            raise PermanentError(f"emit: {error}") from None
