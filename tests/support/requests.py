"""ReflexRequests, users with a role, and the viewer."""

import json
import re
import subprocess
from contextlib import contextmanager

from tests.support.cli import TIDE
from tests.support.kube import Kube, manifest, reflex
from tests.support.waiting import eventually

NO_ROW = "01900000-0000-7000-8000-000000000000"


def request(name, **spec):
    return manifest("ReflexRequest", name, spec)


def answered(kube, name):
    """The request's status, once it has a result, with its answer parsed."""
    status = kube.wait("reflexrequest", name, lambda found: found["status"]["result"])["status"]
    return status | {"answer": json.loads(status["answer"])}


def fan_out(name, rows, effect, **spec):
    """A Reflex with a task for each row, which is tried once."""
    select = {"items": "${params.rows}", "unitKey": "id"}
    return reflex(name, params={"rows": rows}, select=select, effect=effect, **{"policy": {"retry": {"max": 0}}} | spec)


def user_with(kube, role, directory):
    """The cluster as a ServiceAccount sees it that has this ClusterRole in `kube`'s namespace, and nothing else."""
    kube("create", "serviceaccount", role)
    kube("create", "rolebinding", role, f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:{role}")
    config = json.loads(kube("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": kube("create", "token", role).strip()}
    path = directory / f"{role}.kubeconfig"
    path.write_text(json.dumps(config))
    user = Kube(path, kube.namespace)
    user.name = f"system:serviceaccount:{kube.namespace}:{role}"
    eventually(lambda: user.run("auth", "can-i", "list", "reflexes").returncode == 0)
    return user


@contextmanager
def viewer(kube, *arguments):
    """A `tide ui` process, and its address."""
    command = [*TIDE, "ui", "--port=0", f"--kubeconfig={kube.kubeconfig}", "-n", kube.namespace, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
        assert process.wait() == 0
