-- Columns are in the order of the fields in tide_core/model/ledger.py. JSON is `json`, not `jsonb`,
-- which would rewrite numbers and reorder keys.

create table head (
    single boolean primary key default true check (single),
    revision bigint not null default 0,
    digest text,
    owner text,
    installation text
) with (fillfactor = 10);
insert into head default values;

create table facts (
    id uuid primary key,
    identity text collate "C",
    kind text collate "C" not null check (kind in ('write', 'signal', 'manual', 'run')),
    topic text collate "C" not null,
    at timestamptz not null,
    body json not null,
    size integer not null,
    not_before timestamptz,
    dedupe_key text collate "C",
    cause text,
    root uuid,
    depth integer not null,
    quiet boolean not null,
    early boolean not null,
    released boolean not null,
    state text not null check (state in ('pending', 'delivered', 'parked')),
    note text,
    closed_at timestamptz
);
create unique index facts_dedupe on facts (coalesce(identity, ''), kind, topic, dedupe_key) where dedupe_key is not null;
-- Each identity has two queues, so that neither its delayed facts nor its plain ones can starve the others.
create index facts_pending on facts (
    (case when not_before is null then 'now ' else 'later ' end || coalesce(identity, '')),
    coalesce(not_before, '-infinity'),
    id
) where state = 'pending';
create index facts_parked on facts (id) where state = 'parked';
create index facts_chain on facts (root) where root is not null and state = 'delivered';
create index facts_by_identity on facts (identity, id) where identity is not null;

create table runs (
    id uuid primary key,
    reflex_id text collate "C" not null,
    identity text collate "C",
    cause text collate "C" not null,
    version text not null,
    created_at timestamptz not null,
    depth integer not null,
    root uuid,
    quiet boolean not null,
    by_hand boolean not null,
    scheduled_at timestamptz,
    state text not null check (state in ('pending', 'fanned', 'settled', 'skipped')),
    total integer not null,
    done integer not null,
    failed integer not null,
    cancelled integer not null,
    settled_at timestamptz,
    announced text not null,
    reason text,
    note text,
    occurrence_json json,
    joined uuid[],
    coalescing text,
    queued boolean not null,
    position uuid,
    due timestamptz,
    token bigint,
    deferrals integer not null,
    deferred_at timestamptz,
    constraint runs_once unique (cause, reflex_id)
);
create index runs_by_reflex on runs (reflex_id, id);
create index runs_open on runs (id) where state in ('pending', 'fanned');
create index runs_failed on runs (reflex_id, id) where failed > 0 or reason = 'error';
create index runs_scheduled on runs (reflex_id, scheduled_at) where scheduled_at is not null;

create table tasks (
    run_id uuid,
    seq integer,
    reflex_id text collate "C" not null,
    unit text not null,
    line text not null,
    row_json json,
    state text not null check (state in ('pending', 'claimed', 'retrying', 'done', 'failed', 'cancelled')),
    attempt integer not null,
    spent integer not null,
    version text,
    token bigint,
    due timestamptz,
    started_at timestamptz,
    deadline timestamptz,
    settled_at timestamptz,
    output_json json,
    error text,
    primary key (run_id, seq)
);

create table reflexes (
    id text collate "C" primary key,
    identity text collate "C",
    version text not null,
    armed_at timestamptz not null,
    enabled_at timestamptz not null,
    cursor timestamptz not null,
    enabled boolean not null,
    removed boolean not null,
    next_at timestamptz,
    last_key text,
    fired_at timestamptz,
    succeeded_at timestamptz,
    last_success timestamptz,
    stale boolean not null,
    swept_through timestamptz,
    swept_success timestamptz,
    starts_json json
) with (fillfactor = 70);

create table definitions (
    id text collate "C" primary key,
    document_json json not null
);

create table receipts (
    id text collate "C" primary key,
    at timestamptz not null
);
