"""The database and the cluster that `tide dev` runs against."""

import hashlib
import json
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tide_operator.errors import Failure
from tide_operator.local import ControlPlane, Postgres
from tide_operator.local.kubectl import Kubectl
from tide_operator.local.process import Process, try_lock, write_private
from tide_operator.resources.crd import crds

LEASE = "tide-dev"


@dataclass(frozen=True)
class Servers:
    kubeconfig: Path
    kubectl: Kubectl
    ledger: str
    scratch: str  # a database for the user's own tables, since effects may not reach the ledger's
    processes: list[Process]

    def check(self) -> None:
        for process in self.processes:
            if not process.running:
                raise process.failure("stopped")


def start_servers(stack: ExitStack, directory: Path, context: str | None) -> Servers:
    """Start them; `stack` stops them."""
    _claim(stack, directory)
    kubeconfig = directory / "kubeconfig"
    kubectl = Kubectl((f"--kubeconfig={kubeconfig}",))
    if context is None:
        if sys.platform != "linux":
            raise Failure("kube-apiserver runs only on Linux: make a cluster with kind, and name it with --context")
        plane = stack.enter_context(ControlPlane(directory / "kubernetes", kubeconfig))
        processes = [plane.etcd, plane.api_server]
        # Only a killed `tide dev` can hold it, and there is no need to wait for that one.
        kubectl("delete", "lease", LEASE, "--ignore-not-found")
        data = directory / "postgres"
    else:
        write_private(kubeconfig, Kubectl()("config", "view", "--minify", "--flatten", f"--context={context}"))
        _refuse_second_operator(kubectl, context)
        processes = []
        # A ledger for each cluster: a load of another's Reflexes would retire these.
        data = directory / f"postgres-{hashlib.sha256(context.encode()).hexdigest()[:8]}"

    definitions = json.dumps({"apiVersion": "v1", "kind": "List", "items": crds()})
    kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=tide-dev", "-f", "-", stdin=definitions)
    kubectl("wait", "--for=condition=Established", "-f", "-", stdin=definitions)

    postgres = stack.enter_context(Postgres(data))
    if not postgres.sql("select 1 from pg_database where datname = 'app'"):
        postgres.sql("create database app")
    return Servers(kubeconfig, kubectl, postgres.dsn, postgres.dsn_of("app"), [*processes, postgres.process])


def _claim(stack: ExitStack, directory: Path) -> None:
    directory.mkdir(0o700, parents=True, exist_ok=True)
    lock = directory / "tide-dev.lock"
    if not lock.exists() and any(directory.iterdir()):
        raise Failure(f"{directory} holds other files, which could be overwritten: give --dir a new or empty folder")
    if not try_lock(stack.enter_context(lock.open("w"))):
        raise Failure(f"another `tide dev` is using {directory}: stop it, or choose another folder with --dir")
    (directory / ".gitignore").write_text("*\n")  # there are credentials in here


def _refuse_second_operator(kubectl: Kubectl, context: str) -> None:
    """Two operators, each with its own ledger, would run everything twice."""
    found = kubectl("get", "deployments", "--all-namespaces", "--selector=app.kubernetes.io/name=tide", "-o", "json")
    for deployment in json.loads(found)["items"]:
        if deployment["spec"]["replicas"]:
            name = "{namespace}/{name}".format_map(deployment["metadata"])
            raise Failure(
                f"Tide is already installed in {context} (Deployment {name}), so every Reflex would run twice: "
                "uninstall it, or use another cluster"
            )
