"""ReflexRequests as objects: applied from Git, across leaders and outages, and left behind."""

import asyncio
import re
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import eventually, eventually_async
from tests.support.cli import TIDE
from tests.support.docs import blocks
from tests.support.kube import condition, reflex
from tests.support.requests import NO_ROW, answered, fan_out, request
from tide_core import MemoryStore, Tide
from tide_operator.controller.requests import serve
from tide_operator.kube import Kube
from tide_operator.local import Postgres
from tide_operator.resources.reflex import translate
from tide_operator.resources.request import TRANSIENT_LABEL
from tide_operator.tasks import background
from tide_operator.wiring import wire

YEARLY = {"cron": {"schedule": "@yearly"}}


def test_a_request_from_git_stays_and_may_come_before_its_reflex(operator, tide, kube):
    kube.apply(once := request("once", reflex="job", fire={"input": {"to": "all"}}))
    kube.wait("reflexrequest", "once", lambda found: "does not exist yet" in found["status"]["message"])
    kube.apply(reflex("job"))
    kube("wait", "--for=condition=Ready", "reflexrequest/once", "--timeout=60s")
    kube.apply(once)
    kube("label", "reflexrequest", "once", "synced=again")
    (fact,) = eventually(lambda: tide.json("facts", "job"))
    assert answered(kube, "once")["answer"] == {"fact": fact["id"]}
    assert (fact["payload"], fact["by"]) == ({"to": "all"}, "reflexrequest/once")
    assert re.search(r"once +job +fire +Succeeded", kube("get", "reflexrequests"))


def test_the_examples_in_the_manual(operator, kube):
    examples = blocks("request.md", "yaml")
    kube.apply(reflex("charge-due", trigger=YEARLY), *examples)
    names = [each["metadata"]["name"] for each in kube.list("reflexrequests")]
    assert [answered(kube, name)["result"] for name in names] == ["Succeeded"] * len(examples) != []


def test_the_spec_has_one_verb_and_cannot_be_edited(kube):
    kube.apply(
        request("fixed", reflex="a", fire={"input": {"n": [1]}}),
        request("spec", reflex="a", preview={"spec": {"a": 1}}),
    )
    for document, said in [
        (request("fixed", reflex="b", fire={"input": {"n": [1]}}), "cannot be edited"),
        (request("fixed", reflex="a", fire={"input": {"n": [2]}}), "cannot be edited"),
        (request("fixed", reflex="a", by="somebody", fire={"input": {"n": [1]}}), "cannot be edited"),
        (request("spec", reflex="a", preview={"spec": {"a": 2}}), "cannot be edited"),
        (request("none", reflex="a"), "exactly one of"),
        (request("two", reflex="a", fire={}, preview={}), "exactly one of"),
        (request("nameless", fire={}), "need the name of a Reflex"),
    ]:
        with pytest.raises(Exception, match=said):
            kube.apply(document)


def test_a_wrong_request_is_refused_in_words(operator, tide, kube):
    kube.apply(reflex("one"), reflex("two"))
    run = tide.json("fire", "one", "--wait")
    wrong = {
        "spec.fire.inptu": {"reflex": "one", "fire": {"inptu": 1}},
        "spec.fire.inputJson is not JSON": {"reflex": "one", "fire": {"inputJson": "{"}},
        "NUL": {"reflex": "one", "fire": {"inputJson": '"\\u0000"'}},
        "is not a state of tasks": {"read": {"view": "tasks", "id": NO_ROW, "state": "bad"}},
        "spec.read.id is missing": {"read": {"view": "why"}},
        "is not an id": {"read": {"view": "runs", "cursor": "\0"}},
        "there is no run": {"cancel": {"run": "'; drop table runs"}},
        "of two": {"reflex": "two", "retry": {"ids": [run["id"]]}},
    }
    kube.apply(*(request(f"wrong-{n}", **spec) for n, spec in enumerate(wrong.values())))
    for n, said in enumerate(wrong):
        status = answered(kube, f"wrong-{n}")
        assert (status["result"], said in status["message"]) == ("Failed", True), status
    assert condition(kube.get("reflexrequest", "wrong-0"), "Stalled")["reason"] == "InvalidRequest"
    assert tide.json("runs") == [run]


