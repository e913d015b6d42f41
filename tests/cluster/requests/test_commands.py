"""The commands that change something, against the real operator."""

import json
import shlex
import threading

import pytest

from tests.support import eventually
from tests.support.docs import blocks
from tests.support.kube import reflex
from tests.support.requests import NO_ROW, fan_out, request

pytestmark = pytest.mark.usefixtures("operator")

ROWS = [{"id": unit} for unit in "abcd"]


def charge(service, name="charge", **spec):
    """Units b and d fail until `service.answer` is replaced."""
    service.answer = lambda call: (402, {"why": "on hold"}) if call.path[-1] in "bd" else (200, {})
    return fan_out(name, ROWS, {"http": {"url": f"{service.url}/{name}/${{row.id}}"}}, **spec)


def mend(service):
    service.answer = lambda call: (200, {})
    service.requests.clear()


def test_fire_passes_its_input_exactly_and_leaves_no_request(tide, kube, service):
    kube.apply(reflex("echo", effect={"http": {"url": service.url, "body": "${fact.payload}"}}, suspend=True))
    payload = '{"id": 9007199254740993, "price": 1.0, "none": null, "text": "ü ${x} <b>"}'
    run = tide.json("fire", "reflex/echo", "--input", payload, "--wait")
    assert (run["reflex"], run["result"], run["done"]) == ("echo", "Succeeded", 1)
    (fact,) = tide.json("facts", "echo")
    assert fact["by"] == "admin"
    for seen in (service.requests[0].json, fact["payload"]):
        assert repr(sorted(seen.items())) == repr(sorted(json.loads(payload).items()))
    assert kube.list("reflexrequests") == []


def test_fire_reads_a_file_as_an_editor_saves_it(tide, kube, tmp_path):
    kube.apply(reflex("echo", effect={"log": {"message": "${fact.payload.to}"}}))
    (tmp_path / "in.json").write_bytes('\ufeff{\r\n"to": "Zoë"}\r\n'.encode())
    tide("fire", "echo", "--input", f"@{tmp_path / 'in.json'}", "--wait")
    assert tide.json("tasks", "echo")[0]["output"] == {"message": "Zoë"}


def test_fire_uses_what_was_just_applied_or_warns(tide, kube):
    for word in ("one", "two"):
        kube.apply(reflex("say", effect={"log": {"message": word}}))
        assert tide("fire", "say", "--wait").err == ""
        assert tide.json("tasks", "say")[0]["output"] == {"message": word}
    kube.apply(
        reflex("say", effect={"log": {"message": "${1 +}"}}), reflex("never", effect={"log": {"message": "${1 +}"}})
    )
    assert "the last edit of say was refused" in tide("fire", "say", "--wait").err
    assert "kubectl describe reflex never" in tide("fire", "never", code=1).err
    assert "there is no Reflex absent" in tide("fire", "absent", code=1).err
    assert "did you mean 'say'" in tide("fire", "sayy", code=1).err
    assert " fired " in tide("runs", "say").out


def test_retry_takes_up_only_what_failed(tide, kube, service):
    kube.apply(charge(service))
    failed = tide("fire", "charge", "--wait", code=1)
    assert "Failed (2/4 done, 2 failed)" in failed.out
    assert "on hold" in failed.err
    assert f"`tide retry {failed.out.split()[1]} -n {kube.namespace}`" in failed.err
    d, b = tide.json("tasks", "charge", "--failed")
    mend(service)

    assert tide.json("retry", d["id"], "--dry-run")[0]["id"] == d["run"]
    assert tide.json("retry", b["id"], "--wait", code=1)[0]["failed"] == 1
    assert tide.json("retry", b["run"], "--wait")[0]["done"] == 4
    assert [call.path for call in service.requests] == ["/charge/b", "/charge/d"]
    assert "no failed or cancelled task" in tide("retry", b["run"], code=1).err


def test_a_wait_tells_once_why_a_task_is_retried(tide, kube, service):
    service.answer = lambda call: (503, {"why": "closed"})
    kube.apply(reflex("flaky", effect={"http": {"url": service.url}}, policy={"retry": {"base": "1h"}}))
    kube.wait_ready("flaky")
    told = tide("fire", "flaky", "--wait", "--timeout", "4s", code=1).err
    assert "the task of flaky is tried again at 20" in told
    assert told.count("closed") == 1


