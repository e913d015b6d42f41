import signal
import socket
import subprocess
import sys

import pytest

from tests.support import eventually
from tests.support.kube import Kube
from tests.support.processes import running_in
from tide_operator.local import ControlPlane, LocalError, Postgres, process, program

OWNER = """
import sys, time
from pathlib import Path
from tide_operator.local import ControlPlane, Postgres
with Postgres(Path(sys.argv[1], "postgres")) as postgres, ControlPlane(Path(sys.argv[1], "kubernetes")):
    postgres.sql("create table kept as select 7")
    print("up", flush=True)
    time.sleep(300)
"""


@pytest.mark.parametrize("end", [Postgres.stop, Postgres.kill])
def test_postgres_comes_back_with_its_address_and_its_rows(tmp_path, end):
    with Postgres(tmp_path / "a folder's náme") as postgres:
        dsn = postgres.dsn
        assert postgres.sql("select current_setting('fsync'), current_setting('synchronous_commit')") == "on|on"
        postgres.sql("create table kept as select 7")
        end(postgres)
        postgres.start()
        assert (postgres.dsn, postgres.sql("table kept")) == (dsn, "7")
    eventually(lambda: running_in(tmp_path) == [])


def test_postgres_asks_for_its_password(postgres):
    without = f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres"
    result = subprocess.run([program("psql"), "-w", without, "-c", "select 1"], capture_output=True, text=True)
    assert result.returncode != 0
    assert "password" in result.stderr


def test_postgres_moves_when_its_port_was_taken(tmp_path):
    with Postgres(tmp_path, {"fsync": "off"}) as postgres:
        postgres.stop()
        with socket.create_server(("127.0.0.1", postgres.port)) as squatter:
            postgres.start()
            assert postgres.port != squatter.getsockname()[1]
            assert postgres.sql("select 1") == "1"


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    with pytest.raises(LocalError, match=r"(?s)postgres did not start.*no_such_setting"):
        Postgres(tmp_path, {"fsync": "off", "no_such_setting": "1"}).start()
    eventually(lambda: running_in(tmp_path) == [])


def test_a_directory_serves_one_postgres_at_a_time(postgres, monkeypatch):
    monkeypatch.setattr(process, "STOP_SECONDS", 0)
    with pytest.raises(LocalError, match="another postgres is using"):
        Postgres(postgres.directory).start()
    assert postgres.sql("select 1") == "1"


def test_the_api_server_asks_for_its_token(control_plane):
    result = Kube(control_plane.kubeconfig).run("get", "namespaces", "--token=wrong")
    assert "must be logged in" in result.stderr
    assert control_plane.kubeconfig.stat().st_mode & 0o077 == 0


def test_servers_end_with_a_killed_owner_and_start_again(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], stdout=subprocess.PIPE, text=True) as owner:
        try:
            assert owner.stdout.readline() == "up\n"
            kubeconfig = tmp_path / "kubernetes" / "kubeconfig"
            Kube(kubeconfig)("create", "configmap", "kept")
            before = kubeconfig.read_text()
            assert {"postgres", "etcd", "kube-apiserver"} <= set(running_in(tmp_path))
        finally:
            owner.send_signal(signal.SIGKILL)
    eventually(lambda: running_in(tmp_path) == [])

    with Postgres(tmp_path / "postgres") as postgres, ControlPlane(tmp_path / "kubernetes"):
        assert postgres.sql("table kept") == "7"
        assert kubeconfig.read_text() == before
        assert Kube(kubeconfig).get("configmap", "kept")
    eventually(lambda: running_in(tmp_path) == [])