def test_a_new_leader_repeats_nothing(start_operator, own_kube, tide):
    kube, tide, leader = own_kube, tide.on(own_kube), start_operator()
    kube.apply(
        reflex("ok"), reflex("yearly", trigger=YEARLY), fan_out("bad", [{"id": 1}], {"log": {"message": "${row.x}"}})
    )
    failed = tide.json("fire", "bad", "--wait", code=1)
    verbs = {
        "fire": {"reflex": "ok", "fire": {}},
        "retry": {"retry": {"ids": [failed["id"]]}},
        "backfill": {"reflex": "yearly", "backfill": {"start": "2024-01-01T00:00:00Z", "end": "2025-01-01T00:00:00Z"}},
    }
    kube.apply(*(request(name, **spec) for name, spec in verbs.items()), request("kept", reflex="ok", preview={}))
    first = {name: answered(kube, name) for name in verbs}
    answered(kube, "kept")
    eventually(lambda: [run["state"] for run in tide.json("runs")] == ["settled"] * 4)
    before = tide.json("runs"), tide.json("tasks", "bad"), kube.get("reflexrequest", "kept")
    assert before[1][0]["attempt"] == 2

    # What a leader leaves that dies after the commit and before its answer.
    leader.stop()
    for name in verbs:
        kube.patch("reflexrequest", name, {"status": None}, "--subresource=status")
    leader.start()
    second = {name: answered(kube, name) for name in verbs}
    assert {status["result"] for status in second.values()} == {"Succeeded"}
    assert second["fire"]["answer"] == first["fire"]["answer"]
    assert (tide.json("runs"), tide.json("tasks", "bad"), kube.get("reflexrequest", "kept")) == before


def test_a_wait_outlasts_the_leader(start_operator, own_kube, service):
    leader = start_operator()
    service.answer = lambda call: (503, {})
    retry = {"max": 1000, "base": "200ms", "backoff": "fixed"}
    own_kube.apply(reflex("job", effect={"http": {"url": service.url}}, policy={"retry": retry}))
    where = [f"--kubeconfig={own_kube.kubeconfig}", "-n", own_kube.namespace, "--request-timeout=3s"]
    own_kube.tide("preview", "job").check_returncode()  # the leader answers by now
    with subprocess.Popen([*TIDE, "fire", "job", "--wait", *where], stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: len(service.requests) > 2)
            leader.stop()
            assert any("still waiting" in line for line in process.stderr)
            service.answer = lambda call: (200, {})
            leader.start()
            assert process.wait(120) == 0
        finally:
            process.kill()


def test_a_write_waits_for_the_ledger_and_a_read_says_that_it_is_down(start_operator, own_kube, tide, tmp_path):
    kube, tide = own_kube, tide.on(own_kube)
    with Postgres(tmp_path, {"fsync": "off"}) as postgres:
        start_operator(dsn=postgres.dsn)
        kube.apply(reflex("job"))
        kube.wait_ready("job")
        postgres.stop()
        assert "the ledger cannot be reached" in tide("runs", code=1).err
        kube.apply(request("patient", reflex="job", fire={}), request("withdrawn", reflex="job", fire={}))
        kube.wait("reflexrequest", "withdrawn", lambda found: found["status"]["message"] == "waiting for the ledger")
        kube("delete", "reflexrequest", "withdrawn")
        postgres.start()
        assert answered(kube, "patient")["result"] == "Succeeded"
        kube.wait_result("job")
        assert [fact["by"] for fact in tide.json("facts")] == ["reflexrequest/patient"]


def test_a_command_withdraws_a_request_that_nobody_answers(own_kube, tide):
    said = tide.on(own_kube)("fire", "job", "--request-timeout", "200ms", code=1).err
    assert f"is the Tide operator running, and does it watch namespace {own_kube.namespace}?" in said
    assert own_kube.list("reflexrequests") == []

    command = [*TIDE, "fire", "job", f"--kubeconfig={own_kube.kubeconfig}", "-n", own_kube.namespace]
    with subprocess.Popen(command) as process:
        eventually(lambda: own_kube.list("reflexrequests"))
        process.send_signal(signal.SIGINT)
    assert (process.returncode, own_kube.list("reflexrequests")) == (130, [])


async def test_a_commands_request_that_was_left_behind_is_deleted_and_not_carried_out(own_kube):
    left = request("left", reflex="job", fire={})
    left["metadata"]["labels"] = {TRANSIENT_LABEL: "true"}
    own_kube.apply(reflex("job"), left, request("from-git", reflex="job", fire={}))
    later = datetime.now(UTC) + timedelta(minutes=11)
    engine = Tide(store=MemoryStore(), effects=wire()[0])
    await engine.load([translate(reflex("job"), own_kube.namespace)], at=later)

    async def results():
        found = await asyncio.to_thread(own_kube.list, "reflexrequests")
        return {each["metadata"]["name"]: each["status"]["result"] for each in found} == {"from-git": "Succeeded"}

    async with await Kube.connect(own_kube.kubeconfig) as kube:
        serving = serve(engine, kube, [own_kube.namespace], lambda namespace, name: 1, lambda: later)
        async with background(serving, "serve"):
            await eventually_async(results)
    assert [fact.document["by"] for fact in await engine.ledger.facts()] == ["reflexrequest/from-git"]
