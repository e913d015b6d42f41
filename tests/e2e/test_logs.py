"""`tide logs` on real pods."""

from tests.e2e.release import job
from tests.support.kube import reflex


def test_logs_follow_each_attempt_and_outlive_the_pods(kube, busybox):
    script = 'echo "attempt $TIDE_ATTEMPT"; sleep 2; echo "end $TIDE_ATTEMPT"; exit 3'
    kube.apply(reflex("work", effect=job(busybox, script), policy={"retry": {"max": 1, "base": "1s"}}))
    kube.tide("fire", "work").check_returncode()
    kube.wait_result("work", "Running")
    assert kube.tide("logs", "work", "-f").stdout.splitlines() == ["attempt 1", "end 1", "attempt 2", "end 2"]
    assert kube.tide("logs", "work", "--tail", "1").stdout.splitlines() == ["end 1", "end 2"]

    kube("delete", "jobs", "--all", "--cascade=foreground")
    kept = kube.tide("logs", "work")
    assert "from the ledger" in kept.stderr
    assert "end 2" in kept.stdout
