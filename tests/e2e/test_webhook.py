"""A webhook through the chart's Service, while the ledger and the pods come and go."""

import re

from tests.e2e.release import start_pod
from tests.support import eventually
from tests.support.kube import manifest, reflex


def test_503_with_the_ledger_down_then_202_and_after_a_kill_200_with_one_run(kube, release, busybox, send):
    kube.secret("hook", token="a-long-token")
    verify = {"scheme": "bearer", "secretKeyRef": {"name": "hook", "key": "token"}}
    kube.apply(
        manifest("Intake", "paid", {"webhook": {"verify": verify, "dedupeKey": "${payload.id}"}}),
        reflex("receipt", trigger={"fact": {"signal": "paid"}}),
    )
    kube.wait_ready("paid", kind="intake")
    kube.wait_ready("receipt")
    start_pod(kube, "sender", busybox, "sleep 600")
    address = release.kube.get("service", release.name)["spec"]["clusterIP"]
    url = f"http://{address}:8080/intake/{kube.namespace}/paid"
    wget = ["wget", "-S", "-O-", "--header=Authorization: Bearer a-long-token", '--post-data={"id": 1}', url]

    def deliver():
        found = re.search(r"HTTP/1.1 (\d+)", kube.run("exec", "sender", "--", "timeout", "20", *wget).stderr)
        return found and int(found[1])

    def first_answer():
        return eventually(lambda: (status := deliver()) != 503 and status, 120, every=1)

    postgres = f"statefulset/{release.name}-postgres"
    release.kube("scale", postgres, "--replicas=0")
    try:
        eventually(lambda: not release.kube.get("pod", f"{release.name}-postgres-0"))
        assert deliver() == 503
    finally:
        release.kube("scale", postgres, "--replicas=1")
    assert first_answer() == 202
    for pod in release.pods():
        send("KILL", pod["metadata"]["name"])
    assert first_answer() == 200
    kube.wait_result("receipt")
    assert release.sql(f"select done from tide.runs where identity = '{kube.namespace}'") == [{"done": 1}]
