"""Reflexes under a running operator, as kubectl shows them."""

import json
import re
import time

import pytest
import yaml

from tests.support import eventually
from tests.support.docs import blocks
from tests.support.kube import condition, manifest, reflex
from tests.support.ledger import metric, runs_of
from tide_core import version_of
from tide_operator.resources.reflex import translate
from tide_operator.resources.status import ReflexStatus
from tide_operator.review.manifests import read

pytestmark = pytest.mark.usefixtures("operator")

EVERY_SECOND = {"interval": {"every": "1s"}}


def fire(kube, name, **fire):
    kube.apply(manifest("ReflexRequest", f"fire-{time.time_ns()}", {"reflex": name, "fire": fire}))


def reasons(kube, name):
    return [event["reason"] for event in kube.list("events") if event["involvedObject"]["name"] == name]


def test_a_schedule_fans_out_and_wakes_its_listener(kube, operator):
    select = {"items": [{"id": 1}, {"id": 2}, {"id": 3}], "unitKey": "id"}
    kube.apply(
        reflex("fan", trigger=EVERY_SECOND, select=select, effect={"log": {"message": "row ${row.id}"}}),
        reflex("after", trigger={"fact": {"run": "fan", "result": "Succeeded"}}),
    )
    assert kube.wait_result("after")["cause"].startswith("fact:")
    last = kube.wait_result("fan")
    assert (last["total"], last["done"], last["failed"]) == (3, 3, 0)
    assert last["id"] in [run.id for run in runs_of(operator.dsn, kube.namespace, "fan")]

    found = kube.get("reflex", "fan")
    status = ReflexStatus.model_validate(found["status"])
    assert status.next_run_time > status.last_run.start_time
    assert status.last_success_time
    assert status.recent_runs[0] == status.last_run
    assert [condition(found, name)["status"] for name in ("Ready", "Stalled", "Live")] == ["True", "False", "True"]
    assert "finalizers" not in found["metadata"]
    assert list(found["metadata"]["annotations"]) == ["kubectl.kubernetes.io/last-applied-configuration"]

    head, after, fan = (re.split(r"\s{2,}", line) for line in kube("get", "reflexes").splitlines())
    assert head == ["NAME", "TRIGGER", "READY", "SUSPENDED", "LAST RUN", "RESULT", "NEXT RUN", "WARNING", "AGE"]
    assert (after[:4], fan[:4]) == (
        ["after", "when fan succeeds", "True", "false"],
        ["fan", "every 1s", "True", "false"],
    )

    own = {"namespace": kube.namespace, "reflex": "fan"}
    assert metric(operator, "tide_runs_total", **own, result="Succeeded") >= 1
    assert metric(operator, "tide_runs_total", **own, result="Failed") == 0
    assert metric(operator, "tide_attempts_total", **own, outcome="done") >= 3
    assert metric(operator, "tide_schedule_lag_seconds", **own) >= 0
    assert metric(operator, "tide_last_success_timestamp_seconds", **own) > time.time() - 600
    assert metric(operator, "tide_leader") == metric(operator, "tide_ledger_up") == 1
    assert metric(operator, "tide_ledger_size_bytes") > 0
    kube("delete", "reflex", "fan")
    eventually(lambda: metric(operator, "tide_reflex_ready", **own) is None)
    orphan = kube.wait("reflex", "after", lambda found: found["status"]["warnings"])
    assert orphan["status"]["warnings"][0].startswith("spec.trigger.fact.run: there is no reflex 'fan'")
    assert condition(orphan, "Ready")["status"] == "True"


