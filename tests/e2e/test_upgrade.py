from tests.e2e.release import EVERY_SECOND, start_pod
from tests.support import eventually
from tests.support.kube import manifest, reflex

# Sends each number once, and never again: a refused delivery shows in the log.
SENDER = """
n=0
until [ -e /stop ]; do
  n=$((n + 1))
  timeout 20 wget -q -O /dev/null --header 'Content-Type: application/json' \\
    --post-data "{\\"n\\": $n}" %s && echo "taken $n" || echo "refused $n"
  sleep 0.05
done
"""


def test_an_upgrade_under_load_loses_nothing(kube, release, busybox):
    kube.apply(
        manifest("Intake", "orders", {"webhook": {"verify": {"scheme": "none"}}}),
        reflex("order", trigger={"fact": {"signal": "orders"}}, effect={"log": {"message": "n=${fact.payload.n}"}}),
        reflex("tick", **EVERY_SECOND),
    )
    kube.wait_ready("orders", kind="intake")
    kube.wait_ready("order")
    url = f"http://tide.{release.kube.namespace}.svc.cluster.local:8080/intake/{kube.namespace}/orders"
    start_pod(kube, "sender", busybox, SENDER % url)
    kube.wait_result("order")

    values, old = release.values(), {pod["metadata"]["name"] for pod in release.pods()}
    postgres = release.kube.get("pod", "tide-postgres-0")["metadata"]["uid"]
    try:
        release.install(values | {"retention": {"runs": "91d"}})
        release.wait_ready()
        assert not old & {pod["metadata"]["name"] for pod in release.pods()}
    finally:
        release.install(values)
    release.wait_ready()
    kube("exec", "sender", "--", "touch", "/stop")
    kube.wait("pod", "sender", lambda pod: pod["status"]["phase"] != "Running")

    lines = kube("logs", "sender").splitlines()
    assert [line for line in lines if not line.startswith("taken")] == []
    assert len(lines) > 50
    print(f"{len(lines)} deliveries during two upgrades")
    query = f"select output_json->>'message' as text from tide.tasks where reflex_id = '{kube.namespace}/order'"
    expected = sorted(line.replace("taken ", "n=") for line in lines)
    eventually(lambda: sorted(row["text"] or "" for row in release.sql(query)) == expected, every=1)
    release.assert_each_slot_ran_once(f"{kube.namespace}/tick")
    assert release.kube.get("pod", "tide-postgres-0")["metadata"]["uid"] == postgres


def test_reflexes_and_the_ledger_outlive_an_uninstall(kube, release):
    kube.apply(reflex("tick", **EVERY_SECOND))
    before = kube.wait_result("tick")["id"]
    values = release.values()
    try:
        release.helm("uninstall", release.name, "--wait")
        eventually(lambda: release.kube.list("pods") == [], 90, every=1)
        assert kube.get("reflex", "tick")
        # Without its Secret too, the ledger must open again.
        release.kube("delete", "secret", "tide-postgres")
    finally:
        release.install(values)
    release.wait_ready()
    assert release.sql(f"select done from tide.runs where id = '{before}'") == [{"done": 1}]
    release.assert_each_slot_ran_once(f"{kube.namespace}/tick")
