"""etcd, kube-apiserver and a few controllers on loopback: a real Kubernetes API with no node."""

import base64
import http.client
import json
import os
import shutil
import ssl
import time
from contextlib import closing
from pathlib import Path
from typing import Self

from tide_operator.local.process import Process, free_port, kept_secret, last_port, write_private
from tide_operator.local.programs import program

# Sockets in the private working directory, so that no other user can reach etcd. It wants them named host:port.
_ETCD = "unix://etcd:0"
_ETCD_PEER = "unix://etcd-peer:0"
_CONTROLLERS = "namespace,garbagecollector,serviceaccount,clusterrole-aggregation"
_RENEW_CERTIFICATE_SECONDS = 300 * 86400  # the API server signs its own for a year


class ControlPlane:
    """A restart keeps the objects, the credentials and the port."""

    def __init__(self, directory: Path, kubeconfig: Path | None = None) -> None:
        self.directory = directory.absolute()
        self.kubeconfig = (kubeconfig or directory / "kubeconfig").absolute()
        self.certificate = self.directory / "certificates" / "apiserver.crt"
        self.port = 0
        self.etcd = Process("etcd", self.directory)
        self.api_server = Process("kube-apiserver", self.directory)
        self.controllers = Process("kube-controller-manager", self.directory)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def token(self) -> str:
        """The administrator's bearer token."""
        return kept_secret(self.directory / "token")

    def start(self) -> None:
        self.directory.mkdir(0o700, parents=True, exist_ok=True)
        try:
            self._start_etcd()
            self._start_api_server()
            self._write_kubeconfig()
            self._start_controllers()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        # These two keep nothing on disk, and a graceful API server waits up to a minute for open watches.
        self.controllers.kill()
        self.api_server.kill()
        self.etcd.stop()

    def _start_etcd(self) -> None:
        options = {
            "data-dir": "etcd",
            "listen-client-urls": _ETCD,
            "advertise-client-urls": _ETCD,
            "listen-peer-urls": _ETCD_PEER,
        }
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        # The API server waits for etcd by itself.
        self.etcd.start(_command("etcd", options), lambda: True, env)

    def _start_api_server(self) -> None:
        if self.certificate.exists() and time.time() - self.certificate.stat().st_mtime > _RENEW_CERTIFICATE_SECONDS:
            shutil.rmtree(self.certificate.parent)
        self.port = free_port(last_port(self.directory / "port"))
        write_private(self.directory / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
        options = {
            "etcd-servers": _ETCD,
            "feature-gates": "WatchList=false",  # it needs a newer etcd than 3.4.16
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": str(self.port),
            "endpoint-reconciler-type": "none",
            "cert-dir": "certificates",
            "token-auth-file": "tokens.csv",
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/16",
            "service-account-issuer": "https://kubernetes.default.svc",
            # It writes this key before it reads it, which spares a dependency on openssl.
            "service-account-key-file": "certificates/apiserver.key",
            "service-account-signing-key-file": "certificates/apiserver.key",
        }
        self.api_server.start(_command("kube-apiserver", options), self._ready)
        (self.directory / "port").write_text(str(self.port))

    def _start_controllers(self) -> None:
        options = {
            "kubeconfig": str(self.kubeconfig),
            "controllers": _CONTROLLERS,
            "leader-elect": "false",
            "secure-port": "0",
        }
        self.controllers.start(_command("kube-controller-manager", options), lambda: True)

    def _ready(self) -> bool:
        if not self.etcd.running:
            raise self.etcd.failure("did not start")
        try:
            context = ssl.create_default_context(cafile=self.certificate)
            with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=5, context=context)) as client:
                for path in ("/readyz", "/api/v1/namespaces/default"):
                    client.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
                    response = client.getresponse()
                    response.read()
                    if response.status != 200:
                        return False
        except (OSError, http.client.HTTPException):
            return False
        return True

    def _write_kubeconfig(self) -> None:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "tide-dev",
            "clusters": [
                {"name": "tide-dev", "cluster": {"server": self.url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "tide-dev", "context": {"cluster": "tide-dev", "user": "admin"}}],
        }
        write_private(self.kubeconfig, json.dumps(config, indent=2))


def _command(name: str, options: dict[str, str]) -> list[str]:
    return [str(program(name)), *(f"--{option}={value}" for option, value in options.items())]
