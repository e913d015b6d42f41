"""Ledger reads through the command line, start-up included, at a usual size and at ten times that.

python -m tests.bench.reads
"""

import json
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support import eventually
from tests.support.kube import Kube, reflex
from tests.support.operator import Operator, fetch
from tests.support.requests import viewer
from tests.support.service import Service
from tide_operator.local import ControlPlane, Postgres

# Reflexes, runs of one of them, and tasks of one run.
SIZES = [(100, 1_000, 10_000), (1_000, 10_000, 100_000)]
TRIES = 3


def measure():
    with tempfile.TemporaryDirectory() as temporary, Service() as service:
        directory = Path(temporary)
        with ControlPlane(directory / "kubernetes") as plane, Postgres(directory / "postgres") as postgres:
            cluster = Kube(plane.kubeconfig).with_crds()
            operator = Operator(directory, cluster, postgres.dsn).start()
            try:
                return [row for size in SIZES for row in _measure(cluster.new_namespace(), service, *size)]
            finally:
                operator.stop()


def _measure(kube, service, reflexes, runs, tasks):
    run = _populate(kube, service, reflexes, runs, tasks)
    commands = {
        f"tide runs, the newest 100 of {runs:,}": (["runs", "hourly"], 100),
        f"tide runs, all {runs:,}": (["runs", "hourly", "--limit=0"], runs),
        f"tide runs --failed, among {runs:,}": (["runs", "--failed"], 1),
        f"tide tasks --failed, 10 of {tasks:,}": (["tasks", run, "--failed"], 10),
        f"tide tasks, all {tasks:,}": (["tasks", run], tasks),
    }
    seconds = {name: _median(_listed, kube, *command) for name, command in commands.items()}
    seconds[f"tide why, a run of {tasks:,} tasks"] = _median(lambda: kube.tide("why", run).check_returncode())
    with viewer(kube) as url:
        began = time.perf_counter()
        overview = json.loads(fetch(f"{url}api/overview"))
        seconds[f"tide ui, the first overview of {reflexes:,} Reflexes"] = time.perf_counter() - began
    assert (len(overview["reflexes"]), len(overview["trouble"]), overview["notices"]) == (reflexes, 1, [])
    return [{"name": name, "value": value, "unit": "s"} for name, value in seconds.items()]


def _populate(kube, service, reflexes, runs, tasks):
    """Returns the id of the large run."""
    service.answer = lambda request: (200, [{"id": n, "customer": f"customer-{n}"} for n in range(tasks)])
    wide = reflex(
        "wide",
        select={"http": {"url": service.url}, "unitKey": "id"},
        effect={"log": {"message": "${row.id < 10 ? row.absent : row.customer}"}},
        policy={"retry": {"max": 0}},
    )
    hourly = reflex("hourly", trigger={"interval": {"every": "1h"}}, suspend=True)
    items = [*(reflex(f"idle-{n}") for n in range(reflexes - 2)), wide, hourly]
    kube("create", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    start = end - timedelta(hours=runs - 1)
    kube.tide("backfill", "hourly", "--from", start.isoformat(), "--to", end.isoformat()).check_returncode()
    run = json.loads(kube.tide("fire", "wide", "--wait", "-o", "json", timeout=900).stdout)["id"]
    eventually(lambda: not kube.tide("runs", "--state=pending", "--limit=1").stdout, timeout=900, every=2)
    eventually(lambda: all("status" in each for each in kube.list("reflexes")), timeout=300, every=2)
    return run


def _listed(kube, arguments, rows):
    assert kube.tide(*arguments).stdout.count("\n") == 1 + rows


def _median(work, *arguments):
    seconds = []
    for _ in range(TRIES):
        began = time.perf_counter()
        work(*arguments)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


if __name__ == "__main__":
    for figure in measure():
        print(f"{figure['name']:<60}{figure['value']:>8.2f} {figure['unit']}")
