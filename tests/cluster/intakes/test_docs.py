"""docs/intake.md, as its reader would follow it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import eventually
from tests.support.docs import blocks
from tide_operator.local import program


def test_the_page_works_as_written(own_kube, start_operator, new_database, tmp_path):
    operator, app = start_operator(), new_database()
    (tmp_path / "kubeconfig").write_bytes(own_kube.kubeconfig.read_bytes())
    folders = [Path(sys.executable).parent, program("kubectl").parent, program("psql").parent, os.environ["PATH"]]
    env = os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "TIDE": operator.intake_url.removesuffix("/intake"),
        "NAMESPACE": own_kube.namespace,
        "TOKEN": "a-long-token",
        "DATABASE": app,
        "no_proxy": "127.0.0.1",
    }

    def sh(script, stdin=""):
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], input=stdin, text=True, env=env, check=True)

    psql = 'psql "$DATABASE" -v ON_ERROR_STOP=1'
    sh('kubectl config set-context --current --namespace "$NAMESPACE"')
    sh(psql, "create table payments (amount numeric)")
    own_kube.apply(*blocks("intake.md", "yaml"))
    own_kube.wait_ready("greet")
    own_kube.wait_ready("receipt")
    for script in blocks("intake.md", "sh"):
        sh(script)
    sh(psql, "insert into payments values (19.5);" + "".join(blocks("intake.md", "sql")))
    eventually(lambda: all(line in operator.logs() for line in ("Order 42", "Order 43", "Paid 19.5", "Paid 5")))
