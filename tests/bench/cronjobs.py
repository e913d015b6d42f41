"""500 schedules come due at once: how long until their Jobs exist, from Tide and from the CronJob controller."""

import asyncio
import math
import tempfile
import time
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.support.kube import Kube as Kubectl
from tests.support.kube import reflex
from tests.support.operator import Operator
from tide_operator.kube import JOB, Kube
from tide_operator.local import ControlPlane, Postgres, program
from tide_operator.local.process import Process

COUNT = 500
LEAD_SECONDS = 40  # to apply them, and for their controller to come to rest
JOB_SPEC = {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}}}
LIFTED = ["--kube-api-qps=5000", "--kube-api-burst=5000", "--concurrent-cron-job-syncs=50"]


def measure():
    rows = []
    for name, controller in (("Tide", _tide), ("CronJob", _stock), ("CronJob, rate limits lifted", _lifted)):
        with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder) / "kubernetes") as plane:
            kubectl = Kubectl(plane.kubeconfig).with_crds()
            with controller(Path(folder), kubectl) as manifest:
                due = math.ceil((time.time() + LEAD_SECONDS) / 60) * 60
                schedule = datetime.fromtimestamp(due, UTC).strftime("%M %H * * *")
                kubectl.apply(*(manifest(f"job-{n}", schedule) for n in range(COUNT)))
                delays = asyncio.run(_watch(plane.kubeconfig, due))
        rows.append({"name": f"{name}, p99", "value": delays[math.ceil(0.99 * COUNT) - 1], "unit": "s"})
    return rows


async def _watch(kubeconfig, due):
    seen = {}
    async with await Kube.connect(kubeconfig) as kube, asyncio.timeout(600):
        while True:  # the API server ends a watch that a burst overtakes
            async with aclosing(kube.watch(JOB, "default", seconds=600)) as changes:
                async for _, job in changes:
                    seen.setdefault(job["metadata"]["name"], time.time() - due)
                    if len(seen) == COUNT:
                        return sorted(seen.values())


@contextmanager
def _tide(folder, kubectl):
    with Postgres(folder / "postgres") as postgres:
        operator = Operator(folder, kubectl, postgres.dsn).start()
        try:
            yield lambda name, cron: reflex(
                name, trigger={"cron": {"schedule": cron}}, effect={"job": {"spec": JOB_SPEC}}
            )
        finally:
            operator.kill()


@contextmanager
def _stock(folder, kubectl, options=()):
    process = Process("cronjob-controller", folder)
    command = [program("kube-controller-manager"), f"--kubeconfig={kubectl.kubeconfig}", "--controllers=cronjob"]
    process.start([*command, "--leader-elect=false", "--secure-port=0", *options], lambda: True)
    try:
        yield lambda name, cron: {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": {"name": name},
            "spec": {"schedule": cron, "timeZone": "UTC", "jobTemplate": {"spec": JOB_SPEC}},
        }
    finally:
        process.kill()


def _lifted(folder, kubectl):
    return _stock(folder, kubectl, LIFTED)