def test_a_wrong_reflex_says_why_and_stops_no_other(kube):
    nested = json.loads("[" * 300 + "]" * 300)
    wrong = {
        "spec.polcy: unknown key; did you mean 'policy'?": reflex("key", polcy={}),
        "policy: unknown key; indent it": reflex("indent") | {"policy": {}},
        "spec.policy.retry.mx: unknown key": reflex("deep", policy={"retry": {"mx": 1}}),
        "spec.policy.overlap: must be": reflex("word", policy={"overlap": "never"}),
        "spec.trigger.cron.timeZone: ": reflex(
            "zone", trigger={"cron": {"schedule": "@daily", "timeZone": "Mars/Base"}}
        ),
        "spec.effect.log.message: ${row.id}": reflex("template", effect={"log": {"message": "${row.id}"}}),
        "spec.trigger.fact.run: there is no reflex 'nobody'": reflex("orphan", trigger={"fact": {"run": "nobody"}}),
        "spec.params: is nested more than": reflex("nested", params={"a": nested}),
        "spec.intent: is required": {key: value for key, value in reflex("empty").items() if key != "spec"},
    }
    kube.apply(*wrong.values(), reflex("x" * 253, trigger=EVERY_SECOND))
    for message, each in wrong.items():
        found = kube.wait_ready(each["metadata"]["name"], status="False")
        assert condition(found, "Ready")["message"].startswith(message)
        assert condition(found, "Stalled")["status"] == "True"
        assert "version" not in found["status"]
    kube.wait_result("x" * 253)
    eventually(lambda: reasons(kube, "key") == ["InvalidSpec"] and reasons(kube, "x" * 253) == ["Loaded"])

    kube.apply(reflex("nobody"))
    kube.wait_ready("orphan")


def test_after_a_bad_edit_the_last_good_version_runs_and_can_be_suspended(kube):
    kube.apply(reflex("tick", trigger=EVERY_SECOND))
    good = kube.wait_ready("tick")["status"]["version"]
    kube.patch("reflex", "tick", {"spec": {"polcy": {}}})
    status = kube.wait_ready("tick", status="False")["status"]
    assert (status["version"], status["trigger"], status["observedGeneration"]) == (good, "every 1s", 2)
    kube.wait("reflex", "tick", lambda found: found["status"]["lastRun"]["startTime"] > status["nextRunTime"])

    kube.patch("reflex", "tick", {"spec": {"suspend": True}})
    status = kube.wait_ready("tick", status="False")["status"]
    assert status["suspended"]
    assert "nextRunTime" not in status
    eventually(lambda: reasons(kube, "tick") == ["Loaded", "InvalidSpec", "Suspended"])


def test_a_guarded_loop_is_shown_and_an_unguarded_one_is_refused(kube):
    def link(name, hears, says, **spec):
        return reflex(name, trigger={"fact": {"signal": hears}}, effect={"emit": {"signal": says}}, **spec)

    kube.apply(link("ping", "a", "b"), link("pong", "b", "a", when="false"), link("first", "c", "d"))
    for name in ("ping", "pong"):
        kube.wait("reflex", name, lambda found: sorted(found["status"]["cycles"][0]) == ["ping", "pong"])
    assert re.search("cycle: p.ng → p.ng → p.ng", kube("get", "reflex", "ping"))

    kube.wait_ready("first")
    kube.apply(link("second", "d", "c"))
    refusal = condition(kube.wait_ready("second", status="False"), "Ready")
    assert refusal["reason"] == "UnguardedCycle"
    assert "second → first → second" in refusal["message"]
    kube.wait_ready("first")


def test_status_events_and_logs_hold_no_payload(kube, operator, service):
    service.answer = lambda request: (400, {"error": request.json})
    call = {"http": {"url": service.url, "body": "${fact.payload}"}}
    twice = {"items": "${[fact.payload, fact.payload]}", "unitKey": "card"}
    kube.apply(reflex("fails", effect=call), reflex("repeats", select=twice))
    for name in ("fails", "repeats"):
        fire(kube, name, input={"card": "4242-private"})
    assert kube.wait_result("fails", "Failed")["message"].startswith("1 of 1 tasks failed; see `tide tasks ")
    assert "`tide runs repeats" in kube.wait_result("repeats", "Skipped")["message"]
    eventually(lambda: "RunFailed" in reasons(kube, "fails") and "RunFailed" in reasons(kube, "repeats"))

    assert "4242-private" in runs_of(operator.dsn, kube.namespace, "repeats")[0].note
    assert "4242-private" not in kube("get", "reflexes,events", "-o", "json") + operator.logs()
    assert condition(kube.get("reflex", "fails"), "Ready")["status"] == "True"
    assert metric(operator, "tide_skips_total", namespace=kube.namespace, reflex="repeats", reason="error") == 1
    lines = [json.loads(line) for line in operator.logs().splitlines()]
    assert {"level": "WARNING", "reflex": "fails", "result": "Failed"}.items() <= next(
        line for line in lines if line.get("namespace") == kube.namespace and line.get("result") == "Failed"
    ).items()


