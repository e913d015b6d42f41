"""The statements of the Postgres store."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from tide_core.model.ledger import StoredFact
from tide_core.postgres.columns import column_types
from tide_core.store.port import MAX_BATCH_BYTES, UNREAD, Changes, Condition
from tide_core.store.tables import FACTS, RUNS, TASKS, Table

_BY_COLUMN_FROM = 100  # rows
# A kept plan can use a partial index only if the value is in the statement's text.
_INDEXED = (("failed", ">", 0), ("reason", "=", "error"), ("state", "=", "fanned"), ("state", "=", "parked"))

HEAD = "select revision, digest, owner from head"
LOCK = "set local lock_timeout = 0; select from head for update"
# A client that is cut off between a statement and its Sync message keeps its locks, and no timeout of Postgres applies.
EVICT = """
select pg_terminate_backend(pid) from pg_stat_activity
where usename = current_user and datname = current_database() and application_name = 'tide'
    and state = 'active' and wait_event = 'ClientRead' and query_start < now() - interval '4 seconds'
    and pid in (select pid from pg_locks where relation in ('head'::regclass, 'facts'::regclass))
"""
SIZE = """
select coalesce(sum(pg_total_relation_size(c.oid)), 0)::bigint
from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = $1 and c.relkind = 'r'
"""

RUNS_CAUSED = (
    "select runs.* from unnest($1::text[], $2::text[]) as wanted (reflex_id, cause) join runs using (reflex_id, cause)"
)
OPEN_RUNS = "select * from runs where state in ('pending', 'fanned')"
_TASK_WITHOUT_ROW = ", ".join(
    f"case when t.row_json is not null then '{UNREAD}' end" if column == "row_json" else f"t.{column}"
    for column in TASKS.columns
)
OPEN_TASKS = f"""
select {_TASK_WITHOUT_ROW} from runs r, lateral (select * from tasks where run_id = r.id offset 0) t
where r.state = 'fanned' and t.state in ('pending', 'claimed', 'retrying')
"""
CHAIN_SIZES = "select root::text, count(*) from facts where root = any($1) and state = 'delivered' group by root"

_QUEUE = "(case when not_before is null then 'now ' else 'later ' end || coalesce(identity, ''))"
_DUE = "coalesce(not_before, '-infinity')"
_IN_QUEUE = f"from facts where state = 'pending' and {_QUEUE} = name"
# Hops through the index from one queue to the next, so neither delayed facts nor another's backlog are read.
DUE_FACTS = f"""
with recursive queues (name) as (
    select min({_QUEUE}) from facts where state = 'pending'
    union all
    select (select min({_QUEUE}) from facts where state = 'pending' and {_QUEUE} > name)
    from queues where name is not null
), waiting as (
    select name from queues, lateral (select {_IN_QUEUE} and {_DUE} <= $1 order by {_DUE} limit 1) one
), share (each) as (
    select greatest($2 / greatest(count(*), 1), 1) from waiting
), ranked as (
    select fact, id, size, rank from waiting, lateral (
        select facts as fact, id, size, row_number() over (order by {_DUE}, id) as rank
        {_IN_QUEUE} and {_DUE} <= $1 order by {_DUE}, id limit (select each + 1 from share)
    ) oldest
), weighed as (
    select fact, id, rank <= (select each from share)
        and sum(size) over (order by rank, id) - size < {MAX_BATCH_BYTES} as taken
    from ranked
)
select
    (select revision from head),
    array(select fact from weighed where taken order by id),
    exists (select from weighed where not taken),
    (select min(not_before) from queues, lateral (
        select not_before {_IN_QUEUE} and {_DUE} > $1 order by {_DUE} limit 1
    ) later)
