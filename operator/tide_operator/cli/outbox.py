"""`tide outbox-sql`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from tide_operator.intakes import outbox_sql as sql
from tide_operator.resources.intake import OUTBOX_SCHEMA


def outbox_sql(
    *tables: str,
    table: list[str] | None = None,
    op: list[Literal["insert", "update", "delete"]] | None = None,
    omit: list[str] | None = None,
    reader: list[str] | None = None,
    writer: list[str] | None = None,
    schema: str = OUTBOX_SCHEMA,
    notify: Annotated[bool, Parameter(negative="--no-notify")] = True,
) -> None:
    """Print the SQL that sets up an outbox in an application's database.

    Put it in a migration, or pipe it to `psql --single-transaction`. Running it again is safe.

    Parameters
    ----------
    tables
        Tables whose rows become facts, named as in SQL.
    table
        The same, as an option. Repeat it for more.
    op
        Capture only this operation. Repeat it for more; all three by default.
    omit
        A column to leave out of the facts. Repeat it for more.
    reader
        The role that the Intake connects as, if it is not the one that runs this SQL.
    writer
        A role that may call write() and signal(). Triggers need no grant.
    schema
        The schema of the outbox; the Intake's `postgres.schema` must match.
    notify
        Wake Tide at each commit. Without this it looks once a second.
    """
    text = sql.outbox_sql(
        [*tables, *(table or ())],
        ops=op or sql.OPS,
        omit=omit or (),
        schema=schema,
        readers=reader or (),
        writers=writer or (),
        notify=notify,
    )
    print(text, end="")
