"""Tests on real pods, in any cluster where hack/install-chart has run. They disrupt and reinstall that release."""

import os
from datetime import UTC, datetime

import pytest

from tests.e2e.release import Release, start_pod
from tests.support.kube import Kube


@pytest.fixture(scope="session")
def cluster():
    # A variable of its own, so that the tests never fall on a cluster that merely happens to be current.
    if "E2E_KUBECONFIG" not in os.environ:
        pytest.fail("run `make e2e` or `make kind-test`, or set E2E_KUBECONFIG", pytrace=False)
    return Kube(os.environ["E2E_KUBECONFIG"])


@pytest.fixture(scope="session")
def busybox():
    return os.environ.get("E2E_BUSYBOX", "docker.io/library/busybox:1.37")


@pytest.fixture(autouse=True)
def release(cluster):
    """The installed chart, with every replica ready."""
    release = Release(cluster.within("tide-system"))
    release.wait_ready()
    yield release
    # pytest shows this only if the test failed.
    print(
        release.kube.run(
            "logs", "--selector", release.operators, "--container=operator", "--prefix", "--tail=60"
        ).stdout
    )


@pytest.fixture
def send(kube, release, busybox):
    """Signals a replica from a pod on its node, since nothing inside a container can stop or kill its first process."""

    def send(name, pod):
        spec = release.kube.get("pod", pod)["spec"]
        helper = f"signals-{spec['nodeName']}"
        if not kube.get("pod", helper):
            same_user = {key: spec["securityContext"][key] for key in ("runAsUser", "runAsGroup")}
            start_pod(
                kube, helper, busybox, "sleep 600", hostPID=True, nodeName=spec["nodeName"], securityContext=same_user
            )
        script = f"kill -s {name} $(grep -ls 'HOSTNAME={pod}' /proc/[0-9]*/environ | cut -d/ -f3)"
        kube("exec", helper, "--", "sh", "-c", script)
        return datetime.now(UTC)

    return send
