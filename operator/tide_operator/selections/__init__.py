"""`spec.select`. A new selection is one file here and one field of `SelectSpec`."""

from typing import Any, Literal

from tide_core.model.base import Name
from tide_operator.kinds import OneKind, SelectKind
from tide_operator.selections.http import HttpSelection
from tide_operator.selections.items import ItemsSelection
from tide_operator.selections.kubernetes import KubernetesSelection
from tide_operator.selections.sql import SqlSelection


class SelectSpec(OneKind[SelectKind]):
    """The rows that a run works on: exactly one source, and how its rows become tasks."""

    items: ItemsSelection | None = None
    """A list, or a template for one."""
    sql: SqlSelection | None = None
    """The rows of a Postgres query."""
    http: HttpSelection | None = None
    """A list from a JSON API."""
    kubernetes: KubernetesSelection | None = None
    """Objects of this namespace."""

    mode: Literal["each", "batch"] = "each"
    """`each` (the default) makes a task for each row; `batch` makes one task with all of them."""
    unit_key: Name | None = None
    """The column that names a row, such as `id`. Required with `mode: each`."""

    def selection(self) -> dict[str, Any]:
        """The engine's `select` document."""
        rest = self.model_dump(mode="json", include={"mode", "unit_key"}, exclude_defaults=True)
        return {"query": {self.key: self.kind.template()}, **rest}
