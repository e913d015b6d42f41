"""The SQL that sets up an outbox in an application's database. Running it again is safe."""

import re
from collections.abc import Sequence

from tide_core.model.base import shown
from tide_operator.errors import Misuse
from tide_operator.resources.intake import OUTBOX_SCHEMA, SCHEMA_NAME

OPS = ("insert", "update", "delete")

_PART = r'"(?:[^"\x00-\x1f]|"")+"|[^\W\d][\w$]*'
_NAME = re.compile(rf"(?:({_PART})\.)?({_PART})")

_OUTBOX = """\
-- Tide's outbox. A row here commits with the write that made it; Tide makes a fact of it and then deletes it.
create schema if not exists {schema};

create table if not exists {schema}.outbox (
  id bigint generated always as identity primary key,
  key text not null,  -- the fact's dedupe key
  at timestamptz not null default clock_timestamp(),
  cause text,         -- the task whose sql effect made the write
  fact text not null, -- JSON
  error text          -- why it cannot be a fact; mend the row and set this to null to have it read again
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
create index if not exists outbox_waiting on {schema}.outbox (id) where error is null;
create index if not exists outbox_rejected on {schema}.outbox (id) where error is not null;

-- The one namespace that reads this outbox: two would each get some of the rows.
create table if not exists {schema}.reader (
  one boolean primary key default true check (one),
  namespace text not null
);

create or replace function {schema}.enqueue(fact jsonb, dedupe_key text) returns void
language plpgsql as $$
begin
  insert into {schema}.outbox (key, cause, fact)
  values (
    coalesce(nullif(dedupe_key, ''), 'outbox:' || gen_random_uuid()),
    nullif(current_setting('tide.cause', true), ''),
    fact::text
  );{notify}
end $$;

-- These run as their owner, so that whoever may write to a table needs no rights on the outbox.
create or replace function {schema}.write(entity text, op text, "row" jsonb, dedupe_key text default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if coalesce(entity, '') = '' or coalesce(op, '') not in ('insert', 'update', 'delete')
    or jsonb_typeof("row") is distinct from 'object' then
    raise invalid_parameter_value using
      message = 'write(entity, op, row) needs a name; insert, update or delete; and a JSON object';
  end if;
  perform {schema}.enqueue(jsonb_build_object('kind', 'write', 'entity', entity, 'op', op, 'row', "row"), dedupe_key);
end $$;

create or replace function {schema}.signal(name text, payload jsonb default null, dedupe_key text default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if coalesce(name, '') = '' or name like 'tide.%' then
    raise invalid_parameter_value using message = 'signal(name, payload) needs a name that does not start with tide.';
  end if;
  perform {schema}.enqueue(jsonb_build_object('kind', 'signal', 'name', name, 'payload', payload), dedupe_key);
end $$;

-- A row trigger. Its arguments are the entity's name, and then the columns to leave out.
create or replace function {schema}.capture() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform {schema}.enqueue(jsonb_build_object(
    'kind', 'write', 'entity', coalesce(tg_argv[0], tg_table_name), 'op', lower(tg_op),
    'row', case tg_op when 'DELETE' then to_jsonb(old) else to_jsonb(new) end - coalesce(tg_argv[1:], '{{}}')
  ), null);
  return null;
end $$;

revoke all on function {schema}.enqueue, {schema}.write, {schema}.signal, {schema}.capture from public;
"""

_TRIGGER = """
create or replace trigger {schema} after {ops} on {table}
for each row execute function {schema}.capture({arguments});
"""

# A misspelt column would be left in, and nobody would know.
_OMITTED = """
do $tide$ begin
  if not exists (select from pg_attribute where attname = {column} and attrelid = any(array[{tables}]::regclass[])) then
    raise undefined_column using message = format('--omit %s: none of the tables has such a column', {column});
  end if;
end $tide$;
"""

_READER = """
grant usage on schema {schema} to {role};
grant select, delete, update (error) on {schema}.outbox to {role};
grant select, insert on {schema}.reader to {role};
"""

_WRITER = """
grant usage on schema {schema} to {role};
grant execute on function {schema}.write, {schema}.signal to {role};
"""


def _names(text: str, option: str, qualified: bool = False) -> list[str]:
    """The parts of a name, read as Postgres reads them: lower-cased unless in double quotes."""
    match = _NAME.fullmatch(text)
    if not match or (match[1] and not qualified) or "$tide$" in text:
        raise Misuse(f'{option}: {shown(text)} is not a name; write it as in SQL: payments, or "Pay Outs"')
    return [
        part[1:-1].replace('""', '"') if part.startswith('"') else part.encode().lower().decode()
        for part in match.groups()
        if part
    ]


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _literal(text: str) -> str:
    quoted = text.replace("'", "''")
    return "E'" + quoted.replace("\\", "\\\\") + "'" if "\\" in text else f"'{quoted}'"


def outbox_sql(
    tables: Sequence[str] = (),
    *,
    ops: Sequence[str] = OPS,
    omit: Sequence[str] = (),
    schema: str = OUTBOX_SCHEMA,
    readers: Sequence[str] = (),
    writers: Sequence[str] = (),
    notify: bool = True,
) -> str:
    """A table's entity is its name as it is given here, with its schema if that is given and is not `public`."""
    if not re.fullmatch(SCHEMA_NAME, schema):
        raise Misuse(f"--schema: {shown(schema)} is not a plain name; use up to 63 lower-case letters, digits and _")
    if not tables and (omit or tuple(ops) != OPS):
        raise Misuse("--op and --omit shape the triggers of tables; name one with --table")
    ours = identifier(schema)
    parts = [_OUTBOX.format(schema=ours, notify=f"\n  notify {ours};" if notify else "")]

    paths = [_names(table, "--table", qualified=True) for table in tables]
    columns = [_literal(_names(column, "--omit")[0]) for column in omit]
    listed = ", ".join(_literal(identifier(*path)) for path in paths)
    parts += [_OMITTED.format(column=column, tables=listed) for column in columns]
    for path in paths:
        entity = ".".join(path[1:] if path[:-1] == ["public"] else path)
        arguments = ", ".join([_literal(entity), *columns])
        events = " or ".join(op for op in OPS if op in ops)
        parts.append(_TRIGGER.format(schema=ours, ops=events, table=identifier(*path), arguments=arguments))

    for grant, option, roles in ((_READER, "--reader", readers), (_WRITER, "--writer", writers)):
        parts += [grant.format(schema=ours, role=identifier(*_names(role, option))) for role in roles]
    return "".join(parts)
