"""The examples in the docs, for tests that run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT
from tide_operator.local import program


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found


def shell(folder, kube=None, **variables):
    """A function that runs a script in `folder` as a reader would, and returns what it printed or raises."""
    programs = [sys.executable, *([program("kubectl"), program("psql")] if kube else [])]
    path = os.pathsep.join([*(str(Path(each).parent) for each in programs), os.environ["PATH"]])
    env = os.environ | variables | {"PATH": path, "no_proxy": "127.0.0.1", "KUBECONFIG": str(folder / "kubeconfig")}

    def sh(script, stdin=""):
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.check_output(command, input=stdin, text=True, env=env, cwd=folder, timeout=120)

    if kube:
        shutil.copy(kube.kubeconfig, folder / "kubeconfig")
        sh(f"kubectl config set-context --current --namespace {kube.namespace}")
    return sh
