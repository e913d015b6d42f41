"""What the operator does at start, and what its settings change."""

import json
import subprocess
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.request import ProxyHandler, Request, build_opener

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import eventually
from tests.support.cli import run_tide
from tests.support.kube import condition, manifest, reflex
from tests.support.ledger import metric, runs_of
from tide_operator.local import program

EVERY_SECOND = {"interval": {"every": "1s"}}
QUICK = {"duration": "2s", "renew": "500ms", "poll": "100ms"}
HOOK = manifest("Intake", "hook", {"webhook": {"verify": {"scheme": "none"}}})
HANDLERS = """
from tide_core import Effect

async def greet(input, ctx):
    return f"hello {input}"

effects = {"greet": Effect(run=greet, writes=[]), "private": Effect(run=greet, writes=[])}
"""


def deliver(operator, kube, **headers):
    request = Request(
        f"{operator.intake_url}/{kube.namespace}/hook", b"{}", {"Content-Type": "application/json", **headers}
    )
    with build_opener(ProxyHandler({})).open(request) as response:
        assert response.status == 202


def test_an_edit_to_an_unknown_handler_leaves_the_old_version_firing_across_a_restart(
    own_kube, start_operator, tmp_path
):
    (tmp_path / "greetings.py").write_text(HANDLERS)
    options = {"env": {"PYTHONPATH": str(tmp_path)}, "handlerNamespaces": {"private": ["elsewhere"]}, "lease": QUICK}
    operator = start_operator("--handlers", "greetings", **options)
    own_kube.apply(
        reflex("tick", trigger=EVERY_SECOND, effect={"handler": {"name": "greet", "input": "you"}}),
        reflex("confined", effect={"handler": {"name": "private"}}),
    )
    own_kube.wait_result("tick")
    assert condition(own_kube.wait_ready("confined", status="False"), "Ready")["reason"] == "UnknownEffect"
    good = own_kube.get("reflex", "tick")["status"]["version"]
    own_kube.patch("reflex", "tick", {"spec": {"effect": {"handler": {"name": "gone"}}}})
    own_kube.wait_ready("tick", status="False")

    operator.kill()
    operator.start()
    restarted = datetime.now(UTC)
    eventually(
        lambda: (run := runs_of(operator.dsn, own_kube.namespace, "tick")[-1]).scheduled_at > restarted and run.done
    )
    found = own_kube.get("reflex", "tick")
    assert (condition(found, "Ready")["status"], found["status"]["version"]) == ("False", good)
    runs = runs_of(operator.dsn, own_kube.namespace, "tick")
    assert {run.version for run in runs} == {good}
    assert {b.scheduled_at - a.scheduled_at for a, b in pairwise(runs)} == {timedelta(seconds=1)}, "each slot, once"


def test_an_idle_operator_writes_nothing_even_across_a_restart(own_kube, start_operator):
    yearly = reflex("yearly", trigger={"cron": {"schedule": "@yearly"}}, params={"a": [1, "b"]})
    own_kube.apply(yearly, reflex("wrong", polcy={}))
    operator = start_operator(resync="300ms")
    assert own_kube.wait_ready("yearly")["spec"] == yearly["spec"]
    eventually(lambda: len(own_kube.list("events")) == 2)

    def writes():
        lines = own_kube("get", "--raw", "/metrics").splitlines()
        return [
            line
            for line in lines
            if line.startswith("apiserver_request_total") and "reflexes" in line and "PATCH" in line
        ]

    before = writes(), own_kube.list("reflexes,events")
    operator.stop()
    operator.start()
    eventually(lambda: metric(operator, "tide_reflex_ready", reflex="yearly") == 1)
    time.sleep(3)  # ten of its LISTs, and more than the pause between two statuses
    assert (writes(), own_kube.list("reflexes,events")) == before


def test_a_namespace_that_is_deleted_while_the_operator_is_down_is_retired(own_kube, start_operator):
    tenant = own_kube.new_namespace()
    operator = start_operator(watchNamespaces=[own_kube.namespace, tenant.namespace])
    own_kube.apply(reflex("stays", trigger=EVERY_SECOND))
    tenant.apply(reflex("goes", trigger=EVERY_SECOND))
    tenant.wait_result("goes")
    operator.stop()
    history = [run.id for run in runs_of(operator.dsn, tenant.namespace, "goes")]
    tenant("delete", "namespace", tenant.namespace, "--timeout=120s")

    operator.start()
    restarted = datetime.now(UTC)
    eventually(lambda: runs_of(operator.dsn, own_kube.namespace, "stays")[-1].scheduled_at > restarted)
    assert metric(operator, "tide_reflexes") == 1
    *kept, last = runs_of(operator.dsn, tenant.namespace, "goes")
    assert ([run.id for run in kept], last.result) == (history, "Skipped")


