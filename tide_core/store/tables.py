"""How the ledger's rows lie in tables."""

from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from tide_core.model.ledger import Definition, Receipt, ReflexState, Run, StoredFact, Task

Row = TypeVar("Row", StoredFact, Run, Task, ReflexState, Definition, Receipt)


class Table(Generic[Row]):
    def __init__(self, name: str, row: type[Row], changes_from: str, key: tuple[str, ...] = ("id",)) -> None:
        self.name = name
        self.row: type[Row] = row
        self.key = key
        self.columns = tuple(field.name for field in fields(row))
        # An update leaves the others as they are, so it need not carry a payload again.
        self.changing = self.columns[self.columns.index(changes_from) :]
        self.values: Callable[[Row], tuple[Any, ...]] = attrgetter(*self.columns)
        self.key_of: Callable[[Row], Any] = attrgetter(*key)

    def copy(self, row: Row) -> Row:
        return self.row(*self.values(row))


FACTS = Table("facts", StoredFact, changes_from="early")
RUNS = Table("runs", Run, changes_from="state")
TASKS = Table("tasks", Task, changes_from="state", key=("run_id", "seq"))
STATES = Table("reflexes", ReflexState, changes_from="identity")
DEFINITIONS = Table("definitions", Definition, changes_from="document_json")
RECEIPTS = Table("receipts", Receipt, changes_from="at")
TABLES: tuple[Table[Any], ...] = (FACTS, RUNS, TASKS, STATES, DEFINITIONS, RECEIPTS)
