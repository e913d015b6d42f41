import asyncio
import gzip
import json
import logging

import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from standardwebhooks import Webhook

from tests.support import eventually_async
from tests.support.kube import condition
from tests.support.senders import OTHER_SECRET, SCHEMES, SECRET, signed
from tide_operator import kube as api
from tide_operator.intakes import server, webhook
from tide_operator.resources.base import INTAKE

MIB = 1 << 20


async def becomes(status, post):
    async def check():
        return await post() == status

    await eventually_async(check, every=0.2)


async def test_each_scheme_stores_a_delivery_once_and_without_its_proof(rig):
    for scheme in SCHEMES:
        name = scheme.lower()
        await rig.webhook(scheme, name)
        first, second = (json.dumps({"id": id, "event_id": id, "n": 9007199254740993}).encode() for id in "ab")
        headers = signed(scheme, first, id="a")
        assert await rig.post(first, signed(scheme, first, OTHER_SECRET), name) == 401
        assert await rig.post(first, headers, name) == 202
        [fact] = (await rig.facts())[-1:]  # it is there when the answer is
        assert (fact.identity, fact.name, fact.payload) == (rig.namespace, name, json.loads(first))
        assert fact.headers["content-type"] == "application/json"
        proof = next(value for key, value in headers.items() if key == "Authorization" or "Signature" in key)
        assert proof[-20:] not in fact.body
        assert await rig.post(first, signed(scheme, first, age=60, id="a"), name) == 200  # signed anew, as retries are
        assert await rig.post(second, signed(scheme, second, id="b"), name) == 202
    assert len(await rig.facts()) == 2 * len(SCHEMES)


async def test_the_same_delivery_at_once_on_two_replicas_is_one_fact(rig, new_rig):
    await rig.webhook(signal="paid")
    replicas = [rig, await new_rig(leading=False)]
    statuses = await asyncio.gather(*(each.post({}, {"Idempotency-Key": "k"}) for each in replicas * 20))
    assert sorted(statuses) == [200] * 39 + [202]
    assert [fact.name for fact in await rig.facts()] == ["paid"]
    assert [await rig.post(), await rig.post()] == [202, 202]  # with no key, nothing is a repeat


async def test_a_dedupe_key_of_ones_own(rig):
    await rig.webhook(dedupeKey="${payload.id}")
    for id in (9007199254740993, 9007199254740992, 0, "x" * 5000 + "a", "x" * 5000 + "b", "${1}", "a\nb"):
        assert [await rig.post({"id": id}), await rig.post({"id": id, "again": True})] == [202, 200]
    assert [await rig.post({"id": None}), await rig.post({"id": None})] == [202, 202]
    assert await rig.post({"private": 1}) == 400
    assert "dedupeKey" in rig.text
    status = (await rig.wait(lambda it: it["status"]["lastRefusal"]["code"] == 400))["status"]
    assert "private" not in json.dumps(status)


async def test_cloud_events_repeat_by_source_and_id_in_any_mode(rig):
    await rig.webhook()
    a, b, c = (CloudEvent({"id": id, "source": source, "type": "t"}, {"n": 1}) for source, id in ("x1", "x2", "y1"))
    binary, structured = to_binary_event(a), to_structured_event(a)
    assert await rig.post(binary.body, binary.headers) == 202
    assert await rig.post(structured.body, {"Content-Type": structured.headers["content-type"]}) == 200
    batch = {"Content-Type": "application/cloudevents-batch+json", "Idempotency-Key": "one for all"}
    events = [json.loads(to_structured_event(each).body) for each in (a, b, c)]
    assert await rig.post([*events, {"id": "3"}], batch) == 400
    assert len(await rig.facts()) == 1
    assert await rig.post(events, batch) == 202
    assert json.loads(rig.text)["repeats"] == 1
    assert [(fact.payload["source"], fact.payload["id"], fact.payload["data"]) for fact in await rig.facts()] == [
        ("x", "1", {"n": 1}),
        ("x", "2", {"n": 1}),
        ("y", "1", {"n": 1}),
    ]


