"""What a Reflex cannot reach, on the real operator. The guard's own rules are in effects/test_egress.py."""

import json
import subprocess

from tests.support.kube import reflex
from tide_operator.local import program

TOKEN = "token-of-the-owner"


def fire(kube, name, result):
    """The run's tasks."""
    kube.wait_ready(name)
    kube.tide("fire", name)
    return json.loads(kube.tide("tasks", kube.wait_result(name, result)["id"], "-o", "json").stdout)


def with_token(service, **ref):
    secrets = [{"secretKeyRef": {"name": "api", "key": "token", **ref}, "into": "headers.X-Key"}]
    return {"http": {"url": service.url, "secrets": secrets}}


def test_another_namespaces_secret(operator, kube, service):
    owner = kube.new_namespace()
    owner.secret("api", token=TOKEN)
    owner.apply(reflex("own", effect=with_token(service)))
    kube.apply(
        reflex("same-name", effect=with_token(service), policy={"retry": {"max": 0}}),
        reflex("by-namespace", effect=with_token(service, namespace=owner.namespace)),
        reflex("by-path", effect=with_token(service, name=f"../../{owner.namespace}/secrets/api")),
        reflex("by-selection", select={"kubernetes": {"apiVersion": "v1", "kind": "Secret"}, "unitKey": "name"}),
    )
    fire(owner, "own", "Succeeded")
    (task,) = fire(kube, "same-name", "Failed")
    assert f"no Secret api in the namespace {kube.namespace}" in task["error"]
    for name in ("by-namespace", "by-path", "by-selection"):
        kube.wait_ready(name, status="False")
    assert len(service.requests) == 1


def test_another_namespaces_facts(operator, kube):
    other = kube.new_namespace()
    for each in (other, kube):
        each.apply(reflex("listen", trigger={"fact": {"signal": "paid"}}))
        each.wait_ready("listen")
    other.apply(reflex("watch", trigger={"fact": {"run": f"{kube.namespace}/pay"}}))
    kube.apply(reflex("pay", effect={"emit": {"signal": "paid", "payload": {"id": 1}}}))
    fire(kube, "pay", "Succeeded")
    kube.wait_result("listen")

    other.wait_ready("watch", status="False")
    assert json.loads(other.tide("runs", "listen", "-o", "json").stdout) == []
    assert json.loads(other.tide("facts", "-o", "json").stdout) == []


def test_the_ledgers_database_even_with_its_password(operator, kube):
    kube.secret("ledger", uri=operator.dsn)
    sql = {"connection": {"secretKeyRef": {"name": "ledger", "key": "uri"}}, "statement": "select id from tide.facts"}
    kube.apply(reflex("effect", effect={"sql": sql}), reflex("selection", select={"sql": sql, "unitKey": "id"}))
    (task,) = fire(kube, "effect", "Failed")
    assert "holds Tide's ledger" in task["error"]
    assert fire(kube, "selection", "Skipped") == []


def test_a_secret_that_a_server_repeats_is_kept_nowhere(operator, kube, service):
    kube.secret("api", token=TOKEN)
    service.answer = lambda request: (401, {"wrong key": request.headers["X-Key"], "for": "a-customers-name"})
    call = with_token(service)
    kube.apply(
        reflex("failing", effect=call),
        reflex("accepting", effect={"http": call["http"] | {"acceptStatus": [401]}}),
        reflex("selecting", select={**call, "unitKey": "id"}),
    )
    for name, result in (("failing", "Failed"), ("accepting", "Succeeded"), ("selecting", "Skipped")):
        fire(kube, name, result)

    shown = kube("get", "reflexes,events", "-o", "json") + str(operator.logs())
    dump = subprocess.run(
        [program("psql").with_name("pg_dump"), operator.dsn], capture_output=True, text=True, check=True
    )
    assert TOKEN not in shown + dump.stdout + kube.tide("preview", "failing").stdout
    assert "a-customers-name" in dump.stdout
    assert "a-customers-name" not in shown
