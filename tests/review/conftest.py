import io
import sys
from types import SimpleNamespace

import pytest

from tests.review.samples import Repository
from tide_operator.cli import main


@pytest.fixture
def tide(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = main([*map(str, arguments)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)