def test_a_reflex_that_does_not_fire_goes_stale_and_recovers(kube, operator):
    kube.apply(reflex("quiet", policy={"staleAfter": "1s"}), reflex("new"))
    assert condition(kube.wait_ready("new"), "Live")["reason"] == "NeverFired"
    found = kube.wait("reflex", "quiet", lambda found: condition(found, "Live")["reason"] == "Stale")
    assert (condition(found, "Live")["status"], found["status"]["attention"]) == ("False", "stale")
    assert metric(operator, "tide_reflex_stale", namespace=kube.namespace, reflex="quiet") == 1
    kube.patch("reflex", "quiet", {"spec": {"policy": {"staleAfter": "1h"}}})
    fire(kube, "quiet")
    kube.wait("reflex", "quiet", lambda found: condition(found, "Live")["status"] == "True")
    eventually(lambda: [each for each in reasons(kube, "quiet") if each != "Loaded"] == ["Stale", "Live"])


@pytest.mark.parametrize("how", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_nulls_and_large_integers_reach_the_effect(kube, service, how):
    def sent(params):
        body = {"params": "${params}", "coupon": None, "lines": [{"tax": None}, None]}
        text = json.dumps(reflex("nulls", params=params, effect={"http": {"url": service.url, "body": body}}))
        before = kube.get("reflex", "nulls").get("status", {}).get("version")
        kube("apply", *how, "--filename=-", stdin=text)
        kube.wait("reflex", "nulls", lambda found: found["status"]["version"] != before)
        service.requests.clear()
        fire(kube, "nulls")
        assert eventually(lambda: service.requests)[0].json == {**body, "params": params}

    sent({"id": 9007199254740993, "a": None})
    sent({"id": 9007199254740993, "a": None, "added": None})


def test_the_cluster_reads_yaml_as_the_command_line_does(kube, tmp_path):
    (path := tmp_path / "noon.yaml").write_text(
        "apiVersion: tide.dev/v1alpha1\nkind: Reflex\nmetadata: {name: noon}\nspec:\n  intent: Lunch.\n"
        "  trigger:\n    clock: {every: day, at: 12:30, timeZone: UTC}\n"
        "  params: {country: NO, rate: 1.0, day: 2026-03-07}\n  effect: {log: {message: lunch}}\n"
    )
    kube.apply(path)
    found = kube.wait_ready("noon")
    assert (found["spec"]["trigger"]["clock"]["at"], found["spec"]["params"]["country"]) == ("12:30", False)
    (offline,) = read([str(path)], kube.namespace).manifests
    assert found["status"]["version"] == version_of(translate(offline.body, kube.namespace))


def test_a_busy_status_is_written_once_in_two_seconds_and_a_changed_one_is_put_right(kube):
    kube.apply(reflex("busy", trigger=EVERY_SECOND), reflex("idle"))
    right = kube.wait_ready("idle")["status"]
    kube.patch("reflex", "idle", {"status": {"version": "wrong"}}, "--subresource=status")
    kube.wait_ready("busy")
    began = time.monotonic()
    seen = kube.run("get", "reflex", "busy", "--watch-only", "-o", "name", "--request-timeout=6s").stdout.split()
    assert 1 <= len(seen) <= (time.monotonic() - began) / 2 + 1
    kube.wait("reflex", "idle", lambda found: found["status"] == right)


def test_the_manuals_manifests_are_ready(kube):
    whole = [block for block in blocks("reflex.md", "yaml") if block.startswith("apiVersion: tide")]
    documents = [document for block in whole for document in yaml.safe_load_all(block)]
    assert len(documents) >= 3
    kube.apply(*(block.replace(", namespace: billing", "") for block in whole))
    for document in documents:
        assert kube.wait_ready(document["metadata"]["name"])["spec"] == document["spec"]
