"""Two replicas and a 1s interval: whatever befalls the leader, every slot has exactly one run."""

import os
import signal
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

from tests.support import eventually
from tests.support.kube import reflex
from tests.support.ledger import metric, runs_of
from tests.support.operator import fetch
from tide_operator.local import Postgres

QUICK = {"duration": "3s", "renew": "500ms", "poll": "100ms"}
# A run that a killed leader had claimed waits out its lease, and must not make later ones skip.
TICK = reflex("tick", trigger={"interval": {"every": "1s"}}, policy={"overlap": "allow"})


def leads(replica):
    return metric(replica, "tide_leader") == 1


def goes_on(replica, kube):
    """Wait for a slot from now on to succeed, and check every slot so far."""
    since = datetime.now(UTC)

    def runs():
        found = runs_of(replica.dsn, kube.namespace, "tick")
        return any(run.scheduled_at > since and run.result == "Succeeded" for run in found) and found

    found = eventually(runs, every=0.5)
    slots = sorted(run.scheduled_at for run in found)
    assert {later - earlier for earlier, later in pairwise(slots)} <= {timedelta(seconds=1)}
    assert "Skipped" not in {run.result for run in found}


def started(replica):
    """The runs whose effect this replica carried out."""
    return replica.logs().count('"logger": "tide.effect.log"')


@pytest.fixture
def pair(own_kube, start_operator):
    def start(lease=QUICK):
        own_kube.apply(TICK)
        leader = start_operator(lease=lease)
        eventually(lambda: leads(leader))
        follower = start_operator(lease=lease)
        goes_on(leader, own_kube)
        assert not leads(follower)
        assert started(follower) == 0
        return leader, follower

    return start


def test_a_terminated_leader_hands_the_lease_over(own_kube, pair):
    leader, follower = pair({"duration": "1h"})  # so it cannot be by running out
    leader.stop()
    goes_on(follower, own_kube)
    lease = own_kube.get("lease", "tide")["spec"]
    assert (lease["holderIdentity"].split("_")[-2], lease["leaseTransitions"]) == (str(follower.process.pid), 1)


def test_a_terminated_leader_finishes_its_attempts(own_kube, start_operator, service):
    operator = start_operator()

    def answer_once_it_is_stopping(_):
        os.kill(operator.process.pid, signal.SIGTERM)
        eventually(lambda: fetch(operator.metrics_url.replace("metrics", "readyz")) is None)
        return 200, {}

    service.answer = answer_once_it_is_stopping
    own_kube.apply(reflex("slow", trigger={"interval": {"every": "1s"}}, effect={"http": {"url": service.url}}))
    eventually(lambda: not operator.process.running)
    assert runs_of(operator.dsn, own_kube.namespace, "slow")[0].result == "Succeeded"
    assert not own_kube.get("lease", "tide")["spec"].get("holderIdentity")


STUBBORN = """
import asyncio, contextlib, logging
from tide_core import Effect

async def run(input, ctx):
    logging.warning("the handler has begun")
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

stubborn = Effect(run=run)
"""


def test_a_handler_that_ignores_cancellation_does_not_keep_the_process(own_kube, start_operator, tmp_path):
    (tmp_path / "stubborn.py").write_text(STUBBORN)
    operator = start_operator("--handlers", "stubborn", env={"PYTHONPATH": str(tmp_path)}, grace="0s")
    own_kube.apply(reflex("stuck", trigger={"interval": {"every": "1s"}}, effect={"handler": {"name": "stubborn"}}))
    eventually(lambda: "the handler has begun" in operator.logs())
    os.kill(operator.process.pid, signal.SIGTERM)
    eventually(lambda: not operator.process.running)


def test_a_killed_leader_is_replaced(own_kube, pair):
    leader, follower = pair()
    leader.kill()
    goes_on(follower, own_kube)


def test_a_frozen_leader_is_replaced_and_does_nothing_when_it_wakes(own_kube, pair):
    leader, follower = pair()
    os.kill(leader.process.pid, signal.SIGSTOP)
    goes_on(follower, own_kube)
    before = started(leader)
    os.kill(leader.process.pid, signal.SIGCONT)
    eventually(lambda: "stepping down" in leader.logs())
    goes_on(follower, own_kube)
    assert (leads(leader), leads(follower)) == (False, True)
    assert started(leader) - before <= 1, "no more than the attempt that it had claimed before it froze"

    follower.stop()
    goes_on(leader, own_kube)


def test_a_leader_that_alone_is_cut_off_from_postgres_is_replaced(own_kube, start_operator, database, postgres):
    own_kube.apply(TICK)
    role = own_kube.namespace.replace("-", "_")
    postgres.sql(f"create role {role} superuser login password '{urlsplit(database).password}'")
    leader = start_operator(lease=QUICK, dsn=database.replace("//postgres:", f"//{role}:"))
    eventually(lambda: leads(leader))
    follower = start_operator(lease=QUICK)
    postgres.sql(f"alter role {role} nologin")
    postgres.sql(f"select pg_terminate_backend(pid) from pg_stat_activity where usename = '{role}'")
    goes_on(follower, own_kube)
    eventually(lambda: not leads(leader))


def test_a_fenced_leader_gives_up_the_lease_and_stands_again(own_kube, start_operator):
    own_kube.apply(TICK)
    operator = start_operator(lease=QUICK, installation="same")
    goes_on(operator, own_kube)
    stray = start_operator(lease={"name": "stray"}, installation="same")
    eventually(lambda: "the ledger has another leader" in operator.logs())
    stray.stop()
    goes_on(operator, own_kube)
    assert own_kube.get("lease", "tide")["spec"]["leaseTransitions"] >= 1


def test_the_leader_drives_through_an_api_server_outage(own_kube, start_operator, spare_control_plane):
    own_kube.apply(TICK)
    leader = start_operator(lease=QUICK, resync="1h")
    goes_on(leader, own_kube)
    spare_control_plane.stop()
    try:
        late = start_operator(lease=QUICK, resync="1h", probe="healthz")
        eventually(lambda: "cannot list reflexes" in late.logs())
        assert fetch(late.metrics_url.replace("metrics", "readyz")) is None
        goes_on(leader, own_kube)
    finally:
        spare_control_plane.start()
    eventually(lambda: fetch(late.metrics_url.replace("metrics", "readyz")))
    own_kube.apply(reflex("new"))
    own_kube.wait_ready("new")
    goes_on(leader, own_kube)
    assert "Traceback" not in leader.logs() + late.logs()


def test_it_waits_for_postgres_at_start_and_rides_out_its_restart(own_kube, start_operator, tmp_path_factory):
    own_kube.apply(TICK)
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        postgres.stop()
        operator = start_operator(dsn=postgres.dsn, probe="healthz")
        eventually(lambda: "cannot open the ledger" in operator.logs())
        assert (metric(operator, "tide_ledger_up"), own_kube.get("lease", "tide")) == (0, {})
        postgres.start()
        eventually(lambda: leads(operator))
        goes_on(operator, own_kube)

        postgres.stop()
        own_kube.apply(reflex("new"))
        eventually(lambda: "cannot load the Reflexes" in operator.logs())
        postgres.start()
        own_kube.wait_ready("new")
        goes_on(operator, own_kube)

        postgres.stop()
        operator.process.stop()
        assert not own_kube.get("lease", "tide")["spec"].get("holderIdentity")
    assert "Traceback" not in operator.logs()