def test_retry_since_by_name_and_label(tide, kube, service):
    kube.apply(*(charge(service, name) for name in ("first", "second", "third")))
    kube("label", "reflex", "first", "second", "team=billing")
    runs = [tide.json("fire", name, "--wait", code=1)["id"] for name in ("first", "second", "first", "third")]
    mend(service)

    def ids(*arguments):
        return [run["id"] for run in tide.json("retry", *arguments)]

    assert ids("--since", "1h", "--dry-run") == runs
    assert ids("first", "--since", "1h", "--dry-run") == [runs[0], runs[2]]
    assert ids("--since", "0s") == []
    assert "did you mean 'first'" in tide("retry", "second", "frist", "--since", "1h", code=1).err
    assert "no run" in tide("retry", runs[0], NO_ROW, code=1).err
    assert service.requests == []
    assert ids("-l", "team=billing", "-A", "--since", "1h", "--wait") == runs[:3]
    assert [run["id"] for run in tide.json("runs", "--failed")] == runs[3:]

    partly = tide("retry", runs[0], runs[3], code=1)
    assert runs[3] in partly.out
    assert runs[0] in partly.err


def test_retry_since_reopens_a_run_that_could_not_start(tide, kube):
    kube.apply(fan_out("twice", [{"id": 1}, {"id": 1}], {"log": {"message": "x"}}))
    assert tide.json("fire", "twice", "--wait", code=1)["reason"] == "error"
    kube.apply(fan_out("twice", [{"id": 1}, {"id": 2}], {"log": {"message": "x"}}))
    kube.wait_ready("twice")
    assert [run["done"] for run in tide.json("retry", "twice", "--since", "1h", "--wait")] == [2]


def test_cancel_and_a_wait_that_times_out(tide, kube, service):
    free = threading.Event()
    service.answer = lambda call: (free.wait(60), (200, {}))[1]
    kube.apply(reflex("slow", effect={"http": {"url": service.url}}, policy={"timeout": "1h"}))
    try:
        assert "the work goes on" in tide("fire", "slow", "--wait", "--timeout", "1s", code=1).err
        eventually(lambda: service.requests)
        (run,) = tide.json("runs", "slow")
        assert "Skipped" in tide("fire", "slow", "--wait", code=1).out
        assert [task["run"] for task in tide.json("tasks", "slow")] == [run["id"]]
        assert tide.json("cancel", run["id"])["result"] == "Cancelled"
    finally:
        free.set()
    tide("retry", run["id"], "--wait")
    assert "has already ended: Succeeded" in tide("cancel", run["id"], code=1).err


def test_backfill_takes_whole_days_in_the_schedules_zone(tide, kube):
    daily = {"clock": {"every": "day", "at": "00:30", "timeZone": "Asia/Tokyo"}}
    kube.apply(reflex("daily", trigger=daily), reflex("manual"))
    keys = [f"occurrence:2026-03-0{day}" for day in (1, 2, 3)]
    assert [
        run["cause"] for run in tide.json("backfill", "daily", "--from", "2026-03-01", "--to", "2026-03-02")
    ] == keys[:2]
    again = tide.json("backfill", "daily", "--from", "2026-02-28T15:30:00Z", "--to", "2026-03-02T15:30:00Z")
    assert [run["cause"] for run in again] == keys[2:]
    eventually(lambda: [run["result"] for run in tide.json("runs", "daily")] == ["Succeeded"] * 3)
    assert "no schedule" in tide("backfill", "manual", "--from", "1d", code=1).err
    assert "after --to" in tide("backfill", "daily", "--from", "1d", "--to", "2d", code=2).err
    assert "no time zone" in tide("backfill", "daily", "--from", "2026-03-01T09:00", code=2).err


def test_release_lets_a_parked_fact_through(tide, kube):
    emit = {"emit": {"signal": "ping", "payload": {"i": "${fact.payload.i + 1}"}}}
    kube.apply(reflex("loop", trigger={"fact": {"signal": "ping"}}, when="fact.payload.i <= 25", effect=emit))
    tide("fire", "loop", "--input", '{"i": 0}')
    (parked,) = eventually(lambda: tide.json("facts", "--state", "parked"))
    assert tide("why", parked["id"]).out.count("loop: Succeeded") == parked["depth"]
    tide("release", parked["id"])
    assert len(eventually(lambda: tide.json("why", parked["id"])["opened"])) == 1
    assert "not parked" in tide("release", tide.json("facts", "loop")[-1]["id"], code=1).err


def test_suspend_and_resume(tide, kube):
    kube.apply(reflex("one"), reflex("two"), reflex("three"))
    kube("label", "reflex", "two", "three", "team=x")

    def suspended():
        return {each["metadata"]["name"] for each in kube.list("reflexes") if each["spec"].get("suspend")}

    tide("suspend", "one", "absent", code=1)
    tide("suspend", "-l", "team=y", code=1)
    assert suspended() == set()
    assert tide("suspend", "one").out == "reflex.tide.dev/one suspended\n"
    tide("suspend", "-l", "team=x")
    tide("resume", "two")
    assert suspended() == {"one", "three"}
    tide("resume", "--all")
    assert kube.get("reflex", "one")["spec"] == reflex("one")["spec"]


