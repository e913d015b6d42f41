"""Reading the ledger, and what one namespace can learn of another."""

import json

import pytest
import yaml

from tests.support import eventually
from tests.support.kube import reflex
from tests.support.requests import NO_ROW, answered, fan_out, request
from tide_operator.controller.requests.documents import MAX_ANSWER

pytestmark = pytest.mark.usefixtures("operator")

LOG = {"log": {"message": "${row.id}"}}


def test_listings_are_paged_with_nothing_lost_or_doubled(tide, kube):
    kube.apply(fan_out("wide", [{"id": n} for n in range(2100)], {"emit": {"signal": "seen", "payload": "${row}"}}))
    run = tide.json("fire", "wide", "--wait")
    tasks = tide.json("tasks", run["id"])
    assert [task["unit"] for task in tasks] == [str(n) for n in reversed(range(2100))]
    assert yaml.load(tide("tasks", "wide", "-o", "yaml", "--limit", 1001).out, yaml.CSafeLoader) == tasks[:1001]
    assert len(tide("tasks", "wide").out.splitlines()) == 2101
    assert tide.json("tasks", tasks[5]["id"]) == [tasks[5]]
    assert len({fact["id"] for fact in tide.json("facts", "--limit", 0)}) == 2101
    assert "These are the newest 100" in tide("facts").err
    assert tide("runs", "--limit", 1).err == ""


def test_an_empty_listing(tide, kube):
    kube.apply(reflex("idle"))
    assert tide.json("runs", "idle") == tide.json("facts") == []
    assert (tide("runs").out, tide("runs").err) == ("", f"No runs found in namespace {kube.namespace}.\n")
    assert "has no runs yet" in tide("why", "idle", code=1).err
    assert "did you mean 'idle'" in tide("runs", "idel", code=1).err


def test_the_history_of_a_deleted_reflex_stays(tide, kube):
    kube.apply(reflex("gone"))
    run = tide.json("fire", "gone", "--wait")
    kube("delete", "reflex", "gone")
    assert tide.json("runs", "gone") == tide.json("runs", run["id"]) == [run]


def test_all_namespaces(tide, kube):
    with kube.new_namespace() as other:
        for each in (kube, other):
            each.apply(reflex("twin"))
        ids = [tide.on(each).json("fire", "twin", "--wait")["id"] for each in (kube, other, kube)]
        assert [run["id"] for run in tide.json("runs", "twin", "-A")] == ids[::-1]
        header, *rows = tide("runs", "twin", "-A", "--limit", 2).out.splitlines()
        assert [line.split()[0] for line in (header, *rows)] == ["NAMESPACE", kube.namespace, other.namespace]


def test_large_values_are_cut_and_answers_stay_small(tide, kube, tmp_path):
    kube.apply(reflex("big"))
    # The API server stores each "<" in six bytes.
    payloads = ["<" * 20_000] * 8 + ["x" * 900_000]
    for payload in payloads:
        (tmp_path / "input").write_text(json.dumps(payload))
        tide("fire", "big", "--input", f"@{tmp_path / 'input'}", "--wait")
    huge, *others = (fact["payload"] for fact in tide.json("facts"))
    assert (huge["truncated"], huge["bytes"], huge["start"][:3]) == (True, 900_002, '"xx')
    assert others == payloads[:8]

    kube.apply(request("page", read={"view": "facts"}))
    assert answered(kube, "page")["answer"]["next"]
    stored = kube("get", "--raw", f"/apis/tide.dev/v1alpha1/namespaces/{kube.namespace}/reflexrequests/page")
    assert MAX_ANSWER / 2 < len(stored) < MAX_ANSWER


def test_why_shows_the_chain_from_its_first_cause(tide, kube):
    kube.apply(
        fan_out(
            "pay",
            [{"id": "acme"}],
            {"emit": {"signal": "paid", "payload": "${row}"}},
            trigger={"cron": {"schedule": "@yearly"}},
        ),
        reflex("book", trigger={"fact": {"signal": "paid"}}),
        reflex(
            "mail",
            trigger={"fact": {"run": "book"}},
            effect={"log": {"message": "${fact.nope}"}},
            policy={"retry": {"max": 0}},
        ),
    )
    kube.wait_ready("mail")
    tide("backfill", "pay", "--from", "2026-01-01", "--to", "2026-01-01")
    run = kube.wait_result("mail", "Failed")
    lines = [line for line in tide("why", run["id"]).out.splitlines() if "─" in line or line[0] != " "]
    expected = [
        "occurrence 2026-01-01T00:00:00Z",
        "pay: Succeeded",
        "unit acme: done",
        "signal paid",
        "book: Succeeded",
        "a run of book ended",
        "mail: Failed",
        "its task: failed",
    ]
    assert [line.lstrip(" └─")[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert [line.find("└") for line in lines[1:]] == list(range(0, 21, 3))
    assert "nope" in tide("logs", "mail").out


def test_why_lists_the_facts_that_were_coalesced(tide, kube):
    kube.apply(
        fan_out("burst", [{"id": n} for n in range(3)], {"emit": {"signal": "ping"}}),
        reflex("digest", trigger={"fact": {"signal": "ping"}}, policy={"coalesce": {"window": "1h"}}),
    )
    kube.wait_ready("digest")
    tide("fire", "burst", "--wait")
    eventually(lambda: tide.json("runs", "digest")[0]["facts"] == 3)
    assert tide("why", "digest").out.count("joined by signal ping") == 2


def test_data_cannot_steer_the_terminal(tide, kube, service):
    text = "\x1b[2J\x9b[bold]\nred"
    service.answer = lambda call: (400, text.encode())
    kube.apply(fan_out("odd", [{"id": text}], {"http": {"url": service.url, "body": {text: "${row.id}"}}}))
    results = [tide("fire", "odd", "--input", json.dumps(text), "--wait", code=1)]
    results += [tide(command, "odd") for command in ("tasks", "facts", "why", "logs", "preview")]
    for result in results:
        assert "[bold]" in result.out + result.err
        assert not {"\x1b", "\x9b"} & set(result.out + result.err)


def test_another_namespaces_id_answers_as_one_that_does_not_exist(tide, kube):
    with kube.new_namespace() as other:
        other.apply(fan_out("same", [{"id": 1}], {"log": {"message": "${row.nope}"}}))
        run = tide.on(other).json("fire", "same", "--wait", code=1)
        kube.apply(reflex("same"))
        fact = run["cause"].removeprefix("fact:")
        commands = [
            *((command, run["id"], "") for command in ("runs", "tasks", "why", "logs", "retry", "cancel")),
            *((command, run["id"], ".0") for command in ("tasks", "why", "retry")),
            *((command, fact, "") for command in ("facts", "why", "release", "preview same --fact")),
        ]
        for command, row, task in commands:
            theirs = tide(*command.split(), row + task, code=1)
            nobodys = tide(*command.split(), NO_ROW + task, code=1)
            assert (theirs.out, theirs.err.replace(row, NO_ROW)) == (nobodys.out, nobodys.err)
        assert tide.json("runs") == tide.json("runs", "same") == tide.json("facts") == tide.json("facts", "same") == []

        views = ["runs", "facts", "trouble", "timeline"]
        kube.apply(*(request(view, read={"view": view, "reflexes": ["same"]}) for view in views))
        for view in views:
            assert run["id"] not in json.dumps(status := answered(kube, view))
            assert status["result"] == "Succeeded"
        assert tide.on(other).json("runs") == [run]
