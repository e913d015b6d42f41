"""Jobs on real pods."""

import json
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from tests.e2e.release import job
from tests.support import eventually
from tests.support.docs import blocks
from tests.support.kube import reflex

ONCE = {"retry": {"max": 0}}
UNTIL_TOLD = "until [ -e /done ]; do sleep 0.5; done; echo finished >/dev/termination-log"


@pytest.fixture
def start(kube):
    def start(*reflexes, input=None):
        """Apply them, and fire those that have no other trigger."""
        kube.apply(*reflexes)
        for each in reflexes:
            kube.wait_ready(each["metadata"]["name"])
        for each in reflexes:
            if "manual" in each["spec"]["trigger"]:
                fired = kube.tide("fire", each["metadata"]["name"], "--input", json.dumps(input or {}))
                assert fired.returncode == 0, fired.stderr

    return start


@pytest.fixture
def tasks(kube, release):
    def tasks(name, state, count=1):
        """The Reflex's tasks, once that many are in that state."""
        query = f"""
            select unit, state, attempt, error, output_json::json as output from tide.tasks
            where reflex_id = '{kube.namespace}/{name}' order by unit"""

        def reached():
            rows = release.sql(query)
            assert [row["state"] for row in rows] == [state] * count, rows
            return rows

        return eventually(reached, 120, every=1)

    return tasks


def pods(kube, *options):
    return kube.list("pods", "--selector=tide.dev/task", *options)


def running_pod(kube):
    (pod,) = eventually(lambda: pods(kube, "--field-selector=status.phase=Running"), every=0.5)
    return pod["metadata"]


def test_a_job_fans_out_gets_its_input_and_passes_its_output_on(kube, busybox, start, tasks):
    rows = [{"id": "a", "value": {"id": 9007199254740993}}, {"id": "b/ü", "value": "hello"}]
    rows.append({"id": "c", "value": 'line\n"two" \\ ${x} $(HOME) ☃'})
    effect = job(busybox, "echo working; cat /var/run/tide/input.json >/dev/termination-log", input="${row.value}")
    effect["then"] = [{"emit": {"signal": "made", "payload": {"unit": "${row.id}", "got": "${output}"}}}]
    start(
        reflex("make", select={"items": "${fact.payload.rows}", "unitKey": "id"}, effect=effect),
        reflex("next", trigger={"fact": {"signal": "made"}}, effect={"log": {"message": "${fact.payload}"}}),
        input={"rows": rows},
    )
    heard = [task["output"]["message"] for task in tasks("next", "done", 3)]
    assert {each["unit"]: each["got"] for each in heard} == {row["id"]: row["value"] for row in rows}
    assert kube.wait_result("make")["done"] == 3
    assert [kube("logs", pod["metadata"]["name"]).strip() for pod in pods(kube)] == ["working"] * 3

    kube("delete", "reflex", "make")
    eventually(lambda: not kube.list("jobs"))


def test_the_example_in_the_docs(busybox, start, tasks):
    (example,) = blocks("jobs.md", "yaml")
    start(yaml.safe_load(example.replace("busybox:1.37", busybox)))
    assert [task["output"] for task in tasks("export", "done", 2)] == [{"bytes": len('{"region":"eu"}')}] * 2


def test_env_arrives_byte_for_byte_and_the_largest_input_whole(kube, busybox, start, tasks):
    value = "a$$b $(HOME) $(TIDE_ATTEMPT) $$(X) $ ${y}\n'☃'$"
    script = (
        'printf "%s|" "$V" "$N" "$TIDE_ATTEMPT" "$TIDE_SCHEDULED_AT" "$TIDE_TASK_KEY" >/dev/termination-log; '
        "wc -c </var/run/tide/input.json >>/dev/termination-log"
    )
    effect = job(busybox, script, env={"V": "${row.value}", "N": 7}, input="${params.big + params.big}")
    select = {"items": "${fact.payload.rows}", "unitKey": "id"}
    start(
        reflex("env", select=select, effect=effect, params={"big": "x" * (120 * 1024 - 1)}),
        input={"rows": [{"id": "u", "value": value}]},
    )
    (task,) = tasks("env", "done")
    *values, key, size = task["output"].split("|")
    assert (values, int(size)) == ([value, "7", "1", ""], 240 * 1024)
    assert key.startswith(f"{kube.namespace}/env:fact:") and key.endswith(":u")