"""

AGED: dict[Table[Any], str] = {
    FACTS: "select id::text, at, closed_at from facts where id > $2 order by facts.id limit $1",
    RUNS: """
        select id::text, created_at, settled_at, scheduled_at is not null from runs where id > $2
        order by runs.id limit $1
    """,
    TASKS: """
        select (t.run_id::text, t.seq), r.created_at, r.settled_at
        from (select run_id, seq from tasks where (run_id, seq) > ($2, $3) order by run_id, seq limit $1) t
        join runs r on r.id = t.run_id order by t.run_id, t.seq
    """,
}


class Arguments(list[Any]):
    def bind(self, value: Any) -> str:
        self.append(value)
        return f"${len(self)}"

    def meeting(self, where: Sequence[Condition]) -> str:
        return " and ".join(self._test(*condition) for condition in where) or "true"

    def _test(self, column: str, op: str, value: Any) -> str:
        if op == "in":
            return f"{column} = any({self.bind(list(value))})"
        if (column, op, value) in _INDEXED:
            return f"{column} {op} {value!r}"
        return f"{column} is null" if value is None else f"{column} {op} {self.bind(value)}"

    def rows(self, table: Table[Any], rows: Sequence[Any], columns: Sequence[str]) -> str:
        """A FROM item `k` with at least these columns."""
        # The second: an array of arrays cannot be ragged.
        if len(rows) < _BY_COLUMN_FROM or (table is RUNS and any(run.joined for run in rows)):
            return f"unnest({self.bind(list(map(table.values, rows)))}::{table.name}[]) k"
        # In a large batch most columns hold one value, and sending that once halves the cost of a row. Each shape of
        # batch needs a plan of its own, which a small one does not repay.
        types, items = column_types(table), []
        for name in columns:
            values = list(map(attrgetter(name), rows))
            if values.count(values[0]) == len(values):
                items.append(f"{self.bind(values[0])}::{types[name]} as {name}")
            else:
                items.append(f"unnest({self.bind(values)}::{types[name]}[]) as {name}")
        return f"(select {', '.join(items)}) k"

    def offer(self, facts: Sequence[StoredFact], condition: str) -> str:
        # Two statements that hold the same dedupe keys take them in the same order, so they cannot deadlock.
        return (
            f"insert into facts select * from {self.rows(FACTS, facts, FACTS.columns)} where {condition}"
            " order by identity, kind, topic, dedupe_key, id on conflict do nothing returning id"
        )

    def keyed(self, table: Table[Any], keys: Sequence[Any]) -> str:
        """A FROM item `k` with the table's key columns."""
        if table is TASKS:
            run_ids, seqs = [key[0] for key in keys], [key[1] for key in keys]
            return f"unnest({self.bind(run_ids)}::uuid[], {self.bind(seqs)}::integer[]) as k (run_id, seq)"
        return f"unnest({self.bind(list(keys))}::{column_types(table)['id']}[]) as k (id)"


def _same_key(table: Table[Any]) -> str:
    return " and ".join(f"t.{column} = k.{column}" for column in table.key)


def get(table: Table[Any], keys: Sequence[Any]) -> tuple[str, Arguments]:
    args = Arguments()
    return f"select t.* from {args.keyed(table, list(set(keys)))} join {table.name} t on {_same_key(table)}", args


def find(
    table: Table[Any], where: Sequence[Condition], limit: int | None, before: Any, order: str | None
) -> tuple[str, Arguments]:
    args = Arguments()
    tests = args.meeting(where)
    if before is not None:
        bound = ", ".join(map(args.bind, before if isinstance(before, tuple) else (before,)))
        tests += f" and ({', '.join(table.key)}) < ({bound})"
    ordering = ", ".join(f"{column} desc" for column in ((order,) if order else table.key))
    return f"select * from {table.name} where {tests} order by {ordering} limit {args.bind(limit)}", args


def newest_runs(reflex_ids: Sequence[str], where: Sequence[Condition], each: int, limit: int) -> tuple[str, Arguments]:
    args = Arguments()
    statement = f"""
        select r.* from unnest({args.bind(list(set(reflex_ids)))}::text[]) as wanted (reflex), lateral (
            select * from runs where reflex_id = reflex and {args.meeting(where)}
            order by reflex_id desc, id desc limit {args.bind(each)}
        ) r order by r.id desc limit {args.bind(limit)}
    """
    return statement, args


def append(facts: Sequence[StoredFact], channel: str, origin: str) -> tuple[str, Arguments]:
    args = Arguments()
    results = f"array(select id::text from stored), pg_notify({args.bind(channel)}, {args.bind(origin)})"
    return f"with stored as ({args.offer(facts, 'true')}) select {results}", args


def commit(changes: Changes, channel: str) -> tuple[str, Arguments]:
    """One statement, with a part for each kind of change that there is. It returns no row on a conflict."""
    args = Arguments()
    head = changes.head
    revision = args.bind(head.revision)
    won = "exists (select from guard)"
    parts = {
        "guard": f"update head set revision = {revision}::bigint, digest = {args.bind(head.digest)},"
        f" owner = {args.bind(head.owner)} where revision = {revision}::bigint - 1 returning 1"
    }
    for table, rows in changes.inserts.items():
        parts[f"new_{table.name}"] = (
            f"insert into {table.name} select * from {args.rows(table, rows, table.columns)} where {won}"
        )
    for table, rows in changes.updates.items():
        settings = ", ".join(f"{column} = k.{column}" for column in table.changing)
        source = args.rows(table, rows, table.key + table.changing)
        parts[f"changed_{table.name}"] = (
            f"update {table.name} t set {settings} from {source} where {_same_key(table)} and {won}"
        )
    for table, keys in changes.removals.items():
        parts[f"removed_{table.name}"] = (
            f"delete from {table.name} t using {args.keyed(table, keys)} where {_same_key(table)} and {won}"
        )
    if changes.emptied_runs:
        parts["emptied"] = f"delete from tasks where run_id = any({args.bind(changes.emptied_runs)}) and {won}"
    if changes.first_load:
        parts["early"] = f"update facts set early = true where state = 'pending' and {won}"
    results = "null"
    if changes.offers:
        parts["stored"] = args.offer(changes.offers, won)
        results = "array(select id::text from stored)"
    if changes.origin is not None:
        results += f", pg_notify({args.bind(channel)}, {args.bind(changes.origin)})"
    return f"with {', '.join(f'{name} as ({part})' for name, part in parts.items())} select {results} from guard", args
