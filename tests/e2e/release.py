"""The installed chart, and what tests need to look inside it."""

import json
from datetime import datetime

from tests.support import eventually
from tests.support.chart import CHART, helm
from tests.support.kube import condition

EVERY_SECOND = {"trigger": {"interval": {"every": "1s"}}, "policy": {"overlap": "allow", "maxCatchUp": 600}}


class Release:
    def __init__(self, kube, name="tide"):
        self.kube = kube
        self.name = name
        self.operators = f"app.kubernetes.io/instance={name},app.kubernetes.io/component=operator"

    def helm(self, *arguments, values=None):
        options = (f"--kubeconfig={self.kube.kubeconfig}", f"--namespace={self.kube.namespace}")
        return helm(*arguments, *options, values=values)

    def values(self):
        """Those that differ from the chart's."""
        return json.loads(self.helm("get", "values", self.name, "--output=json"))

    def install(self, values):
        """Install or upgrade."""
        self.helm("upgrade", "--install", self.name, CHART, "--reset-values", "--wait", "--timeout=4m", values=values)

    def pods(self):
        return self.kube.list("pods", "--selector", self.operators)

    def wait_ready(self):
        def settled():
            pods = self.pods()
            assert len(pods) == self.kube.get("deployment", self.name)["spec"]["replicas"]
            assert all(condition(pod, "Ready")["status"] == "True" for pod in pods), pods
            assert not any("deletionTimestamp" in pod["metadata"] for pod in pods)
            return self.leader() in [pod["metadata"]["name"] for pod in pods]

        eventually(settled, 180, every=1)

    def lease(self):
        return self.kube.get("lease", self.name)["spec"]

    def leader(self):
        """The name of the pod that holds the Lease."""
        return self.lease().get("holderIdentity", "").partition("_")[0]

    def wait_takeover(self, before):
        """When someone took the Lease from the holder of `before`."""

        def taken():
            lease = self.lease()
            return lease["holderIdentity"] != before["holderIdentity"] and lease["acquireTime"]

        return datetime.fromisoformat(eventually(taken, every=0.5))

    def metrics(self, pod):
        return self.kube("get", "--raw", f"/api/v1/namespaces/{self.kube.namespace}/pods/{pod}:9090/proxy/metrics")

    def logs(self, pod):
        return [json.loads(line) for line in self.kube("logs", pod, "--container=operator").splitlines()]

    def sql(self, query):
        """Rows of the bundled ledger, as dicts."""
        wrapped = f"select coalesce(json_agg(found), '[]') from ({query}) found"
        return json.loads(self.kube("exec", f"{self.name}-postgres-0", "--", "psql", "-XAt", "-c", wrapped))

    def assert_each_slot_ran_once(self, reflex_id):
        """For an interval of 1s, from its first slot to now."""
        (start,) = self.sql("select extract(epoch from now()) as second")
        query = f"""
            select extract(epoch from scheduled_at)::bigint as slot, state, done from tide.runs
            where reflex_id = '{reflex_id}' order by scheduled_at"""

        def caught_up():
            runs = self.sql(query)
            assert runs[-1]["slot"] > start["second"]
            past = [run for run in runs if run["slot"] <= start["second"]]
            assert all(run["state"] in ("settled", "skipped") for run in past), past
            return past

        runs = eventually(caught_up, 90, every=1)
        slots = range(runs[0]["slot"], int(start["second"]) + 1)
        assert runs == [{"slot": slot, "state": "settled", "done": 1} for slot in slots]


def job(image, script, **effect):
    """A `job` effect that runs a shell script."""
    container = {"name": "main", "image": image, "command": ["sh", "-ec", script]}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 1}
    return {"job": {"spec": {"template": {"spec": pod}}, **effect}}


def start_pod(kube, name, image, script, **spec):
    container = {"name": "main", "image": image, "command": ["sh", "-c", script]}
    spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0, **spec}
    eventually(lambda: kube.get("serviceaccount", "default"))
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    kube("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=120s")
