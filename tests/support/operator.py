"""A real `tide operator` process."""

import json
import os
import urllib.request

from tests.support.cli import TIDE
from tide_operator.local import free_port
from tide_operator.local.process import Process


def fetch(url):
    """The body of a 2xx answer, or else None."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
            return response.read().decode()
    except OSError:
        return None


class Operator:
    """`settings` are keys of the settings file. A restart keeps the ports and the ledger."""

    def __init__(self, directory, kube, dsn, *arguments, env=None, **settings):
        self.dsn = dsn
        self.process = Process("operator", directory)
        self.settings = {
            "namespace": kube.namespace,
            "address": "127.0.0.1",
            "intakePort": free_port(),
            "metricsPort": free_port(),
            "egress": {"allow": [{"cidr": "127.0.0.0/8"}]},
            **settings,
        }
        self.intake_url = f"http://127.0.0.1:{self.settings['intakePort']}/intake"
        self.metrics_url = f"http://127.0.0.1:{self.settings['metricsPort']}/metrics"
        self._arguments = arguments
        self._env = os.environ | {"KUBECONFIG": str(kube.kubeconfig), "TIDE_DATABASE_URL": dsn} | (env or {})

    def start(self, probe="readyz"):
        config = self.process.directory / "settings.yaml"
        config.write_text(json.dumps(self.settings))
        url = self.metrics_url.removesuffix("metrics") + probe
        command = [*TIDE, "operator", "--config", config, *self._arguments]
        self.process.start(command, lambda: fetch(url) is not None, self._env)
        return self

    def stop(self):
        self.process.stop()

    def kill(self):
        self.process.kill()

    def logs(self):
        """All that it has written, restarts included."""
        return self.process.log.read_text()

    def metrics(self):
        return fetch(self.metrics_url)
