"""`tide dev` as a user runs it. TIDE_COMMAND names an installed `tide` to test instead of this checkout's."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest

from tests.support import ROOT, eventually
from tests.support.cli import TIDE, run_tide
from tests.support.kube import Kube, condition, manifest, reflex
from tests.support.processes import running_in
from tide_operator.local import program

COMMAND = [os.environ["TIDE_COMMAND"]] if "TIDE_COMMAND" in os.environ else TIDE
SAVED = """apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: %s, namespace: saved}
spec: {intent: %s, trigger: {manual: {}}, effect: {log: {message: x}}}
"""


class Dev:
    def __init__(self, directory, process):
        self.directory = directory
        self.process = process
        self.kube = Kube(directory / "state" / "kubeconfig")

    def printed(self, pattern):
        """The match, once there is one."""

        def search():
            output = (self.directory / "output").read_text()
            if "Traceback" in output or (self.process.poll() and not re.search(pattern, output)):
                pytest.fail(output)
            found = re.search(pattern, output)
            assert found, output
            return found

        return eventually(search, 120)

    def sql(self, query):
        command = [program("psql"), "-XAt", self.printed(r"Ledger +(\S+)")[1], "-c", query]
        return subprocess.check_output(command, text=True).split()


@contextmanager
def tide_dev(directory, *arguments, env=None):
    command = [*COMMAND, "dev", "--dir", "state", "--port", "0", *arguments]
    with (directory / "output").open("w") as output:
        process = subprocess.Popen(command, cwd=directory, env=os.environ | (env or {}), stdout=output, stderr=output)
    try:
        dev = Dev(directory, process)
        dev.printed("Tide is running")
        yield dev
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dev")
    shutil.copytree(ROOT / "examples" / "quickstart", directory / "my, files")
    with tide_dev(directory, "my, files") as running:
        yield running


def row(kube, name):
    return kube("get", "reflex", name, "--no-headers")


def test_the_quickstart_runs(dev):
    dev.printed(r"default/heartbeat +Beat for \d{4}-")
    dev.printed("Invoice of 75 EUR sent to globex")
    dev.printed("All 3 invoices are out")
    dev.printed("Reminder 2 sent")
    for name in ("heartbeat", "send-invoices", "report-invoices", "start-reminders", "send-reminder"):
        eventually(lambda name=name: "Succeeded" in row(dev.kube, name))
    done = dev.sql("select distinct unit from tide.tasks where reflex_id = 'default/send-invoices' and state = 'done'")
    assert sorted(done) == ["acme", "globex", "initech"]
    dev.printed(r"kubectl get reflexes.*\nNAMESPACE(?:.*\n)*?default +report-invoices .*Succeeded")
    assert "Reminder 3" not in (dev.directory / "output").read_text()


def test_the_printed_line_points_a_shell_at_it(dev):
    line = dev.printed("export KUBECONFIG=.*")[0]
    script = f"{line}; kubectl get reflex heartbeat -o name; tide --version"
    eventually(lambda: dev.kube.get("reflex", "heartbeat"))
    assert "reflex.tide.dev/heartbeat" in subprocess.check_output(["sh", "-ec", script], text=True)


def test_a_guarded_loop_is_shown_and_an_unguarded_one_refused(dev):
    found = dev.kube.wait("reflex", "send-reminder", lambda reflex: reflex["status"]["cycles"])
    assert "send-reminder" in str(found["status"]["cycles"])
    assert "cycle" in row(dev.kube, "send-reminder").lower()

    dev.kube.apply(reflex("echo", trigger={"fact": {"signal": "ping"}}, effect={"emit": {"signal": "ping"}}))
    refusal = condition(dev.kube.wait_ready("echo", status="False"), "Ready")["message"]
    assert "`when`" in refusal
    dev.printed("default/echo is not ready")
    beats = "select count(*) from tide.runs where reflex_id = 'default/heartbeat' and state = 'settled'"
    before = int(dev.sql(beats)[0])
    eventually(lambda: int(dev.sql(beats)[0]) > before)


def test_each_save_is_applied(dev):
    file, kube = dev.directory / "my, files" / "saved.yaml", dev.kube.within("saved")
    file.write_text(SAVED % ("first", "One."))
    kube.wait_ready("first")
    file.write_text("kind: [")
    dev.printed(r"saved.yaml:\d+:\d+: error")
    assert kube.get("reflex", "first")
    file.write_text("\ufeff" + (SAVED % ("first", "Two.")).replace("\n", "\r\n"))
    kube.wait("reflex", "first", lambda reflex: reflex["spec"]["intent"] == "Two.")
    file.write_text(SAVED % ("renamed", "Two."))
    eventually(lambda: [each["metadata"]["name"] for each in kube.list("reflexes")] == ["renamed"])


def test_a_job_with_no_node_is_pointed_out(dev):
    pod = {"containers": [{"name": "main", "image": "busybox"}]}
    dev.kube.apply(reflex("batch", effect={"job": {"spec": {"template": {"spec": pod}}}}))
    dev.printed("default/batch runs Jobs, which cannot start here: use --context")


def test_a_mistake_is_told_of_on_saving_and_when_it_fails(dev):
    select = {"items": [{"id": 2}], "unitKey": "id"}
    typo = reflex("typo", params={"region": "eu"}, select=select, effect={"log": {"message": "${params.regoin}"}})
    (dev.directory / "my, files" / "typo.json").write_text(json.dumps(typo))
    dev.printed(r"typo.json:\d+:\d+: warning: .* did you mean 'region'")
    dev.kube.tide("fire", "typo")
    dev.printed("default/typo  attempt 1 for unit 2 failed")


def test_intakes_are_served_and_effects_reach_loopback(dev):
    health = dev.printed(r"Metrics +(\S+)/metrics")[1] + "/healthz"
    dev.kube.apply(
        manifest("Intake", "door", {"webhook": {"verify": {"scheme": "none"}}}),
        reflex("knock", trigger={"fact": {"signal": "door"}}, effect={"http": {"method": "GET", "url": health}}),
    )
    dev.kube.wait_ready("door", kind="intake")
    dev.kube.wait_ready("knock")
    url = dev.printed(r"Intakes +(\S+)/<namespace>")[1] + "/default/door"
    with urllib.request.urlopen(urllib.request.Request(url, b"{}", {"Content-Type": "application/json"})) as answer:
        assert answer.status == 202
    dev.kube.wait_result("knock")


def test_a_second_one_on_the_same_state_is_refused(dev):
    result = run_tide("dev", "--dir", dev.directory / "state", "--port", "0")
    assert result.returncode == 1
    assert "another `tide dev` is using" in result.stderr


def test_killed_and_started_again_it_runs_each_missed_slot_once(tmp_path):
    slots = "select extract(epoch from scheduled_at)::bigint from tide.runs where {} order by 1"
    with tide_dev(tmp_path) as dev:
        dev.kube.apply(reflex("tick", trigger={"interval": {"every": "1s"}}, policy={"overlap": "allow"}))
        dev.kube.wait_result("tick")
    eventually(lambda: running_in(tmp_path) == [])

    with tide_dev(tmp_path) as dev:
        (restarted,) = dev.sql("select extract(epoch from now())::bigint")
        dev.printed("default/tick +Succeeded")

        def caught_up():
            done = [int(slot) for slot in dev.sql(slots.format("done = 1"))]
            assert done[-1] > int(restarted)
            assert done == list(range(done[0], done[-1] + 1))
            return True

        eventually(caught_up)
        assert dev.sql(slots.format("state = 'skipped'")) == []
        assert dev.sql(slots.format("created_at - scheduled_at > '1s'")), "no slot was missed"

        dev.process.send_signal(signal.SIGINT)
        assert dev.process.wait(60) == 0
        assert set(running_in(tmp_path)) <= {"sh"}
        eventually(lambda: running_in(tmp_path) == [])


def test_it_can_use_an_existing_cluster_and_stop_by_itself(tmp_path, own_kube):
    (tmp_path / "a.yaml").write_text(SAVED.replace("saved", own_kube.namespace) % ("remote", "One."))
    env = {"KUBECONFIG": str(own_kube.kubeconfig)}
    with tide_dev(tmp_path, "a.yaml", "--context", "tide-dev", "--for", "10s", env=env) as dev:
        own_kube.wait_ready("remote")
        assert dev.process.wait(60) == 0
    assert not (tmp_path / "state" / "kubernetes").exists()


def test_it_does_not_join_a_cluster_that_has_tide(tmp_path, own_kube):
    own_kube("create", "deployment", "tide", "--image=tide")
    own_kube("label", "deployment", "tide", "app.kubernetes.io/name=tide")
    result = run_tide(
        "dev", "--context=tide-dev", "--port=0", cwd=tmp_path, env={"KUBECONFIG": str(own_kube.kubeconfig)}
    )
    own_kube("delete", "deployment", "tide")
    assert result.returncode == 1
    assert "would run twice" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["missing.yaml"], 2, "there is no file or folder missing.yaml"),
        (["-"], 2, "cannot read standard input"),
        (["--dir", "."], 1, "holds other files"),
        (["--context", "absent"], 1, "absent"),
        (["--handlers", "no_such_module"], 1, "no_such_module"),
    ],
)
def test_mistakes_get_a_plain_message(tmp_path, arguments, code, message):
    (tmp_path / ".gitignore").write_text("mine")
    result = run_tide("dev", "--port=0", *arguments, cwd=tmp_path, env={"KUBECONFIG": os.devnull})
    assert (result.returncode, message in result.stderr) == (code, True), result.stderr
    assert (tmp_path / ".gitignore").read_text() == "mine"


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = run_tide("dev", "--port", busy.getsockname()[1], cwd=tmp_path)
    assert result.returncode == 1
    assert "choose another with --port" in result.stderr
