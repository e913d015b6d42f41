import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.cli import run_tide
from tide_operator.cli import COMMANDS, main

NAMES = [name for group in COMMANDS.values() for name in group]


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert f"Usage: tide {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments", [["frie"], ["dev", "--prot", "1"], ["dev", "--port", "70000"], ["dev", "--for", "soon"]]
)
def test_misuse_exits_2(arguments, tmp_path):
    result = run_tide(*arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_knows_the_commands(shell):
    result = run_tide("completion", shell)
    assert result.returncode == 0
    assert all(name in result.stdout for name in NAMES)


@pytest.mark.parametrize("flags", [["-n", "billing"], ["--namespace=billing"]])
def test_kubectls_flags_may_come_before_the_command(flags, capsys):
    assert main([*flags, "next", str(ROOT / "examples" / "quickstart")]) == 0
    assert "billing/heartbeat" in capsys.readouterr().out


def test_a_commands_help_has_its_examples(capsys):
    main(["retry", "--help"])
    assert "tide retry charge-due --since 12h" in capsys.readouterr().out


def test_help_imports_no_client():
    script = "import sys; from tide_operator.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert not {"kubernetes", "kopf", "asyncpg", "rattler"} & set(modules)
