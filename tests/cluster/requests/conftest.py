import json
from dataclasses import dataclass

import pytest

from tests.support.service import Service
from tide_operator.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str


class Tide:
    """The command in this process, which spares its start-up. It must exit with `code`."""

    def __init__(self, kube, capsys):
        self.kube = kube
        self.capsys = capsys

    def __call__(self, *arguments, code=0):
        self.capsys.readouterr()
        where = [f"--kubeconfig={self.kube.kubeconfig}", "-n", self.kube.namespace]
        result = Result(main([*map(str, arguments), *where]), *self.capsys.readouterr())
        assert result.code == code, result
        return result

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "-o", "json", code=code).out)

    def on(self, kube):
        return Tide(kube, self.capsys)


@pytest.fixture
def tide(kube, capsys):
    return Tide(kube, capsys)


@pytest.fixture
def service():
    with Service() as service:
        yield service
