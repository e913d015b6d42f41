"""The fields that the `sql` effect and selection share."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from tide_core.model.base import Json
from tide_core.model.reflex import Filled
from tide_operator.kinds import Kind
from tide_operator.outbound.refs import Connection, SecretKeyRef

# Strings, quoted names, comments and dollar quotes. Each may run to the end, so that no match is tried twice.
_QUOTED = re.compile(
    r"""\b[eE]'(?:\\.|[^'\\])*+'?|'[^']*+'?|"[^"]*+"?|--[^\n]*+|/\*.*?(?:\*/|$)|(\$(?:[A-Za-z_]\w*+)?\$).*?(?:\1|$)""",
    re.DOTALL,
)


class Statement(Kind):
    templates = frozenset({"args"})

    connection: Connection
    """The database."""
    statement: Filled
    """One SQL statement, with $1, $2... for its `args`. Never a template."""
    args: Annotated[tuple[Json, ...], Field(max_length=1000)] = ()
    """A template for each parameter. Text binds to any type, a list to an array, and any value to json."""

    @field_validator("statement")
    @classmethod
    def _no_template(cls, statement: str) -> str:
        # Outside quotes, `${` is never SQL. Inside them it is somebody's text.
        if "${" in _QUOTED.sub("", statement):
            raise ValueError("is not a template; write $1 there, and put the expression in `args`")
        return statement

    def secret_refs(self) -> list[SecretKeyRef]:
        return self.connection.secret_refs()