def test_preview_has_no_effect_and_shows_no_secret(tide, kube, service, tmp_path):
    kube.secret("api", token="hush-hush-token")
    secrets = [{"secretKeyRef": {"name": "api", "key": "token"}, "into": "headers.X-Key"}]
    service.answer = lambda call: (200, [{"id": n, "echo": call.headers["X-Key"]} for n in range(30)])
    document = reflex(
        "sync",
        select={"http": {"url": f"{service.url}/rows", "secrets": secrets}, "unitKey": "id"},
        effect={"http": {"url": f"{service.url}/do/${{row.id}}", "body": "${row}", "secrets": secrets}},
    )
    (file := tmp_path / "sync.yaml").write_text(json.dumps(document))
    unapplied = tide("preview", "-f", file, "--limit", "2", "-o", "json").out
    assert kube.list("reflexes") == []
    kube.apply(document)
    applied = tide("preview", "sync").out
    assert "sync would run 30 tasks; the first 20 follow." in applied
    assert f"url: {service.url}/do/19" in applied
    assert len(json.loads(unapplied)["units"]) == 2

    service.answer = lambda call: (400, {"bad key": call.headers["X-Key"]})
    failed = tide("preview", "sync", code=1).out
    assert "bad key" in failed
    assert "hush-hush" not in unapplied + applied + failed
    assert service.at("/do") == tide.json("runs") == tide.json("facts") == []


def test_preview_on_a_fact(tide, kube):
    greet = {"log": {"message": "hello ${fact.payload.name}"}}
    kube.apply(
        reflex("greet", trigger={"fact": {"signal": "joined"}}, when="fact.payload.vip", effect=greet),
        reflex("join", effect={"emit": {"signal": "joined", "payload": {"vip": True, "name": "Ada"}}}),
        reflex("after", trigger={"fact": {"run": "join"}}, effect={"log": {"message": "${fact.stats.done} done"}}),
    )
    assert "has had none yet" in tide("preview", "greet", code=1).err
    assert "hello Bo" in tide("preview", "greet", "--input", '{"vip": true, "name": "Bo"}').out
    assert "turns this fact down" in tide("preview", "greet", "--input", '{"vip": false}').out
    assert "name" in tide.json("preview", "greet", "--input", '{"vip": true}', code=1)["units"][0]["error"]
    tide("fire", "join", "--wait")
    (fact,) = eventually(lambda: tide.json("facts", "greet"))
    assert "hello Ada" in tide("preview", "greet").out
    assert "hello Ada" in tide("preview", "greet", "--fact", fact["id"]).out
    assert "1 done" in tide("preview", "after").out


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        (json.dumps(reflex("a", effect={"log": {"message": "${nope}"}})), 1, "spec.effect.log.message"),
        (json.dumps(reflex("a", polcy={})), 1, "did you mean 'policy'"),
        (f"{json.dumps(reflex('a'))}\n---\n{json.dumps(reflex('b'))}", 2, "name one: a, b"),
        (json.dumps(reflex("a") | {"metadata": {"name": "a", "namespace": "other"}}), 2, "in namespace other"),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n", 1, "has no Reflex"),
        ("a: [", 1, "bad.yaml:"),
    ],
    ids=["template", "key", "several", "namespace", "none", "yaml"],
)
def test_preview_of_a_bad_file(tide, tmp_path, text, code, said):
    (tmp_path / "bad.yaml").write_text(text)
    assert said in tide("preview", "-f", tmp_path / "bad.yaml", code=code).err


def test_slow_previews_hold_up_nothing_else(tide, kube, service):
    free = threading.Event()
    service.answer = lambda call: (free.wait(60), (200, []))[1]
    kube.apply(reflex("slow", select={"http": {"url": service.url}, "unitKey": "id"}), reflex("quick"))
    kube.apply(*(request(f"slow-{n}", reflex="slow", preview={}) for n in range(6)))
    try:
        eventually(lambda: len(service.requests) == 6)
        tide("fire", "quick", "--wait")
        tide("preview", "quick")
        assert not any("result" in each.get("status", {}) for each in kube.list("reflexrequests"))
    finally:
        free.set()


def test_the_commands_in_the_manual(tide, kube):
    kube.apply(reflex("charge-due", trigger={"cron": {"schedule": "0 3 * * *"}}))
    (block,) = blocks("cli.md", "sh")
    for line in block.splitlines():
        tide(*shlex.split(line, comments=True)[1:])
    assert len(tide.json("runs", "charge-due")) >= 6