def test_a_restore_is_paused_and_then_skips_what_had_run(own_kube, start_operator):
    own_kube.apply(HOOK, reflex("tick", trigger=EVERY_SECOND), reflex("hooked", trigger={"fact": {"signal": "hook"}}))
    operator = start_operator("--paused")
    assert "paused" in own_kube.wait_ready("tick")["status"]["attention"]
    deliver(operator, own_kube)
    time.sleep(2)  # two slots come due
    assert metric(operator, "tide_paused") == 1
    operator.stop()
    assert (
        runs_of(operator.dsn, own_kube.namespace, "tick") == runs_of(operator.dsn, own_kube.namespace, "hooked") == []
    )

    cut = datetime.now(UTC)
    start_operator("--skip-before", cut.isoformat())
    own_kube.wait_result("hooked")
    own_kube.wait_result("tick")
    runs = runs_of(operator.dsn, own_kube.namespace, "tick")
    assert {run.reason for run in runs if run.scheduled_at < cut} == {"skip_before"}
    assert "attention" not in own_kube.get("reflex", "tick")["status"]


def test_a_restored_dump_runs_again_what_came_after_it_under_the_same_keys(
    own_kube, start_operator, new_database, service
):
    own_kube.apply(reflex("tick", trigger=EVERY_SECOND, effect={"http": {"url": service.url}}))
    operator = start_operator()
    own_kube.wait_result("tick")
    pg_dump = program("psql").with_name("pg_dump")
    dump = subprocess.run([pg_dump, "--schema=tide", operator.dsn], capture_output=True, check=True).stdout
    service.requests.clear()
    lost = eventually(lambda: service.requests[2]).headers["Idempotency-Key"]
    operator.stop()

    restored = new_database()
    subprocess.run([program("psql"), "-v", "ON_ERROR_STOP=1", restored], input=dump, capture_output=True, check=True)
    service.requests.clear()
    start_operator(dsn=restored)
    eventually(lambda: lost in [request.headers["Idempotency-Key"] for request in service.requests])


def test_history_is_swept_and_the_last_run_still_shows(own_kube, start_operator):
    own_kube.apply(HOOK, reflex("hooked", trigger={"fact": {"signal": "hook"}}))
    operator = start_operator(retention={"facts": "1s", "runs": "1s", "tasks": "1s"})
    own_kube.wait_ready("hooked")
    deliver(operator, own_kube)
    last = own_kube.wait_result("hooked")
    eventually(lambda: runs_of(operator.dsn, own_kube.namespace, "hooked") == [], timeout=120, every=1)
    own_kube.patch("reflex", "hooked", {"spec": {"intent": "Another."}})
    assert own_kube.wait_ready("hooked")["status"]["lastRun"] == last


