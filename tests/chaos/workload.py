"""The Reflexes and Intakes under test, and the application's database."""

from tests.support.kube import manifest, reflex
from tests.support.senders import SECRET
from tide_operator.intakes.outbox_sql import outbox_sql

NAMESPACE = "default"
CUSTOMERS = 150
SCHEMA = f"""
create table payments (id bigint primary key);
create table customers as select generate_series(1, {CUSTOMERS}) as id;
{outbox_sql(["payments"], ops=["insert"])}
"""

# These are never suspended or deleted, so each slot (of so many seconds) is owed a row, and each fact a run.
SCHEDULES = {"tick": 1, "latest": 2, "bill": 10}
LISTENERS = {"take": "orders", "ship": "taken", "receipt": "payments", "digest": "default/bill", "unruly": "unruly"}
# The faults suspend the first two, and delete the others.
SUSPENDED = ("paused-clock", "paused-listener")
DELETED = ("fleeting-clock", "fleeting-listener")
CLOCKS = (*SCHEDULES, SUSPENDED[0], DELETED[0])

_DATABASE = {"secretKeyRef": {"name": "app", "key": "uri"}}
_RETRY = {"max": 1000, "backoff": "fixed", "base": "1s"}


def secrets(app_dsn):
    return {"app": {"uri": app_dsn}, "sender": {"secret": SECRET}}


def intakes():
    verify = {"scheme": "hmac", "secretKeyRef": {"name": "sender", "key": "secret"}}
    webhook = {"webhook": {"verify": verify, "dedupeKey": "${payload.id}"}}
    specs = {"orders": webhook, "unruly": webhook, "shop": {"postgres": {"connection": _DATABASE}}}
    return [manifest("Intake", name, spec) for name, spec in specs.items()]


def reflexes(receiver):
    """By name. Each call to the receiver says what it is about, apart from its key."""

    def calls(name, trigger, subject, then=(), policy=None, **spec):
        body = {"subject": subject, "attempt": "${task.attempt}"}
        effect = {"http": {"url": f"{receiver}/{name}", "body": body}, "then": list(then)}
        return reflex(name, trigger=trigger, effect=effect, policy={"retry": _RETRY, **(policy or {})}, **spec)

    def every(seconds):
        return {"interval": {"every": f"{seconds}s"}}

    def on(**fact):
        return {"fact": fact}

    # With no dedupe key, so that a result that is recorded twice shows.
    taken = {"signal": "taken", "payload": {"id": "${fact.payload.id}", "call": "${output.body.call}"}}
    chain = [
        {"when": "fact.payload.id % 10 == 0", "emit": taken},
        {"when": "fact.payload.id % 10 == 5", "emit": taken | {"after": "2s"}},
    ]
    customers = {"sql": {"connection": _DATABASE, "statement": "select id from customers"}, "unitKey": "id"}
    slot, order = "${occurrence.key}", "${fact.payload.id}"
    documents = [
        calls("take", on(signal="orders"), order, chain),
        calls("ship", on(signal="taken"), order),
        calls("receipt", on(entity="payments", op="insert"), "${row.id}"),
        calls("tick", every(SCHEDULES["tick"]), slot, policy={"overlap": "allow", "maxCatchUp": 20}),
        calls("latest", every(SCHEDULES["latest"]), slot, policy={"catchUp": "latest"}),
        calls("bill", every(SCHEDULES["bill"]), slot + " ${row.id}", select=customers, policy={"overlap": "allow"}),
        calls("digest", on(run="bill"), "${fact.runId}"),
        *(calls(name, every(1), slot) for name in (SUSPENDED[0], DELETED[0])),
        *(calls(name, on(signal="taken"), order) for name in (SUSPENDED[1], DELETED[1])),
        reflex(
            "unruly",
            trigger=on(signal="unruly"),
            effect={"handler": {"name": "unruly", "input": "${fact.payload}"}},
            policy={"retry": _RETRY, "timeout": "3s"},
        ),
    ]
    return {document["metadata"]["name"]: document for document in documents}
