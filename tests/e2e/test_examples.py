"""The Deploys example, and effects over the cluster's real network, with the chart's RBAC."""

import hmac
import json

from tests.e2e.release import start_pod
from tests.support import eventually
from tests.support.examples import example
from tests.support.kube import reflex

SECRET = "a-webhook-secret"


def test_deploys(kube, release, busybox):
    kube.secret("github", secret=SECRET)
    kube.apply(example("deploys").replace("busybox:1.37", busybox))
    kube.wait_ready("deploy")
    kube.wait_ready("github", kind="intake")
    start_pod(kube, "github", busybox, "sleep 600")

    def deliver(event, **payload):
        body = json.dumps(payload)
        signature = hmac.new(SECRET.encode(), body.encode(), "sha256").hexdigest()
        headers = [f"X-GitHub-Event: {event}", f"X-GitHub-Delivery: {signature}", "Content-Type: application/json"]
        options = [f"--header={header}" for header in (*headers, f"X-Hub-Signature-256: sha256={signature}")]
        url = f"http://{release.name}.{release.kube.namespace}.svc.cluster.local:8080/intake/{kube.namespace}/github"
        wget = ("exec", "github", "--", "wget", "-qO-", *options, f"--post-data={body}", url)
        eventually(lambda: kube.run(*wget).returncode == 0, every=1)

    def push(repository, commit, ref="refs/heads/main", deleted=False):
        deliver("push", ref=ref, after=commit, deleted=deleted, repository={"full_name": repository})

    deliver("ping", zen="Hello.")
    push("acme/shop", "other-branch", ref="refs/heads/draft")
    push("acme/shop", "0" * 40, deleted=True)
    for repository, commit in (("acme/shop", "s1"), ("acme/shop", "s2"), ("acme/blog", "b1"), ("acme/shop", "s1")):
        push(repository, commit)

    def finished():
        pods = kube.list("pods", "--selector=tide.dev/run")
        return [pod["status"]["phase"] for pod in pods] == ["Succeeded"] * 3 and pods

    spans = {}
    for pod in eventually(finished, 180, every=1):
        ended = pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
        spans[kube("logs", pod["metadata"]["name"]).strip()] = (pod["metadata"]["creationTimestamp"], ended)
    first, second, other = (spans[f"deploying acme/{each}"] for each in ("shop at s1", "shop at s2", "blog at b1"))
    assert first[1] <= second[0]
    assert other[0] < second[1]
    runs = json.loads(kube.tide("runs", "deploy", "-o", "json").stdout)
    assert len(runs) == 3


def test_a_selection_and_an_effect_within_the_namespace(kube, busybox):
    start_pod(kube, "web", busybox, "mkdir /www && echo hello >/www/web && httpd -f -p 8080 -h /www")
    kube("label", "pod", "web", "app=web")
    kube("expose", "pod", "web", "--port=80", "--target-port=8080")
    kube("create", "role", "read", "--verb=list", "--resource=services")
    kube("create", "rolebinding", "read", "--role=read", f"--serviceaccount={kube.namespace}:default")
    select = {"kubernetes": {"apiVersion": "v1", "kind": "Service"}, "unitKey": "name"}
    effect = {"http": {"method": "GET", "url": "http://${row.name}/${row.name}"}}
    # The Service takes a moment to be routed.
    kube.apply(
        reflex("ask", select=select, effect=effect, policy={"retry": {"max": 30, "backoff": "fixed", "base": "1s"}})
    )
    kube.wait_ready("ask")

    kube.tide("fire", "ask")
    (task,) = json.loads(kube.tide("tasks", kube.wait_result("ask")["id"], "-o", "json").stdout)
    assert task["output"] == {"status": 200, "body": "hello\n"}
