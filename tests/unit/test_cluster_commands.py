"""What the cluster commands say before they reach a cluster."""

import subprocess
import sys

import pytest

from tide_operator.cli import COMMANDS, main

ID = "01900000-0000-7000-8000-000000000000"


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fire a --input {id:7}", "--input is not JSON"),
        ("fire a --input NaN", "NaN is not a JSON number"),
        (f"fire a --input {'[' * 100_000}", "--input is not JSON"),
        ("fire a --timeout 5", "--timeout: '5' is not a duration"),
        ("fire billing/a", "give the namespace with -n"),
        ("retry", "pass the id of a run or a task"),
        ("retry charge-due", "add --since 12h"),
        (f"retry {ID} --since 1h", "not with ids"),
        ("retry a -l x=y --since 1h", "names do not go together"),
        ("retry --since yesterday", "--since: 'yesterday' is not an instant"),
        ("cancel charge-due", "`tide runs` lists them"),
        (f"cancel {ID}.3", f"`tide cancel {ID}`"),
        ("release 7", "is not the id of a fact"),
        ("suspend", "pass the names of Reflexes"),
        ("resume a --all", "pass the names of Reflexes"),
        ("preview", "pass the name of a Reflex, or -f FILE"),
        ("runs --failed --state settled", "do not go together"),
        ("runs --limit -1", "limit"),
        ("runs -o xml", "json"),
        (f"runs {ID} -A", "pass -n in place of -A"),
        ("ui --port 70000", "65535"),
    ],
    ids=lambda value: value[:30],
)
def test_misuse_exits_2(line, said, capsys):
    assert main(line.split()) == 2
    assert said in capsys.readouterr().err


def test_no_kubeconfig(capsys):
    assert main(["runs"]) == 1
    assert "there is no kubeconfig at" in capsys.readouterr().err


def test_help_does_not_wait_for_the_kubernetes_client():
    script = (
        "import sys; from tide_operator.cli import main\n"
        f"for name in {list(COMMANDS['Against a cluster'])}: assert main([name, '--help']) == 0\n"
        "assert not {'kubernetes', 'kopf', 'aiohttp', 'asyncpg'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("--namespace") == len(COMMANDS["Against a cluster"])
