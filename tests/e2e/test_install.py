import json

from tests.e2e.release import Release, job
from tests.support import eventually
from tests.support.kube import reflex


def test_default_values_give_two_locked_down_replicas(release):
    assert release.values().keys() <= {"image", "postgres"}
    labels = release.kube.get("namespace", release.kube.namespace)["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    assert len(release.pods()) == 2
    leader = release.leader()
    assert release.kube("exec", leader, "--", "id", "-u").strip() != "0"
    assert "Read-only file system" in release.kube.run("exec", leader, "--", "touch", "/var/tmp/file").stderr
    release.kube.wait("poddisruptionbudget", "tide", lambda budget: budget["status"]["disruptionsAllowed"] == 1)


def test_a_job_fans_out_and_its_output_reaches_the_next_reflex(kube, release, busybox):
    script = 'echo "{\\"got\\": $(cat /var/run/tide/input.json)}" >/dev/termination-log'
    then = [{"emit": {"signal": "weighed", "payload": "${output}"}}]
    kube.apply(
        reflex(
            "weigh",
            params={"parcels": [{"id": "a", "grams": 1}, {"id": "b", "grams": 2}, {"id": "c", "grams": 3}]},
            select={"items": "${params.parcels}", "unitKey": "id"},
            effect=job(busybox, script, input="${row}") | {"then": then},
        ),
        reflex(
            "label",
            trigger={"fact": {"signal": "weighed"}},
            effect={"log": {"message": "${fact.payload.got.id} weighs ${fact.payload.got.grams}"}},
        ),
    )
    kube.wait_ready("weigh")
    kube.wait_ready("label")
    assert kube.tide("fire", "weigh").returncode == 0
    assert kube.wait_result("weigh", timeout=120)["done"] == 3

    query = (
        f"select output_json->>'message' as text from tide.tasks where reflex_id = '{kube.namespace}/label' order by 1"
    )
    eventually(lambda: [row["text"] for row in release.sql(query)] == ["a weighs 1", "b weighs 2", "c weighs 3"])
    assert len(kube.list("jobs")) == 3

    counted = f'tide_runs_total{{namespace="{kube.namespace}",reflex="label",result="Succeeded"}} 3'
    eventually(lambda: counted in release.metrics(release.leader()))
    messages = [line["message"] for line in release.logs(release.leader())]
    assert [message for message in messages if "is forbidden" in message or "the watch on" in message] == []


def test_the_webhook_refuses_a_wrong_reflex(kube):
    wrong = json.dumps(reflex("never", trigger={"cron": {"schedule": "0 0 31 2 *"}}))
    refusal = eventually(lambda: kube.run("apply", "--dry-run=server", "-f", "-", stdin=wrong).stderr)
    assert "denied the request" in refusal
    assert "spec.trigger.cron" in refusal


def test_a_second_release_serves_its_namespace_with_roles_only(cluster, kube, release):
    """It keeps its ledger in a schema of the first one's database, which it is handed as a Secret."""
    values = release.values()
    password = release.kube("get", "secret", "tide-postgres", "-o", "go-template={{.data.password | base64decode}}")
    with cluster.new_namespace() as home:
        home.secret("ledger", uri=f"postgresql://tide:{password}@tide-postgres.{release.kube.namespace}.svc/tide")
        shard, schema = Release(home), home.namespace.replace("-", "_")
        off = {"crds": {"install": False}, "userRoles": {"enabled": False}, "requestPolicy": {"enabled": False}}
        database = {"existingSecret": "ledger", "schema": schema}
        try:
            release.install(values | {"watchNamespaces": ["default"]})
            shard.install(values | off | {"replicas": 1, "watchNamespaces": [kube.namespace], "database": database})
            release.wait_ready()
            kube.apply(reflex("mine"))
            kube.wait_ready("mine")
            assert kube.tide("fire", "mine", "--wait").returncode == 0
            assert release.sql(f"select reflex_id from {schema}.runs") == [{"reflex_id": f"{kube.namespace}/mine"}]
            assert release.sql(f"select id from tide.reflexes where identity = '{kube.namespace}'") == []
            account = f"--as=system:serviceaccount:{home.namespace}:tide"
            assert cluster.run("auth", "can-i", "get", "secrets", account).stdout.strip() == "no"
        finally:
            shard.helm("uninstall", "tide", "--ignore-not-found")
            release.install(values)
