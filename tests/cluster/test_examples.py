"""The examples that need no pods, on the real operator."""

from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urlsplit

import asyncpg
import pytest

from tests.support import eventually
from tests.support.cli import run_tide
from tests.support.examples import example, schema
from tests.support.kube import reflex
from tide_core.model.base import format_instant


@pytest.fixture
def psql(postgres, database):
    return lambda statement: postgres.sql(statement, urlsplit(database).path[1:])


@pytest.fixture
def ledger(operator):
    """Runs SQL in the ledger."""

    async def fetch(statement, *args):
        connection = await asyncpg.connect(operator.dsn)
        try:
            return [tuple(row) for row in await connection.fetch(statement, *args)]
        finally:
            await connection.close()

    return fetch


def settled(kube, name, count):
    """Its recent runs, once there are that many and all have ended."""

    def check(found):
        runs = found["status"]["recentRuns"]
        return len(runs) == count and not {run["result"] for run in runs} & {"Pending", "Running"}

    return kube.wait("reflex", name, check)["status"]["recentRuns"]


async def test_billing(operator, kube, service, database, psql, ledger):
    psql(schema("billing"))
    psql("""insert into subscriptions values
        (1, 'pays@example.com', 19.90, '2026-01-01Z'), (2, 'late@example.com', 5, '2026-01-01Z'),
        (3, 'never@example.com', 9999999999.99, '2026-01-01Z'), (4, 'gone@example.com', 5, '2026-01-01Z'),
        (5, 'not-due@example.com', 5, now() + interval '1 year')""")
    statuses = {"1": 201, "2": 402, "3": 402, "4": 404}
    service.answer = lambda r: (statuses[r.path.split("/")[2]] if "charges" in r.path else 200, {})
    kube.secret("billing-db", uri=database)
    kube.secret("payments", token="sk_test_billing")
    kube.apply(example("billing", service))
    for name in ("charge-due", "extend", "remind", "digest"):
        kube.wait_ready(name)

    assert kube.tide("fire", "charge-due").returncode == 0
    settled(kube, "digest", 1)
    settled(kube, "extend", 1)
    charges = sorted(service.at("/subscriptions"), key=lambda request: request.path)
    assert [request.json["amount"] for request in charges] == ["19.90", "5.00", "9999999999.99", "5.00"]
    assert {request.headers["Authorization"] for request in charges} == {"Bearer sk_test_billing"}
    assert charges[0].headers["Idempotency-Key"] == "1:2026-01-01T00:00:00Z"
    assert [each.json["subject"] for each in service.at("/messages")] == ["Billing: 4 due, 3 answered, 1 failed"]
    assert psql("select id from subscriptions where paid_until = '2026-02-01Z'") == "1"

    declined = "topic = 'declined' and identity = $1"
    assert (
        await ledger(f"select not_before - at from tide.facts where {declined}", kube.namespace)
        == [(timedelta(3),)] * 2
    )
    psql("update subscriptions set paid_until = '2026-02-01Z' where id = 2")
    await ledger(f"update tide.facts set not_before = now() where {declined}", kube.namespace)  # three days pass
    kube.tide("fire", "digest")
    settled(kube, "remind", 2)
    assert [request.json["to"] for request in service.at("/messages")] == ["finance@example.com", "never@example.com"]


def test_receipts(operator, kube, service, database, psql):
    psql(schema("receipts"))
    psql(run_tide("outbox-sql", "--table", "payments", "--op", "insert").stdout)
    kube.secret("shop-db", uri=database)
    kube.apply(example("receipts", service))
    kube.wait_ready("receipt")
    kube.wait_ready("shop", kind="intake")

    psql("begin; insert into payments values (1, 'rolled-back@example.com', 100); rollback")
    psql("insert into payments values (9007199254740993, 'o''brien@example.com', 1990)")
    psql("update payments set amount_cents = 0; insert into payments values (2, 'next@example.com', 5)")
    settled(kube, "receipt", 2)
    assert sorted((request.json for request in service.requests), key=lambda body: body["payment"]) == [
        {"to": "next@example.com", "payment": 2, "amountCents": 5},
        {"to": "o'brien@example.com", "payment": 9007199254740993, "amountCents": 1990},
    ]


def test_paging(operator, kube, service):
    service.answer = lambda request: (202 if request.path == "/v2/enqueue" else 400, {})
    kube.secret("pager", **{"routing-key": "R" * 32})
    kube.apply(example("paging", service))
    kube.wait_ready("page")

    elsewhere = kube.new_namespace()
    for each in (elsewhere, kube):
        each.apply(reflex("broken", effect={"http": {"url": service.url}}), reflex("fine"))
        for name in ("broken", "fine"):
            each.wait_ready(name)
            each.tide("fire", name)
        each.wait_result("broken", "Failed")
    kube.apply(reflex("silent", policy={"staleAfter": "1s"}))

    settled(kube, "page", 2)
    pages = [request.json for request in service.at("/v2/enqueue")]
    assert sorted(page["payload"]["summary"] for page in pages) == [
        f"{kube.namespace}/broken failed",
        f"{kube.namespace}/silent is stale",
    ]
    assert {(page["routing_key"], page["event_action"]) for page in pages} == {("R" * 32, "trigger")}


def test_export(operator, kube, service, database, psql):
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=6)
    hours = [format_instant(start + timedelta(hours=n)) for n in range(4)]
    psql(schema("export"))
    created_at = f"'{hours[0]}'::timestamptz + (n - 1) * interval '30 minutes'"
    psql(f"insert into orders select n, 1, {created_at} from generate_series(0, 7) n")
    service.answer = lambda request: (400 if unquote(request.path).endswith(hours[1]) else 200, {})
    kube.secret("shop-db", uri=database)
    kube.apply(example("export", service))
    kube.wait_ready("export-orders")

    result = kube.tide("backfill", "export-orders", "--start", hours[0], "--end", hours[3])
    assert result.returncode == 0, result.stderr

    def exported():
        bodies = {unquote(request.path).removeprefix("/orders/"): request.json for request in service.requests}
        return set(hours) <= bodies.keys() and [bodies[hour] for hour in hours]

    windows = [(body["since"], [order["id"] for order in body["orders"]]) for body in eventually(exported)]
    assert windows == [(None, [0]), (hours[0], [1, 2]), (hours[0], [1, 2, 3, 4]), (hours[2], [5, 6])]
