"""The `log` effect."""

import logging
from typing import Any

from tide_core.effect import Context
from tide_core.model.base import Text
from tide_core.templates import as_text
from tide_operator.kinds import EffectKind
from tide_operator.outbound import Outbound

logger = logging.getLogger("tide.effect.log")
MAX_LOGGED = 8192


class LogEffect(EffectKind):
    """Writes a line to the operator's log. Its output is `{message}`."""

    templates = frozenset({"message"})
    offline = True

    message: Text
    """A template for the line."""

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> Any:
        line = as_text(input["message"])
        if len(line) > MAX_LOGGED:
            line = f"{line[:MAX_LOGGED]}… (cut; the task's output has it all)"
        logger.info("%s", line, extra={"reflex": ctx.reflex_id, "run": ctx.run_id, "task": ctx.task_id})
        return {"message": input["message"]}