def with_roles(own_kube, tmp_path):
    """Give the operator's account a Role in this namespace alone, and return its kubeconfig."""
    rules = [
        {
            "apiGroups": ["tide.dev"],
            "resources": ["reflexes", "intakes", "reflexrequests"],
            "verbs": ["get", "list", "watch"],
        },
        {"apiGroups": ["tide.dev"], "resources": ["reflexes/status"], "verbs": ["patch"]},
        {"apiGroups": ["", "batch"], "resources": ["pods", "jobs"], "verbs": ["list", "watch"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
    ]
    own_kube.apply(
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "tide"}, "rules": rules}
    )
    own_kube("create", "serviceaccount", "tide")
    own_kube("create", "rolebinding", "tide", "--role=tide", f"--serviceaccount={own_kube.namespace}:tide")
    config = json.loads(own_kube.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": own_kube("create", "token", "tide").strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    return tmp_path / "kubeconfig"


def test_a_namespace_that_may_not_be_listed_stops_no_other_and_loses_nothing(own_kube, start_operator, tmp_path):
    with own_kube.new_namespace() as other:
        watched = [other.namespace, "deleted", own_kube.namespace]
        tick = {"trigger": EVERY_SECOND, "policy": {"overlap": "allow"}}
        other.apply(reflex("tick", **tick), reflex("off", **tick))
        first = start_operator(watchNamespaces=watched)
        other.wait_result("off")
        other.patch("reflex", "off", {"spec": {"suspend": True}})
        other.wait("reflex", "off", lambda found: found["status"]["suspended"])
        first.stop()
        before = {name: len(runs_of(first.dsn, other.namespace, name)) for name in ("tick", "off")}

        second = start_operator("--kubeconfig", with_roles(own_kube, tmp_path), watchNamespaces=watched, resync="1h")
        own_kube.apply(reflex("new"))
        own_kube.wait_ready("new")
        eventually(lambda: len(runs_of(second.dsn, other.namespace, "tick")) > before["tick"] + 2)
        assert len(runs_of(second.dsn, other.namespace, "off")) == before["off"]

        other("delete", "reflex", "tick", "off")
        account = f"--serviceaccount={own_kube.namespace}:tide"
        other("create", "rolebinding", "tide", "--clusterrole=cluster-admin", account)
        eventually(lambda: metric(second, "tide_reflexes") == 1)


def test_roles_are_enough_for_watched_namespaces(own_kube, start_operator, tmp_path):
    # With no periodic LIST in sight, only the watch can bring the Reflex.
    operator = start_operator("--kubeconfig", with_roles(own_kube, tmp_path), resync="1h")
    eventually(lambda: metric(operator, "tide_leader") == 1)
    with own_kube.new_namespace() as other:
        other.apply(reflex("unwatched"))
        own_kube.apply(reflex("watched"))
        own_kube.wait_ready("watched")
        assert other.get("reflex", "unwatched")["status"] == {"observedGeneration": -1}
    assert {json.loads(line)["level"] for line in operator.logs().splitlines()} == {"INFO"}


def test_a_ledger_refuses_a_second_installation(start_operator):
    start_operator()
    second = start_operator(lease={"name": "other"}, probe="healthz")
    eventually(lambda: "cannot open the ledger" in second.logs())
    assert metric(second, "tide_leader") == 0


def test_one_trace_follows_a_chain_from_webhook_to_effect(own_kube, start_operator, service):
    service.answer = lambda request: (200, b"")
    operator = start_operator(env={"OTEL_EXPORTER_OTLP_ENDPOINT": service.url})
    own_kube.apply(
        HOOK,
        reflex("first", trigger={"fact": {"signal": "hook"}}, effect={"emit": {"signal": "next"}}),
        reflex("second", trigger={"fact": {"signal": "next"}}, effect={"http": {"url": f"{service.url}/call"}}),
    )
    own_kube.wait_ready("second")
    own_kube.wait_ready("hook", kind="intake")
    deliver(operator, own_kube, traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
    own_kube.wait_result("second")
    operator.stop()

    batches = [ExportTraceServiceRequest.FromString(request.body) for request in service.at("/v1/traces")]
    spans = [span for batch in batches for span in batch.resource_spans[0].scope_spans[0].spans]
    assert len({span.trace_id for span in spans}) == 1
    below, chain = {span.parent_span_id: span for span in spans}, []
    while span := below.get(chain[-1].span_id if chain else b""):
        chain.append(span)
    names = [span.name.replace(f"{own_kube.namespace}/", "") for span in chain]
    assert names == ["signal hook", "run first", "effect first", "signal next", "run second", "effect second"]
    assert chain[0].links[0].trace_id.hex() == "a" * 32
    (call,) = service.at("/call")
    assert call.headers["traceparent"] == f"00-{chain[-1].trace_id.hex()}-{chain[-1].span_id.hex()}-01"


def test_a_start_that_cannot_work_says_why(own_kube, tmp_path):
    env = {"KUBECONFIG": str(own_kube.kubeconfig), "TIDE_DATABASE_URL": ""}
    assert "set TIDE_DATABASE_URL" in run_tide("operator", env=env).stderr
    result = run_tide("operator", "--database-url", "postgresql:///unused", "--handlers", "no_such_module", env=env)
    assert (result.returncode, "--handlers no_such_module cannot be imported" in result.stderr) == (1, True)
