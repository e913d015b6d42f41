"""The leader is terminated, killed and frozen. Run with -rP to see how long each takeover took."""

from datetime import datetime

from tests.e2e.release import EVERY_SECOND, job
from tests.support import eventually
from tests.support.kube import reflex


def test_each_slot_runs_once_and_a_job_is_adopted_through_three_failovers(kube, release, busybox, send):
    wait_for_file = "until [ -e /done ]; do sleep 1; done; echo finished >/dev/termination-log"
    kube.apply(reflex("tick", **EVERY_SECOND), reflex("long", effect=job(busybox, wait_for_file)))
    kube.wait_result("tick")
    kube.wait_ready("long")
    assert kube.tide("fire", "long").returncode == 0
    (pod,) = eventually(lambda: kube.list("pods", "--selector=tide.dev/run", "--field-selector=status.phase=Running"))
    tick = f"{kube.namespace}/tick"

    for how in ("TERM", "KILL", "STOP"):
        release.wait_ready()
        leader, lease = release.leader(), release.lease()
        sent = send(how, leader)
        try:
            taken = release.wait_takeover(lease)
            release.assert_each_slot_ran_once(tick)
            (first,) = release.sql(f"select min(created_at) as at from tide.runs where created_at >= '{taken}'")
            seconds = [(at - sent).total_seconds() for at in (taken, datetime.fromisoformat(first["at"]))]
            print("SIG{}: the Lease changed hands after {:.1f}s, and a run opened after {:.1f}s".format(how, *seconds))
        finally:
            if how == "STOP":
                successor = release.lease()
                send("CONT", leader)

    # It woke with a full backlog of slots, as far as it knew.
    release.wait_ready()
    eventually(lambda: "tide_leader 0" in release.metrics(leader))
    release.assert_each_slot_ran_once(tick)
    assert release.lease()["holderIdentity"] == successor["holderIdentity"]
    # The `log` effect names its run. An attempt that was in flight when it froze may finish, but no later one.
    later = {row["id"] for row in release.sql(f"select id from tide.runs where created_at >= '{taken}'")}
    assert later & {line.get("run") for line in release.logs(release.leader())}
    assert not later & {line.get("run") for line in release.logs(leader)}

    kube("exec", pod["metadata"]["name"], "--", "touch", "/done")
    kube.wait_result("long")
    assert [each["metadata"]["uid"] for each in kube.list("pods", "--selector=tide.dev/run")] == [
        pod["metadata"]["uid"]
    ]
    attempts = release.sql(f"select attempt, output_json from tide.tasks where reflex_id = '{kube.namespace}/long'")
    assert [(row["attempt"], row["output_json"].strip()) for row in attempts] == [(1, "finished")]


def test_each_slot_runs_once_through_a_crash_of_postgres(kube, release):
    kube.apply(reflex("tick", **EVERY_SECOND))
    kube.wait_result("tick")

    def state(pod):
        return pod["status"]["containerStatuses"][0]

    restarts = state(release.kube.get("pod", "tide-postgres-0"))["restartCount"]
    release.kube.run("exec", "tide-postgres-0", "--", "pg_ctl", "stop", "--mode=immediate", "--no-wait")
    release.kube.wait(
        "pod", "tide-postgres-0", lambda pod: state(pod)["restartCount"] > restarts and state(pod)["ready"]
    )
    eventually(lambda: release.kube.run("exec", "tide-postgres-0", "--", "pg_isready").returncode == 0)
    release.assert_each_slot_ran_once(f"{kube.namespace}/tick")
