import signal
import uuid
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.kube import Kube
from tests.support.operator import Operator
from tests.support.service import Service
from tide_operator.local import ControlPlane, Postgres

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One server for the whole session. A test that stops Postgres starts its own."""
    with Postgres(tmp_path_factory.mktemp("postgres"), {"fsync": "off", "max_connections": "300"}) as server:
        yield server


@contextmanager
def empty_database(postgres):
    name = f"test_{uuid.uuid4().hex}"
    postgres.sql(f"create database {name}")
    yield postgres.dsn_of(name)
    postgres.sql(f"drop database {name} with (force)")


@pytest.fixture
def new_database(postgres):
    """Each call makes an empty database and returns its DSN."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(empty_database(postgres))


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        yield plane


@pytest.fixture(scope="session")
def cluster(control_plane):
    """The session's API server, with the CRDs."""
    return Kube(control_plane.kubeconfig).with_crds()


@pytest.fixture
def kube(cluster):
    """The cluster, in a namespace of this test's own."""
    with cluster.new_namespace() as kube:
        yield kube


@pytest.fixture
def namespace(kube):
    return kube.namespace


@pytest.fixture(scope="module")
def operator(cluster, postgres, tmp_path_factory):
    """An operator process that serves all of `cluster`. It stops with the module, to leave other tests alone."""
    with empty_database(postgres) as dsn, cluster.new_namespace() as home:
        running = Operator(tmp_path_factory.mktemp("operator"), home, dsn).start()
        yield running
        running.stop()


@pytest.fixture(scope="session")
def spare_control_plane(tmp_path_factory):
    """A second API server, which `operator` does not serve. A test may restart it."""
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        Kube(plane.kubeconfig).with_crds()
        yield plane


@pytest.fixture
def own_kube(spare_control_plane):
    with Kube(spare_control_plane.kubeconfig).new_namespace() as kube:
        yield kube


@pytest.fixture
def start_operator(own_kube, database, tmp_path_factory):
    """Each call starts a replica that serves `own_kube`'s namespace, with `database` as its ledger."""
    with ExitStack() as stack:

        def start(*arguments, dsn=database, probe="readyz", **settings):
            settings.setdefault("watchNamespaces", [own_kube.namespace])
            replica = Operator(tmp_path_factory.mktemp("operator"), own_kube, dsn, *arguments, **settings)
            stack.callback(replica.kill)
            return replica.start(probe)

        yield start


@pytest.fixture
def service():
    """A mock of an outside HTTP service."""
    with Service() as service:
        yield service
