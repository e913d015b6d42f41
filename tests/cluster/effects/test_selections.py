import tracemalloc
from contextlib import aclosing

from tide_core.effect import SelectContext
from tide_operator.kube import Kube
from tide_operator.wiring import wire


def stream(rig, query):
    return aclosing(wire(rig.outbound)[1](query, SelectContext("r", rig.namespace, None, rig.now, {})))


async def test_sql_selects_rows_in_order(rig, sql):
    statement = "select n as id, n / 8.0::numeric(2,1) > 1 as big from generate_series(1, 70) n where $1 < now()"
    run, rows = await rig.select(sql(statement, "${now}"))
    assert run.result == "Succeeded"
    assert rows == [{"id": n, "big": n > 8} for n in range(1, 71)]


async def test_sql_streams_100_000_rows(rig, sql):
    async with stream(rig, sql("select 1 as id")) as rows:  # the first use imports and connects
        assert [row async for row in rows] == [{"id": 1}]
    tracemalloc.start()
    try:
        async with stream(rig, sql("select generate_series(1, 100000) as id, repeat('x', 500) as text")) as rows:
            count = 0
            async for row in rows:
                count += 1
                assert row["id"] == count
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 100_000
    assert peak < 10_000_000  # of 50 MB in all


async def test_sql_left_early_holds_no_transaction(rig, sql, app):
    async with stream(rig, sql("select generate_series(1, 100000) as id")) as rows:
        assert await anext(rows) == {"id": 1}
    busy = "select count(*) from pg_stat_activity where datname = current_database() and state like 'idle in%'"
    assert await app.fetchval(busy) == 0


async def test_sql_only_reads(rig, sql, app):
    await app.execute("create table notes as select 1 as id")
    run, _ = await rig.select(sql("delete from notes returning id"))
    assert (run.state, "can only read" in run.note) == ("skipped", True)
    assert await app.fetchval("select count(*) from notes") == 1


async def test_sql_waits_for_a_missing_table(rig, sql, app):
    run, _ = await rig.select(sql("select id from notes"))
    assert (run.state, "does not exist" in run.note) == ("pending", True)
    await app.execute("create table notes as select 1 as id")
    await rig.advance(1)
    assert ((await rig.last_run()).id, (await rig.last_run()).done) == (run.id, 1)


async def test_sql_rows_past_the_limit_skip_the_run_with_the_reason(rig, sql):
    for size in (2_000_000, 70_000_000):
        run, rows = await rig.select(sql("select 1 as id, repeat('x', $1) as text", size))
        assert (run.state, "MiB" in run.note, rows) == ("skipped", True, [])


async def test_sql_has_a_time_limit(rig, sql, monkeypatch):
    monkeypatch.setattr("tide_operator.outbound.query.SELECT_SECONDS", 1)
    run, _ = await rig.select(sql("select 1 as id from pg_sleep(600)"))
    assert run.state == "pending"
    assert "did not finish in 1s" in run.note or "statement timeout" in run.note


async def test_http_follows_pages_and_redirects_with_its_secrets(rig, service, kube):
    kube.secret("api", token="token-of-api")
    pages = {
        "/old?state=open&key=token-of-api": (301, b"", {"Location": "/users"}),
        "/users?key=token-of-api": (
            200,
            {"data": {"users": [{"id": 1}]}},
            {"Link": '</users?first>; rel="first"; title="a, <b>", </users?after=a%2Bb%3D>; rel="last next"'},
        ),
        "/users?after=a%2Bb%3D&key=token-of-api": (200, {"data": {"users": [{"id": 2, "by": "token-of-api"}]}}),
    }
    service.answer = lambda request: pages[request.path]
    secrets = [{"secretKeyRef": {"name": "api", "key": "token"}, "into": "query.key"}]
    for items in ("data.users", "${body.data.users}"):
        spec = {"url": service.url + "/old", "query": {"state": "open"}, "secrets": secrets, "items": items}
        _, rows = await rig.select({"http": spec})
        assert rows == [{"id": 1}, {"id": 2, "by": "[redacted]"}]
    assert {request.method for request in service.requests} == {"GET"}