async def test_a_senders_test_of_the_address_is_answered_and_is_no_fact(rig):
    await rig.webhook("slack")
    body = b'{"type": "url_verification", "challenge": "abc"}'
    assert await rig.post(body) == 401
    assert (await rig.post(body, signed("slack", body)), json.loads(rig.text)) == (200, {"challenge": "abc"})
    await rig.webhook("standardWebhooks", "standard")
    assert await rig.post(b"", {"webhook-challenge": "YWJj"}, "standard") == 204
    Webhook(SECRET).verify_endpoint_verification_response("YWJj", rig.answer.headers["webhook-challenge-response"])
    assert await rig.facts() == []

    command = b"command=%2Fdeploy&text=api&trigger_id=1.2"
    headers = signed("slack", command) | {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await rig.post(command, headers), rig.text) == (202, "")  # Slack would show a body to the person
    assert await rig.post(command, headers) == 200


async def test_what_is_turned_away(rig, caplog):
    await rig.webhook()

    async def chunks():
        for _ in range(20):
            yield b" " * (MIB // 10)

    assert await rig.post(name="other") == 404
    assert await rig.post(name="door/more") == 404
    assert (await rig.client.get(rig.url())).status == 405
    for body in (b"{", b'"\\u0000"', b'"\\ud800"', b"1e999", b"[" * 70 + b"]" * 70):
        assert await rig.post(body) == 400, body
    assert await rig.post(b"not gzip", {"Content-Encoding": "gzip"}) == 400
    assert await rig.post(b" " * (MIB + 1), expect100=True) == 413
    assert await rig.post(chunks()) == 413
    assert await rig.post(headers={f"X-{number}": "x" * 8000 for number in range(5)}) == 431
    assert await rig.post(gzip.compress(b" " * 50 * MIB), {"Content-Encoding": "gzip"}) == 413
    assert await rig.post(b'"%s"' % (b"x" * (MIB - 10))) == 413  # the body fits, and the fact does not

    reader, writer = await asyncio.open_connection("127.0.0.1", rig.intakes.port)
    writer.write(b"POST / HTTP/1.1\r\nAuthorization: Bearer \x00s3cret\r\n\r\n")
    assert b" 400 " in await reader.readline()
    writer.close()
    assert await rig.facts() == []
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []

    assert await rig.post(b'"%s"' % (b"x" * (MIB - 2000)), expect100=True) == 202
    assert await rig.post(gzip.compress(b'{"a": 1}'), {"Content-Encoding": "gzip"}, name="door/") == 202
    assert (await rig.facts())[-1].payload == {"a": 1}


@pytest.mark.parametrize(("size", "count", "most"), [(10, 1300, 1024), (MIB // 2, 80, 64)])
async def test_a_flood_gets_429_and_leaves_room_for_other_intakes(rig, size, count, most, monkeypatch):
    monkeypatch.setattr(webhook, "COMMIT_SECONDS", 120)
    await asyncio.gather(rig.webhook(), rig.webhook(name="calm"))
    gate, waiting = asyncio.Event(), []

    async def slow_ledger():
        waiting.append(1)
        await gate.wait()

    rig.before = slow_ledger
    body = b'"%s"' % (b"x" * size)
    flood = [asyncio.create_task(rig.post(body)) for _ in range(count)]
    await eventually_async(lambda: len(waiting) + sum(task.done() for task in flood) == count)
    assert 0 < len(waiting) <= most
    assert {task.result() for task in flood if task.done()} == {429}

    rig.before = None
    assert await rig.post(name="calm") == 202
    gate.set()
    assert (await asyncio.gather(*flood)).count(202) == len(waiting) == len(await rig.facts()) - 1
    assert await rig.post(body) == 202


async def test_a_namespace_with_many_intakes_leaves_room_for_others(rig, monkeypatch):
    monkeypatch.setattr(server, "MAX_HELD", 20 * 34_000)  # room for 20 small deliveries
    monkeypatch.setattr(webhook, "COMMIT_SECONDS", 120)
    await asyncio.gather(*(rig.webhook(name=name) for name in "abc"))
    gate, waiting = asyncio.Event(), []

    async def slow_ledger():
        waiting.append(1)
        await gate.wait()

    rig.before = slow_ledger
    flood = [asyncio.create_task(rig.post(name=name)) for name in "abc" * 10]
    await eventually_async(lambda: len(waiting) + sum(task.done() for task in flood) == 30)
    gate.set()
    assert 11 < (await asyncio.gather(*flood)).count(202) <= 16


async def test_idle_and_slow_senders_are_bounded(rig, monkeypatch):
    await rig.webhook()
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(server, "READ_SECONDS", 0.1)
    connections = [await asyncio.open_connection("127.0.0.1", rig.intakes.port) for _ in range(3)]
    assert b" 429 " in await connections[2][0].readline()
    reader, writer = connections[0]
    writer.write(b"POST /intake/%s/door HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{" % rig.namespace.encode())
    assert b" 408 " in await reader.readline()
    for _, writer in connections:
        writer.close()


async def test_a_ledger_that_hangs_is_a_503(rig, monkeypatch):
    await rig.webhook()
    monkeypatch.setattr(webhook, "COMMIT_SECONDS", 0.05)
    rig.before = asyncio.Event().wait
    assert await rig.post() == 503
    assert rig.answer.headers["Retry-After"]


async def test_a_change_of_secrets_needs_no_restart(rig):
    await rig.webhook("github", verify={"previousSecretKeyRef": {"name": "hook", "key": "old"}})

    def post(secret):
        return lambda: rig.post(b"{}", signed("github", b"{}", secret))

    assert [await post(SECRET)(), await post(OTHER_SECRET)()] == [202, 401]
    await rig.secret("hook", secret=OTHER_SECRET, old=SECRET)
    await becomes(200, post(OTHER_SECRET))
    assert await post(SECRET)() == 200
    await rig.secret("hook", secret=OTHER_SECRET)
    await becomes(401, post(SECRET))
    await rig.kube.delete(api.SECRET, rig.namespace, "hook")
    await becomes(503, post(OTHER_SECRET))


async def test_a_wrong_intake_says_so_and_recovers(rig):
    verify = {"scheme": "bearer", "secretKeyRef": {"name": "hook", "key": "token"}}
    ready = await rig.apply({"webhook": {"verify": verify, "dedupKey": "x"}}, reason="InvalidSpec")
    assert "spec.webhook.dedupKey" in ready["message"]
    assert condition(await rig.wait(bool), "Stalled")["status"] == "True"
    assert await rig.post() == 503

    ready = await rig.apply({"webhook": {"verify": verify}}, reason="SecretUnavailable")
    assert (ready["status"], "no Secret hook" in ready["message"]) == ("False", True)
    assert await rig.post(b"{}", signed("bearer", b"{}")) == 503

    await rig.secret("hook", token=SECRET)
    assert (await rig.reason("Ready"))["status"] == "True"
    assert condition(await rig.wait(bool), "Stalled") == {}
    assert await rig.post(b"{}", signed("bearer", b"{}")) == 202

    await rig.kube.delete(INTAKE, rig.namespace, "door")
    await becomes(404, rig.post)


async def test_a_follower_tells_of_its_deliveries_and_leaves_the_conditions(rig, new_rig):
    await rig.webhook()
    before = await rig.wait(bool)
    follower = await new_rig(leading=False)
    assert await follower.post() == 202
    after = await rig.wait(lambda it: it["status"]["lastFactTime"])
    assert after["status"]["conditions"] == before["status"]["conditions"]

    # A new term finds nothing to change.
    await rig.term.aclose()
    await follower.lead()
    await follower.webhook(name="later")
    assert (await rig.wait(bool))["metadata"]["resourceVersion"] == after["metadata"]["resourceVersion"]


async def test_deliveries_come_in_while_the_api_server_is_away(new_rig, own_kube, spare_control_plane):
    rig = await new_rig(cluster=own_kube)
    await rig.webhook("bearer")
    await asyncio.to_thread(spare_control_plane.stop)
    try:
        for number in range(8):  # for longer than a Secret is remembered
            assert await rig.post(b"{}", signed("bearer", b"{}", id=str(number))) == 202
            await asyncio.sleep(0.5)
        assert await rig.post() == 401
    finally:
        await asyncio.to_thread(spare_control_plane.start)
    await rig.wait(lambda it: it["status"]["lastFactTime"])