def test_a_scheduled_job_is_told_its_instant(kube, busybox, start, release):
    effect = job(busybox, "echo $TIDE_SCHEDULED_AT >/dev/termination-log")
    start(reflex("tick", trigger={"interval": {"every": "2s"}}, effect=effect))
    query = f"""
        select (output_json::json #>> '{{}}')::timestamptz = scheduled_at as same from tide.tasks t
        join tide.runs r on r.id = run_id where t.reflex_id = '{kube.namespace}/tick' and t.state = 'done'"""
    assert eventually(lambda: release.sql(query), every=1)[0] == {"same": True}


def test_a_failure_has_its_code_and_log_in_the_ledger_and_a_cut_message_is_marked(kube, busybox, start, tasks):
    start(
        reflex("fails", effect=job(busybox, "seq 5000; echo card $((4242 + 1)); exit 3"), policy=ONCE),
        reflex("wordy", effect=job(busybox, "seq 2000 | tr -d '\\n' >/dev/termination-log")),
    )
    (failed,) = tasks("fails", "failed")
    assert "exit code 3 (Error)" in failed["error"] and failed["error"].endswith("5000\ncard 4243")
    kube.wait_result("fails", "Failed")
    assert "card 4243" not in kube("get", "reflexes,events", "-o", "json")
    (wordy,) = tasks("wordy", "done")
    assert wordy["output"]["truncated"] and wordy["output"]["text"].endswith("19992000")


def test_several_pods_init_containers_and_a_native_sidecar(busybox, start, tasks):
    indexed = job(busybox, "echo $JOB_COMPLETION_INDEX >/dev/termination-log")
    indexed["job"]["spec"] |= {"completionMode": "Indexed", "completions": 3, "parallelism": 2}
    proxy = {"name": "proxy", "image": busybox, "command": ["sleep", "3600"], "restartPolicy": "Always"}
    indexed["job"]["spec"]["template"]["spec"]["initContainers"] = [proxy]
    # It runs for longer than a pod may take to start.
    script = "sleep 17; cat /var/run/tide/input.json; exit 7"
    prepared = job(busybox, "true", input="oops", startTimeout="15s")
    fetch = {"name": "fetch", "image": busybox, "command": ["sh", "-c", script]}
    prepared["job"]["spec"]["template"]["spec"]["initContainers"] = [fetch]
    start(reflex("prepared", effect=prepared, policy=ONCE), reflex("indexed", effect=indexed))
    assert [(task["attempt"], task["output"]) for task in tasks("indexed", "done")] == [(1, 0)]
    error = tasks("prepared", "failed")[0]["error"]
    assert "container fetch" in error and "exit code 7" in error and error.endswith('"oops"')


def test_the_leader_dies_before_recording_a_job_whose_ttl_is_zero(kube, busybox, start, tasks, release, send):
    effect = job(busybox, UNTIL_TOLD)
    effect["job"]["spec"]["ttlSecondsAfterFinished"] = 0
    start(reflex("once", effect=effect))
    pod, leader = running_pod(kube), release.leader()
    send("STOP", leader)  # so that it cannot see the Job end
    kube("exec", pod["name"], "--", "touch", "/done")
    send("KILL", leader)
    (task,) = tasks("once", "done")
    assert (task["attempt"], task["output"]) == (1, "finished")
    eventually(lambda: not kube.list("jobs"))
    assert len(kube.list("events", "--field-selector=reason=SuccessfulCreate")) == 1


def test_a_pull_error_fails_the_attempt_and_the_next_uses_the_mended_image(kube, busybox, start, tasks):
    policy = {"retry": {"backoff": "fixed", "base": "8s"}}
    start(reflex("pull", effect=job("localhost/no-such-image:1", "true", startTimeout="8s"), policy=policy))
    (task,) = tasks("pull", "retrying")
    assert "no-such-image" in task["error"] and "pull" in task["error"].partition("could not start")[2].lower()
    kube.apply(reflex("pull", effect=job(busybox, "true"), policy=policy))
    tasks("pull", "done")
    eventually(lambda: [pod["spec"]["containers"][0]["image"] for pod in pods(kube)] == [busybox])


