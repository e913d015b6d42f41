create table payments (
  id bigint primary key,
  email text not null,
  amount_cents bigint not null
);
