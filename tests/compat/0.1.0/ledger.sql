SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tide;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE tide.definitions (
    id text NOT NULL COLLATE pg_catalog."C",
    document_json json NOT NULL
);
CREATE TABLE tide.facts (
    id uuid NOT NULL,
    identity text COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL,
    body json NOT NULL,
    size integer NOT NULL,
    not_before timestamp with time zone,
    dedupe_key text COLLATE pg_catalog."C",
    cause text,
    root uuid,
    depth integer NOT NULL,
    quiet boolean NOT NULL,
    early boolean NOT NULL,
    released boolean NOT NULL,
    state text NOT NULL,
    note text,
    closed_at timestamp with time zone,
    CONSTRAINT facts_kind_check CHECK ((kind = ANY (ARRAY['write'::text, 'signal'::text, 'manual'::text, 'run'::text]))),
    CONSTRAINT facts_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'parked'::text])))
);
CREATE TABLE tide.head (
    single boolean DEFAULT true NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    digest text,
    owner text,
    installation text,
    CONSTRAINT head_single_check CHECK (single)
)
WITH (fillfactor='10');
CREATE TABLE tide.migrations (
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE tide.receipts (
    id text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL
);
CREATE TABLE tide.reflexes (
    id text NOT NULL COLLATE pg_catalog."C",
    identity text COLLATE pg_catalog."C",
    version text NOT NULL,
    armed_at timestamp with time zone NOT NULL,
    enabled_at timestamp with time zone NOT NULL,
    cursor timestamp with time zone NOT NULL,
    enabled boolean NOT NULL,
    removed boolean NOT NULL,
    next_at timestamp with time zone,
    last_key text,
    fired_at timestamp with time zone,
    succeeded_at timestamp with time zone,
    last_success timestamp with time zone,
    stale boolean NOT NULL,
    swept_through timestamp with time zone,
    swept_success timestamp with time zone,
    starts_json json
)
WITH (fillfactor='70');
CREATE TABLE tide.runs (
    id uuid NOT NULL,
    reflex_id text NOT NULL COLLATE pg_catalog."C",
    identity text COLLATE pg_catalog."C",
    cause text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    depth integer NOT NULL,
    root uuid,
    quiet boolean NOT NULL,
    by_hand boolean NOT NULL,
    scheduled_at timestamp with time zone,
    state text NOT NULL,
    total integer NOT NULL,
    done integer NOT NULL,
    failed integer NOT NULL,
    cancelled integer NOT NULL,
    settled_at timestamp with time zone,
    announced text NOT NULL,
    reason text,
    note text,
    occurrence_json json,
    joined uuid[],
    coalescing text,
    queued boolean NOT NULL,
    "position" uuid,
    due timestamp with time zone,
    token bigint,
    deferrals integer NOT NULL,
    deferred_at timestamp with time zone,
    CONSTRAINT runs_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'fanned'::text, 'settled'::text, 'skipped'::text])))
);
CREATE TABLE tide.tasks (
    run_id uuid NOT NULL,
    seq integer NOT NULL,
    reflex_id text NOT NULL COLLATE pg_catalog."C",
    unit text NOT NULL,
    line text NOT NULL,
    row_json json,
    state text NOT NULL,
    attempt integer NOT NULL,
    spent integer NOT NULL,
    version text,
    token bigint,
    due timestamp with time zone,
    started_at timestamp with time zone,
    deadline timestamp with time zone,
    settled_at timestamp with time zone,
    output_json json,
    error text,
    CONSTRAINT tasks_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'claimed'::text, 'retrying'::text, 'done'::text, 'failed'::text, 'cancelled'::text])))
);
INSERT INTO tide.definitions VALUES ('default/charge-due', '{"id":"default/charge-due","intent":"Charge every subscription that is due this month.","identity":"default","trigger":{"clock":{"every":"month","day":1,"at":"03:00","timeZone":"Europe/Vienna"}},"select":{"query":{"sql":{"connection":{"secretKeyRef":{"name":"billing-db","key":"uri"}},"statement":"select id, amount, paid_until from subscriptions where paid_until <= $1 order by id","args":["${occurrence.at}"]}},"unitKey":"id"},"effect":{"name":"http","input":{"url":["http://payments/subscriptions/","${row.id}","/charges"],"headers":{"Idempotency-Key":"${row.id}:${row.paid_until}"},"secrets":[{"secretKeyRef":{"name":"payments","key":"token"},"into":"headers.Authorization","prefix":"Bearer "}],"body":{"amount":"${row.amount}"},"acceptStatus":[402]},"then":[{"when":"output.status != 402","emit":{"signal":"charged","payload":"${row}"}},{"when":"output.status == 402","emit":{"signal":"declined","payload":"${row}","after":"3d"}}]},"policy":{"concurrency":20,"staleAfter":"32d"}}');
INSERT INTO tide.definitions VALUES ('default/extend', '{"id":"default/extend","intent":"Extend a subscription by the month that was charged.","identity":"default","trigger":{"fact":{"signal":"charged"}},"effect":{"name":"sql","input":{"connection":{"secretKeyRef":{"name":"billing-db","key":"uri"}},"statement":"update subscriptions\nset paid_until = (paid_until at time zone ''UTC'' + interval ''1 month'') at time zone ''UTC''\nwhere id = $1 and paid_until = $2\n","args":["${fact.payload.id}","${fact.payload.paid_until}"]},"writes":["subscriptions"]},"policy":{"concurrency":100}}');
INSERT INTO tide.definitions VALUES ('default/remind', '{"id":"default/remind","intent":"Remind a customer three days after a declined charge, unless it was paid meanwhile.","identity":"default","trigger":{"fact":{"signal":"declined"}},"select":{"query":{"sql":{"connection":{"secretKeyRef":{"name":"billing-db","key":"uri"}},"statement":"select id, email, amount from subscriptions where id = $1 and paid_until = $2","args":["${fact.payload.id}","${fact.payload.paid_until}"]}},"unitKey":"id"},"effect":{"name":"http","input":{"url":["http://mailer/messages"],"body":{"to":"${row.email}","subject":"Your payment of ${row.amount} is still open"}}},"policy":{"concurrency":256}}');
INSERT INTO tide.definitions VALUES ('default/digest', '{"id":"default/digest","intent":"Tell the finance team how the billing run went.","identity":"default","trigger":{"fact":{"run":"default/charge-due"}},"effect":{"name":"http","input":{"url":["http://mailer/messages"],"body":{"to":"finance@example.com","subject":"Billing: ${fact.stats.total} due, ${fact.stats.done} answered, ${fact.stats.failed} failed"}}},"policy":{"concurrency":256}}');
INSERT INTO tide.definitions VALUES ('default/deploy', '{"id":"default/deploy","intent":"Deploy each push to main, one at a time for each repository.","identity":"default","trigger":{"fact":{"signal":"github"}},"when":"fact.headers[''x-github-event''] == ''push'' && fact.payload.ref == ''refs/heads/main'' && !fact.payload.deleted","effect":{"name":"job","input":{"spec":{"template":{"spec":{"containers":[{"name":"deploy","image":"busybox:1.37","command":["sh","-c","echo \"deploying $REPOSITORY at $COMMIT\"; sleep 3"]}]}}},"env":{"REPOSITORY":"${fact.payload.repository.full_name}","COMMIT":"${fact.payload.after}"}},"writes":[]},"policy":{"retry":{"max":1},"timeout":"30m","order":"serial","concurrency":10,"concurrencyKey":"${fact.payload.repository.full_name}"}}');
INSERT INTO tide.definitions VALUES ('default/export-orders', '{"id":"default/export-orders","intent":"Every hour, export the orders that came in since the last successful export.","identity":"default","trigger":{"cron":{"schedule":"0 * * * *"}},"select":{"query":{"sql":{"connection":{"secretKeyRef":{"name":"shop-db","key":"uri"}},"statement":"select id, total, created_at from orders\nwhere created_at >= coalesce($1::timestamptz, ''-infinity'') - interval ''5 minutes''\n  and created_at < $2::timestamptz - interval ''5 minutes''\norder by created_at, id\n","args":["${occurrence.lastSuccess}","${occurrence.at}"]}},"mode":"batch"},"effect":{"name":"http","input":{"url":["http://warehouse/orders/","${occurrence.at}",""],"method":"PUT","body":{"since":"${occurrence.lastSuccess}","orders":"${rows}"}}},"policy":{"catchUp":"latest","concurrency":256,"staleAfter":"3h"}}');
INSERT INTO tide.definitions VALUES ('default/page', '{"id":"default/page","intent":"Page whoever is on call when a Reflex of this namespace fails or goes stale.","identity":"default","trigger":{"fact":{"signal":["tide.failed","tide.stale"]}},"effect":{"name":"http","input":{"url":["https://events.pagerduty.com/v2/enqueue"],"secrets":[{"secretKeyRef":{"name":"pager","key":"routing-key"},"into":"body.routing_key"}],"body":{"event_action":"trigger","dedup_key":"${fact.name}:${fact.payload.reflex}","payload":{"summary":"${fact.payload.reflex} ${fact.name == ''tide.stale'' ? ''is stale'' : ''failed''}","source":"${fact.payload.reflex}","severity":"error","custom_details":"${fact.payload}"}}}},"policy":{"retry":{"max":20,"base":"10s","maxDelay":"5m"},"concurrency":256}}');
INSERT INTO tide.definitions VALUES ('default/heartbeat', '{"id":"default/heartbeat","intent":"Log a line every 5 seconds.","identity":"default","trigger":{"interval":{"every":"5s"}},"effect":{"name":"log","input":{"message":"Beat for ${occurrence.at}"}}}');
INSERT INTO tide.definitions VALUES ('default/send-invoices', '{"id":"default/send-invoices","intent":"Send each customer an invoice, every 10 seconds.","identity":"default","trigger":{"interval":{"every":"10s"}},"params":{"customers":[{"id":"acme","amount":120},{"id":"globex","amount":75},{"id":"initech","amount":40}]},"select":{"query":{"items":"${params.customers}"},"unitKey":"id"},"effect":{"name":"log","input":{"message":"Invoice of ${row.amount} EUR sent to ${row.id}"}}}');
INSERT INTO tide.definitions VALUES ('default/report-invoices', '{"id":"default/report-invoices","intent":"Report on each round of invoices that succeeded.","identity":"default","trigger":{"fact":{"run":"default/send-invoices","result":"Succeeded"}},"effect":{"name":"log","input":{"message":"All ${fact.stats.done} invoices are out"}}}');
INSERT INTO tide.definitions VALUES ('default/start-reminders', '{"id":"default/start-reminders","intent":"Start the reminders after each round of invoices.","identity":"default","trigger":{"fact":{"run":"default/send-invoices"}},"effect":{"name":"emit","input":{"signal":"reminder-due","payload":{"number":1}},"writes":[],"emits":["reminder-due"]}}');
INSERT INTO tide.definitions VALUES ('default/send-reminder', '{"id":"default/send-reminder","intent":"Send two reminders, a second apart.","identity":"default","trigger":{"fact":{"signal":"reminder-due"}},"when":"fact.payload.number <= 2","effect":{"name":"log","input":{"message":"Reminder ${fact.payload.number} sent"},"then":[{"emit":{"signal":"reminder-due","payload":{"number":"${fact.payload.number + 1}"},"after":"1s"}}]}}');
INSERT INTO tide.definitions VALUES ('default/receipt', '{"id":"default/receipt","intent":"Send a receipt for each payment.","identity":"default","trigger":{"fact":{"entity":"payments","op":"insert"}},"effect":{"name":"http","input":{"url":["http://mailer/receipts"],"body":{"to":"${row.email}","payment":"${row.id}","amountCents":"${row.amount_cents}"}}},"policy":{"retry":{"max":10},"concurrency":256}}');
INSERT INTO tide.definitions VALUES ('default/mixed', '{"id":"default/mixed","intent":"Leave a task in each state.","identity":"default","trigger":{"manual":{}},"select":{"query":{"items":"${fact.payload}"},"unitKey":"id"},"effect":{"name":"http","input":{"url":["http://service/"],"body":"${row}"},"then":[{"emit":{"signal":"finished","payload":"${row}"}}]},"policy":{"timeout":"0s","overlap":"allow","concurrency":1}}');
INSERT INTO tide.definitions VALUES ('default/gather', '{"id":"default/gather","intent":"Hold facts in an open window.","identity":"default","trigger":{"fact":{"signal":"finished"}},"effect":{"name":"log","input":{"message":"${size(facts)} finished"}},"policy":{"rateLimit":{"count":10,"per":"1m"},"coalesce":{"window":"1h"}}}');
INSERT INTO tide.definitions VALUES ('default/deferred', '{"id":"default/deferred","intent":"Wait for a selection that fails, with another run queued behind.","identity":"default","trigger":{"manual":{}},"select":{"query":{"items":"${fact.payload}"},"unitKey":"id"},"effect":{"name":"log","input":{"message":"${row.id}"}},"policy":{"overlap":"queue"}}');
INSERT INTO tide.definitions VALUES ('default/asleep', '{"id":"default/asleep","intent":"Skip each fact.","identity":"default","trigger":{"fact":{"signal":"finished"}},"effect":{"name":"log","input":{"message":"awake"}},"enabled":false}');
INSERT INTO tide.facts VALUES ('01a2d7c5-52bb-754c-9628-4d535015ce1e', 'default', 'signal', 'finished', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":"2026-02-02T02:00:05Z","dedupeKey":null,"kind":"signal","name":"finished","payload":"tomorrow","headers":{}}', 149, '2026-02-02 02:00:05+00', NULL, NULL, NULL, 0, false, false, false, 'pending', NULL, NULL);
INSERT INTO tide.facts VALUES ('01a2d7c5-52b3-77c2-81b8-21b4cb2efab6', 'default', 'write', 'payments', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":"pay-1","kind":"write","entity":"payments","op":"insert","row":{"id":1,"email":"é@example.com","amount_cents":990}}', 173, NULL, 'pay-1', NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52ba-702f-9b5f-44544dbeba84', 'default', 'signal', 'finished', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"finished","payload":"too deep","headers":{}}', 131, NULL, NULL, NULL, NULL, 100, false, false, false, 'parked', 'its chain is 100 facts deep, and max_chain_depth is 24', NULL);
INSERT INTO tide.facts VALUES ('01a2d7c5-52bc-7105-9137-70b0748b637c', 'default', 'manual', 'default/deferred', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"manual","target":"default/deferred","by":"freeze","payload":[{"id":0,"how":"work"}]}', 155, NULL, NULL, NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52bd-76d6-b367-624790c855ed', 'default', 'manual', 'default/deferred', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"manual","target":"default/deferred","by":"freeze","payload":[{"id":0,"how":"work"}]}', 155, NULL, NULL, NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52bf-7203-b0d9-7e9388532403', 'default', 'manual', 'default/mixed', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"manual","target":"default/mixed","by":"freeze","payload":[{"id":0,"how":"work"},{"id":1,"how":"fail"}]}', 174, NULL, NULL, NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52d5-7cc8-bf6f-049802909e6c', 'default', 'signal', 'charged', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"charged","payload":{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"},"headers":{}}', 219, NULL, NULL, 'task:01a2d7c5-52c2-7911-b1cc-20469aac6943.0', NULL, 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52d5-7cc8-bf6f-049802909e6d', 'default', 'signal', 'finished', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"finished","payload":{"id":0,"how":"work"},"headers":{}}', 142, NULL, NULL, 'task:01a2d7c5-52c5-7550-9043-2476974b8c33.0', '01a2d7c5-52bf-7203-b0d9-7e9388532403', 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52d5-7cc8-bf6f-049802909e6e', 'default', 'run', 'default/charge-due', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"run","reflex":"default/charge-due","runId":"01a2d7c5-52c2-7911-b1cc-20469aac6943","occurrence":{"key":"2026-02","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":null,"previous":"2026-01-01T02:00:00Z","lastSuccess":null},"stats":{"total":1,"done":1,"failed":0,"cancelled":0},"result":"Succeeded","again":false}', 383, NULL, NULL, 'run:01a2d7c5-52c2-7911-b1cc-20469aac6943', NULL, 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52d5-7cc8-bf6f-049802909e6f', 'default', 'run', 'default/send-invoices', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"run","reflex":"default/send-invoices","runId":"01a2d7c5-52c2-7911-b1cc-20469aac6945","occurrence":{"key":"2026-02-01T02:00:00Z","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":176991120,"previous":"2026-02-01T01:59:50Z","lastSuccess":null},"stats":{"total":3,"done":3,"failed":0,"cancelled":0},"result":"Succeeded","again":false}', 404, NULL, NULL, 'run:01a2d7c5-52c2-7911-b1cc-20469aac6945', NULL, 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-52df-7dd7-8a97-1814ddb64b1c', 'default', 'signal', 'reminder-due', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"reminder-due","payload":{"number":1},"headers":{}}', 137, NULL, NULL, 'task:01a2d7c5-52db-72e3-bbc1-2299f961e898.0', '01a2d7c5-52d5-7cc8-bf6f-049802909e6f', 2, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-530c-71a1-930f-4c7ebdfe5cc8', 'default', 'signal', 'tide.failed', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"tide.failed","payload":{"reflex":"default/mixed","runId":"01a2d7c5-52c5-7550-9043-2476974b8c33","reason":"failed","message":"1 of 2 tasks failed"},"headers":{}}', 247, NULL, NULL, 'run:01a2d7c5-52c5-7550-9043-2476974b8c33', '01a2d7c5-52bf-7203-b0d9-7e9388532403', 1, true, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-5317-7ca7-bde5-1da2e584daac', 'default', 'signal', 'reminder-due', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":"2026-02-01T02:00:06Z","dedupeKey":null,"kind":"signal","name":"reminder-due","payload":{"number":2},"headers":{}}', 155, '2026-02-01 02:00:06+00', NULL, 'task:01a2d7c5-5311-75ea-9200-5177aef3a1e2.0', '01a2d7c5-52d5-7cc8-bf6f-049802909e6f', 3, false, false, false, 'pending', NULL, NULL);
INSERT INTO tide.facts VALUES ('01a2d7c5-532f-7c2c-af61-5ee110852090', 'default', 'manual', 'default/mixed', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"manual","target":"default/mixed","by":"freeze","payload":[{"id":0,"how":"work"},{"id":1,"how":"raise"}]}', 175, NULL, NULL, NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-533b-76b1-b3c3-262fc77b343a', 'default', 'signal', 'tide.failed', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"tide.failed","payload":{"reflex":"default/mixed","runId":"01a2d7c5-52c5-7550-9043-2476974b8c33","reason":"failed","message":"1 of 2 tasks failed"},"headers":{}}', 247, NULL, NULL, 'run:01a2d7c5-52c5-7550-9043-2476974b8c33', '01a2d7c5-52bf-7203-b0d9-7e9388532403', 1, true, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-5348-76a1-86ae-53d6c823a330', 'default', 'signal', 'finished', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"finished","payload":{"id":0,"how":"work"},"headers":{}}', 142, NULL, NULL, 'task:01a2d7c5-5332-7c86-a4e9-7c6affdcc8b9.0', '01a2d7c5-532f-7c2c-af61-5ee110852090', 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-535a-76fd-9190-7f2eb502d8f1', 'default', 'manual', 'default/mixed', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"manual","target":"default/mixed","by":"freeze","payload":[{"id":0,"how":"work"},{"id":1,"how":"raise"},{"id":2,"how":"hang"},{"id":3,"how":"work"}]}', 219, NULL, NULL, NULL, NULL, 0, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-5367-7873-bb7e-33f150f31ce8', 'default', 'signal', 'finished', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":null,"kind":"signal","name":"finished","payload":{"id":0,"how":"work"},"headers":{}}', 142, NULL, NULL, 'task:01a2d7c5-535c-7681-906f-6eb77a7598dd.0', '01a2d7c5-535a-76fd-9190-7f2eb502d8f1', 1, false, false, false, 'delivered', NULL, '2026-02-01 02:00:05+00');
INSERT INTO tide.facts VALUES ('01a2d7c5-538e-784a-a9f7-0b8d6d943f42', 'default', 'write', 'payments', '2026-02-01 02:00:05+00', '{"at":"2026-02-01T02:00:05Z","notBefore":null,"dedupeKey":"pay-2","kind":"write","entity":"payments","op":"insert","row":{"id":2,"email":"é@example.com","amount_cents":990}}', 173, NULL, 'pay-2', NULL, NULL, 0, false, false, false, 'pending', NULL, NULL);
INSERT INTO tide.head VALUES (true, 26, 'b799803d3c9910710dee45158fe418425a777af275b0e7d8aa5adc0fb9dadced', '01a2d7c5-51a4-71c5-9fad-1b71367aa51f', 'tide/tide');
INSERT INTO tide.migrations VALUES (1, '2027-01-02 18:59:22.635483+00');
INSERT INTO tide.receipts VALUES ('a request', '2026-02-01 02:00:05+00');
INSERT INTO tide.reflexes VALUES ('default/remind', 'default', '81beb2d0d7fc37f5', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/deploy', 'default', '97b7a105590b455b', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/gather', 'default', 'cd8168f86a17fc95', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/deferred', 'default', '77a4337b4dfef34d', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/asleep', 'default', '16e3486c6374c275', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', false, false, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/removed', 'default', 'b59254b88a02e435', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', false, true, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/heartbeat', 'default', '4ea2ff08ee0e2e98', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 02:00:05+00', true, false, '2026-02-01 02:00:10+00', '2026-02-01T02:00:05Z', '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/send-reminder', 'default', '1f8faff274122edc', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/page', 'default', 'f991371730b44aa6', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/mixed', 'default', 'badea7e48da7b1ca', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/receipt', 'default', 'a424c2246793ff27', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/charge-due', 'default', 'f1b80d21f020a7ed', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 02:00:05+00', true, false, '2026-03-01 02:00:00+00', '2026-02', '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', '2026-02-01 02:00:00+00', false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/export-orders', 'default', '9146dc43b4b1c49e', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 02:00:05+00', true, false, '2026-02-01 03:00:00+00', '2026-02-01T02:00:00Z', '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', '2026-02-01 02:00:00+00', false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/send-invoices', 'default', 'f3c7ef528c03fea3', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 02:00:05+00', true, false, '2026-02-01 02:00:10+00', '2026-02-01T02:00:00Z', '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', '2026-02-01 02:00:00+00', false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/extend', 'default', 'c9b4df5ed23eeeef', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/digest', 'default', '580355c44e4e3b16', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/report-invoices', 'default', '98b137683327e496', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.reflexes VALUES ('default/start-reminders', 'default', '9b5c48dfe32c3786', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', '2026-02-01 01:59:50+00', true, false, NULL, NULL, '2026-02-01 02:00:05+00', '2026-02-01 02:00:05+00', NULL, false, NULL, NULL, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c32', 'default/deferred', 'default', 'fact:01a2d7c5-52bd-76d6-b367-624790c855ed', '77a4337b4dfef34d', '2026-02-01 02:00:05+00', 0, NULL, false, true, NULL, 'pending', 0, 0, 0, 0, NULL, '', NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c31', 'default/deferred', 'default', 'fact:01a2d7c5-52bc-7105-9137-70b0748b637c', '77a4337b4dfef34d', '2026-02-01 02:00:05+00', 0, NULL, false, true, NULL, 'pending', 0, 0, 0, 0, NULL, '', NULL, 'the selection failed, and is tried again: ConnectionError: away', NULL, NULL, NULL, true, NULL, '2026-02-01 02:00:06+00', NULL, 1, '2026-02-01 02:00:05+00');
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6940', 'default/heartbeat', 'default', 'occurrence:2026-02-01T01:59:55Z', '4ea2ff08ee0e2e98', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 01:59:55+00', 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02-01T01:59:55Z","at":"2026-02-01T01:59:55Z","lagSeconds":10.0,"slot":353982239,"previous":"2026-02-01T01:59:50Z","lastSuccess":null}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c30', 'default/receipt', 'default', 'fact:01a2d7c5-52b3-77c2-81b8-21b4cb2efab6', 'a424c2246793ff27', '2026-02-01 02:00:05+00', 0, NULL, false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6943', 'default/charge-due', 'default', 'occurrence:2026-02', 'f1b80d21f020a7ed', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 02:00:00+00', 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":null,"previous":"2026-01-01T02:00:00Z","lastSuccess":null}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6944', 'default/export-orders', 'default', 'occurrence:2026-02-01T02:00:00Z', '9146dc43b4b1c49e', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 02:00:00+00', 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02-01T02:00:00Z","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":null,"previous":"2026-02-01T01:00:00Z","lastSuccess":null}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6945', 'default/send-invoices', 'default', 'occurrence:2026-02-01T02:00:00Z', 'f3c7ef528c03fea3', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 02:00:00+00', 'settled', 3, 3, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02-01T02:00:00Z","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":176991120,"previous":"2026-02-01T01:59:50Z","lastSuccess":null}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e895', 'default/asleep', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6d', '16e3486c6374c275', '2026-02-01 02:00:05+00', 1, '01a2d7c5-52bf-7203-b0d9-7e9388532403', false, false, NULL, 'skipped', 0, 0, 0, 0, '2026-02-01 02:00:05+00', '', 'disabled', 'the reflex is disabled', NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6941', 'default/heartbeat', 'default', 'occurrence:2026-02-01T02:00:00Z', '4ea2ff08ee0e2e98', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 02:00:00+00', 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02-01T02:00:00Z","at":"2026-02-01T02:00:00Z","lagSeconds":5.0,"slot":353982240,"previous":"2026-02-01T01:59:55Z","lastSuccess":"2026-02-01T01:59:55Z"}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e893', 'default/extend', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6c', 'c9b4df5ed23eeeef', '2026-02-01 02:00:05+00', 1, NULL, false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e896', 'default/digest', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6e', '580355c44e4e3b16', '2026-02-01 02:00:05+00', 1, NULL, false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e897', 'default/report-invoices', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6f', '98b137683327e496', '2026-02-01 02:00:05+00', 1, NULL, false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e898', 'default/start-reminders', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6f', '9b5c48dfe32c3786', '2026-02-01 02:00:05+00', 1, NULL, false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6942', 'default/heartbeat', 'default', 'occurrence:2026-02-01T02:00:05Z', '4ea2ff08ee0e2e98', '2026-02-01 02:00:05+00', 0, NULL, false, false, '2026-02-01 02:00:05+00', 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, '{"key":"2026-02-01T02:00:05Z","at":"2026-02-01T02:00:05Z","lagSeconds":0.0,"slot":353982241,"previous":"2026-02-01T02:00:00Z","lastSuccess":"2026-02-01T02:00:00Z"}', NULL, NULL, true, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-5311-75ea-9200-5177aef3a1e2', 'default/send-reminder', 'default', 'fact:01a2d7c5-52df-7dd7-8a97-1814ddb64b1c', '1f8faff274122edc', '2026-02-01 02:00:05+00', 2, '01a2d7c5-52d5-7cc8-bf6f-049802909e6f', false, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-5311-75ea-9200-5177aef3a1e3', 'default/page', 'default', 'fact:01a2d7c5-530c-71a1-930f-4c7ebdfe5cc8', 'f991371730b44aa6', '2026-02-01 02:00:05+00', 1, '01a2d7c5-52bf-7203-b0d9-7e9388532403', true, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c33', 'default/mixed', 'default', 'fact:01a2d7c5-52bf-7203-b0d9-7e9388532403', 'badea7e48da7b1ca', '2026-02-01 02:00:05+00', 0, NULL, false, true, NULL, 'settled', 2, 1, 1, 0, '2026-02-01 02:00:05+00', 'Failed', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-5340-7a13-86b4-32920292fc41', 'default/page', 'default', 'fact:01a2d7c5-533b-76b1-b3c3-262fc77b343a', 'f991371730b44aa6', '2026-02-01 02:00:05+00', 1, '01a2d7c5-52bf-7203-b0d9-7e9388532403', true, false, NULL, 'settled', 1, 1, 0, 0, '2026-02-01 02:00:05+00', 'Succeeded', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-534f-7669-a1a1-287118d08476', 'default/asleep', 'default', 'fact:01a2d7c5-5348-76a1-86ae-53d6c823a330', '16e3486c6374c275', '2026-02-01 02:00:05+00', 1, '01a2d7c5-532f-7c2c-af61-5ee110852090', false, false, NULL, 'skipped', 0, 0, 0, 0, '2026-02-01 02:00:05+00', '', 'disabled', 'the reflex is disabled', NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-5332-7c86-a4e9-7c6affdcc8b9', 'default/mixed', 'default', 'fact:01a2d7c5-532f-7c2c-af61-5ee110852090', 'badea7e48da7b1ca', '2026-02-01 02:00:05+00', 0, NULL, false, true, NULL, 'settled', 2, 1, 0, 1, '2026-02-01 02:00:05+00', 'Cancelled', NULL, 'cancelled', NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-535c-7681-906f-6eb77a7598dd', 'default/mixed', 'default', 'fact:01a2d7c5-535a-76fd-9190-7f2eb502d8f1', 'badea7e48da7b1ca', '2026-02-01 02:00:05+00', 0, NULL, false, true, NULL, 'fanned', 4, 1, 0, 0, NULL, '', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e894', 'default/gather', 'default', 'fact:01a2d7c5-52d5-7cc8-bf6f-049802909e6d', 'cd8168f86a17fc95', '2026-02-01 02:00:05+00', 1, '01a2d7c5-52bf-7203-b0d9-7e9388532403', false, false, NULL, 'pending', 0, 0, 0, 0, NULL, '', NULL, NULL, NULL, '{01a2d7c5-5348-76a1-86ae-53d6c823a330,01a2d7c5-5367-7873-bb7e-33f150f31ce8}', '', false, NULL, '2026-02-01 03:00:05+00', NULL, 0, NULL);
INSERT INTO tide.runs VALUES ('01a2d7c5-536b-7d17-9388-50309f62a74f', 'default/asleep', 'default', 'fact:01a2d7c5-5367-7873-bb7e-33f150f31ce8', '16e3486c6374c275', '2026-02-01 02:00:05+00', 1, '01a2d7c5-535a-76fd-9190-7f2eb502d8f1', false, false, NULL, 'skipped', 0, 0, 0, 0, '2026-02-01 02:00:05+00', '', 'disabled', 'the reflex is disabled', NULL, NULL, NULL, false, NULL, NULL, NULL, 0, NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6940', 0, 'default/heartbeat', '', '', NULL, 'done', 1, 0, '4ea2ff08ee0e2e98', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c30', 0, 'default/receipt', '', '', NULL, 'done', 1, 0, 'a424c2246793ff27', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6943', 0, 'default/charge-due', '9007199254740993', '', '{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}', 'done', 1, 0, 'f1b80d21f020a7ed', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6944', 0, 'default/export-orders', '', '', '[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]', 'done', 1, 0, '9146dc43b4b1c49e', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6945', 0, 'default/send-invoices', 'acme', '', '{"id":"acme","amount":120}', 'done', 1, 0, 'f3c7ef528c03fea3', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6945', 1, 'default/send-invoices', 'globex', '', '{"id":"globex","amount":75}', 'done', 1, 0, 'f3c7ef528c03fea3', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6945', 2, 'default/send-invoices', 'initech', '', '{"id":"initech","amount":40}', 'done', 1, 0, 'f3c7ef528c03fea3', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c33', 0, 'default/mixed', '0', '', '{"id":0,"how":"work"}', 'done', 1, 0, 'badea7e48da7b1ca', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6941', 0, 'default/heartbeat', '', '', NULL, 'done', 1, 0, '4ea2ff08ee0e2e98', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e893', 0, 'default/extend', '', '', NULL, 'done', 1, 0, 'c9b4df5ed23eeeef', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e896', 0, 'default/digest', '', '', NULL, 'done', 1, 0, '580355c44e4e3b16', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e897', 0, 'default/report-invoices', '', '', NULL, 'done', 1, 0, '98b137683327e496', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52db-72e3-bbc1-2299f961e898', 0, 'default/start-reminders', '', '', NULL, 'done', 1, 0, '9b5c48dfe32c3786', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', NULL, NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-535c-7681-906f-6eb77a7598dd', 1, 'default/mixed', '1', '', '{"id":1,"how":"raise"}', 'retrying', 1, 0, 'badea7e48da7b1ca', NULL, '2026-02-01 02:01:05+00', '2026-02-01 02:00:05+00', NULL, NULL, NULL, 'ConnectionError: away');
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c2-7911-b1cc-20469aac6942', 0, 'default/heartbeat', '', '', NULL, 'done', 1, 0, '4ea2ff08ee0e2e98', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-5311-75ea-9200-5177aef3a1e2', 0, 'default/send-reminder', '', '', NULL, 'done', 1, 0, '1f8faff274122edc', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-5311-75ea-9200-5177aef3a1e3', 0, 'default/page', '', '', NULL, 'done', 1, 0, 'f991371730b44aa6', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-535c-7681-906f-6eb77a7598dd', 2, 'default/mixed', '2', '', '{"id":2,"how":"hang"}', 'claimed', 1, 0, 'badea7e48da7b1ca', 7876431278127428430, '2026-02-01 02:00:35+00', '2026-02-01 02:00:05+00', NULL, NULL, NULL, NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-52c5-7550-9043-2476974b8c33', 1, 'default/mixed', '1', '', '{"id":1,"how":"fail"}', 'failed', 2, 1, 'badea7e48da7b1ca', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', NULL, 'PermanentError: refused');
INSERT INTO tide.tasks VALUES ('01a2d7c5-5340-7a13-86b4-32920292fc41', 0, 'default/page', '', '', NULL, 'done', 1, 0, 'f991371730b44aa6', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-5332-7c86-a4e9-7c6affdcc8b9', 0, 'default/mixed', '0', '', '{"id":0,"how":"work"}', 'done', 1, 0, 'badea7e48da7b1ca', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-5332-7c86-a4e9-7c6affdcc8b9', 1, 'default/mixed', '1', '', '{"id":1,"how":"raise"}', 'cancelled', 1, 0, 'badea7e48da7b1ca', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', NULL, 'ConnectionError: away');
INSERT INTO tide.tasks VALUES ('01a2d7c5-535c-7681-906f-6eb77a7598dd', 3, 'default/mixed', '3', '', '{"id":3,"how":"work"}', 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO tide.tasks VALUES ('01a2d7c5-535c-7681-906f-6eb77a7598dd', 0, 'default/mixed', '0', '', '{"id":0,"how":"work"}', 'done', 1, 0, 'badea7e48da7b1ca', NULL, NULL, '2026-02-01 02:00:05+00', NULL, '2026-02-01 02:00:05+00', '{"status":200,"body":[{"id":9007199254740993,"amount":"9.90","paid_until":"2026-01-01T00:00:00Z","email":"é@example.com"}]}', NULL);
ALTER TABLE ONLY tide.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tide.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tide.head
    ADD CONSTRAINT head_pkey PRIMARY KEY (single);
ALTER TABLE ONLY tide.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY tide.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tide.reflexes
    ADD CONSTRAINT reflexes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tide.runs
    ADD CONSTRAINT runs_once UNIQUE (cause, reflex_id);
ALTER TABLE ONLY tide.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tide.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (run_id, seq);
CREATE INDEX facts_by_identity ON tide.facts USING btree (identity, id) WHERE (identity IS NOT NULL);
CREATE INDEX facts_chain ON tide.facts USING btree (root) WHERE ((root IS NOT NULL) AND (state = 'delivered'::text));
CREATE UNIQUE INDEX facts_dedupe ON tide.facts USING btree (COALESCE(identity, ''::text), kind, topic, dedupe_key) WHERE (dedupe_key IS NOT NULL);
CREATE INDEX facts_parked ON tide.facts USING btree (id) WHERE (state = 'parked'::text);
CREATE INDEX facts_pending ON tide.facts USING btree (((
CASE
    WHEN (not_before IS NULL) THEN 'now '::text
    ELSE 'later '::text
END || COALESCE(identity, ''::text))), COALESCE(not_before, '-infinity'::timestamp with time zone), id) WHERE (state = 'pending'::text);
CREATE INDEX runs_by_reflex ON tide.runs USING btree (reflex_id, id);
CREATE INDEX runs_failed ON tide.runs USING btree (reflex_id, id) WHERE ((failed > 0) OR (reason = 'error'::text));
CREATE INDEX runs_open ON tide.runs USING btree (id) WHERE (state = ANY (ARRAY['pending'::text, 'fanned'::text]));
CREATE INDEX runs_scheduled ON tide.runs USING btree (reflex_id, scheduled_at) WHERE (scheduled_at IS NOT NULL);
