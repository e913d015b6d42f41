create table subscriptions (
  id bigint primary key,
  email text not null,
  amount numeric(12, 2) not null,
  paid_until timestamptz not null
);
