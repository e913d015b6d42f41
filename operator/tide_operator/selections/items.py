"""The `items` selection."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from pydantic import GetJsonSchemaHandler, model_serializer, model_validator
from pydantic_core import CoreSchema

from tide_core.effect import SelectContext
from tide_core.errors import PermanentError
from tide_core.model.base import Json, shown
from tide_operator.kinds import Row, SelectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.values import type_name


def as_rows(items: object, field: str) -> Iterator[Row]:
    """An item that is not a map becomes the row `{value: item}`."""
    if not isinstance(items, list):
        raise PermanentError(f"{field} must give a list, but gave {type_name(items)}")
    return (item if isinstance(item, dict) else {"value": item} for item in items)


class ItemsSelection(SelectKind):
    """Written as its bare value: a list, or a template for one."""

    value: Json

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: object) -> dict[str, object]:
        if not (isinstance(value, list) or (isinstance(value, str) and "${" in value)):
            raise ValueError(f"{shown(value)} is not a list; write one, or a template such as ${{params.regions}}")
        return {"value": value}

    @model_serializer
    def template(self) -> Any:
        return self.value

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler, /) -> dict[str, Any]:
        return {}

    @classmethod
    async def rows(cls, outbound: Outbound, query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        for row in as_rows(query, "select.items"):
            yield row