async def test_http_never_follows_to_another_host_and_never_takes_half_a_list(rig, service, names):
    names["other.example.test"] = ["127.0.0.1"]
    elsewhere = f"http://other.example.test:{service.port}/elsewhere"
    for answer in ((200, [{"id": 1}], {"Link": f"<{elsewhere}>; rel=next"}), (302, b"", {"Location": elsewhere})):
        service.answer = lambda _, answer=answer: answer
        run, rows = await rig.select({"http": {"url": service.url}})
        assert (run.state, "stays within the host" in run.note, rows) == ("skipped", True, [])
    assert service.at("/elsewhere") == []


async def test_http_says_what_is_wrong_with_a_reply(rig, service):
    for answer, state, words in (
        ((200, {"users": []}), "skipped", "must give a list, but gave a map"),
        ((200, b"<html>", {"Content-Type": "text/html"}), "skipped", "text/html that is not JSON"),
        ((200, [], {"Link": "</>; rel=next"}), "skipped", "circle"),
        ((200, b" " * (17 << 20)), "skipped", "more than 16 MiB"),
        ((404, {}), "skipped", "answered 404"),
        ((503, {}), "pending", "answered 503"),
        ((429, {}, {"Retry-After": "1"}), "pending", "answered 429"),
    ):
        service.answer = lambda _, answer=answer: answer
        run, _ = await rig.select({"http": {"url": service.url}})
        assert (run.state, words in run.note) == (state, True), run.note


def config_map(name, **labels):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}}


def config_maps(**more):
    spec = {"apiVersion": "v1", "kind": "ConfigMap", "serviceAccountName": "reader", **more}
    return {"kubernetes": spec, "unitKey": "name"}


async def test_kubernetes_reads_its_own_namespace_as_the_service_account(rig, kube):
    kube.apply(config_map("mine", tier="web"), config_map("other-tier", tier="db"))
    kube.new_namespace().apply(config_map("theirs", tier="web"))
    select = config_maps(labelSelector="tier=${'web'}")

    run, _ = await rig.select(select)
    assert (run.state, "no ServiceAccount reader" in run.note) == ("pending", True)
    kube("create", "serviceaccount", "reader")
    run, _ = await rig.select(select)
    assert (run.state, "give reader a Role" in run.note) == ("pending", True)

    kube("create", "role", "read", "--verb=list", "--resource=configmaps")
    kube("create", "rolebinding", "read", "--role=read", f"--serviceaccount={kube.namespace}:reader")
    _, (row,) = await rig.select(select)
    assert (row["name"], row["kind"], row["metadata"]["labels"]) == ("mine", "ConfigMap", {"tier": "web"})
    assert "managedFields" not in row["metadata"]

    for wrong, words in (({"kind": "Node"}, "Node is not"), ({"labelSelector": "${''}"}, "it is empty")):
        run, _ = await rig.select(config_maps(**wrong))
        assert (run.state, words in run.note) == ("skipped", True)


async def test_kubernetes_reads_a_few_objects_at_a_time(rig, kube, monkeypatch):
    kube.apply(*(config_map(f"map-{n}", tier="web") for n in range(60)))
    kube("create", "serviceaccount", "reader")
    kube("create", "rolebinding", "read", "--clusterrole=cluster-admin", f"--serviceaccount={kube.namespace}:reader")
    pages, sizes = Kube.pages, []

    async def counted(*arguments, **options):
        async for page in pages(*arguments, **options):
            sizes.append(len(page["items"]))
            yield page

    monkeypatch.setattr(Kube, "pages", counted)
    _, rows = await rig.select(config_maps(labelSelector="tier=web"))
    assert (len(rows), sizes) == (60, [50, 10])


async def test_sql_binds_a_type_that_must_first_be_looked_up(rig, sql, app):
    await app.execute("create domain positive as int check (value > 0)")
    _, rows = await rig.select(sql("select generate_series(1, $1::positive) as id", "40"))
    assert len(rows) == 40