def test_a_pod_that_cannot_be_made_or_mounted_fails_with_the_cause(kube, busybox, start, tasks):
    quota = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    kube.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": quota})
    causes = {
        "quota": ({"activeDeadlineSeconds": 600}, "exceeded quota"),
        "secret": ({"volumes": [{"name": "v", "secret": {"secretName": "gone"}}]}, 'secret "gone" not found'),
        "node": ({"nodeSelector": {"no": "where"}}, "Unschedulable"),
    }
    reflexes = []
    for name, (pod, _) in causes.items():
        effect = job(busybox, "true", startTimeout="8s")
        effect["job"]["spec"]["template"]["spec"] |= pod
        effect["job"]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [
            {"name": volume["name"], "mountPath": "/v"} for volume in pod.get("volumes", ())
        ]
        reflexes.append(reflex(name, effect=effect, policy=ONCE))
    start(*reflexes)
    for name, (_, words) in causes.items():
        assert words in tasks(name, "failed")[0]["error"]
    eventually(lambda: not kube.list("jobs"))


def test_a_deleted_job_fails_and_the_retry_waits_for_its_pod(kube, busybox, start, tasks):
    # On SIGTERM it takes its time, and then claims success.
    effect = job(busybox, f"[ $TIDE_ATTEMPT = 1 ] || exit 0; trap : TERM; set +e; {UNTIL_TOLD}")
    effect["job"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 300
    start(reflex("gone", effect=effect, policy={"retry": {"base": "5s"}}))
    pod = running_pod(kube)
    kube("delete", "jobs", "--all")
    assert "was deleted" in tasks("gone", "retrying")[0]["error"]
    assert tasks("gone", "claimed")[0]["attempt"] == 2
    assert kube.list("jobs") == []
    kube.run("exec", pod["name"], "--", "touch", "/done")
    (task,) = tasks("gone", "done")
    assert (task["attempt"], task["output"]) == (2, None)


def test_an_edit_leaves_a_job_alone_and_a_cancel_or_a_timeout_deletes_it(kube, busybox, start, tasks):
    start(reflex("long", effect=job(busybox, UNTIL_TOLD)))
    pod = running_pod(kube)
    kube.apply(reflex("long", effect=job(busybox, "true")))
    kube.wait_ready("long")
    start(reflex("slow", effect=job(busybox, UNTIL_TOLD), policy=ONCE | {"timeout": "4s"}))
    tasks("slow", "failed")
    eventually(lambda: [each["metadata"]["uid"] for each in pods(kube)] == [pod["uid"]])
    assert kube.tide("cancel", pod["labels"]["tide.dev/run"]).returncode == 0
    tasks("long", "cancelled")
    eventually(lambda: not kube.list("jobs") and not pods(kube))


@pytest.fixture
def injector(kube, release, tmp_path):
    """Every pod of a Job in this namespace gets a first container that never ends."""
    host, key, certificate = f"injector.{kube.namespace}.svc", tmp_path / "key", tmp_path / "certificate"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=injector -addext subjectAltName=DNS:{host}"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    kube("create", "secret", "tls", "injector", f"--key={key}", f"--cert={certificate}")
    container = {
        "name": "main",
        "image": release.pods()[0]["spec"]["containers"][0]["image"],  # for its Python
        "command": ["python", "-c", Path(__file__).with_name("injector.py").read_text()],
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    }
    volumes = [{"name": "tls", "secret": {"secretName": "injector"}}]
    spec = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0}
    eventually(lambda: kube.get("serviceaccount", "default"))
    metadata = {"name": "injector", "labels": {"app": "injector"}}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    kube("expose", "pod", "injector", "--port=443", "--target-port=8443")
    service = {"namespace": kube.namespace, "name": "injector"}
    hook = {
        "name": "injector.example.com",
        "clientConfig": {"service": service, "caBundle": b64encode(certificate.read_bytes()).decode()},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 3,
    }
    kind = "MutatingWebhookConfiguration"
    configuration = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "webhooks": [hook]}
    kube.apply(configuration | {"metadata": {"name": kube.namespace}})
    try:
        eventually(lambda: "proxy" in kube.run("run", "try", "--image=x", "--dry-run=server", "-o", "json").stdout)
        yield
    finally:
        kube("delete", kind, kube.namespace)


def test_an_injected_proxy_does_not_keep_the_attempt_open(kube, busybox, start, tasks, injector):
    start(reflex("meshed", effect=job(busybox, UNTIL_TOLD)))
    name = running_pod(kube)["name"]
    assert [each["name"] for each in kube.get("pod", name)["spec"]["containers"]] == ["proxy", "main"]
    kube("exec", name, "--container=main", "--", "touch", "/done")
    assert tasks("meshed", "done")[0]["output"] == "finished"
    eventually(lambda: not pods(kube))
