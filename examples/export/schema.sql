create table orders (
  id bigint primary key,
  total numeric(12, 2) not null,
  created_at timestamptz not null default now()
);
create index on orders (created_at);
