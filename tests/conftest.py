import uuid

import pytest

from tests.support import ROOT
from tests.support.kube import Kube
from tide_operator.local import ControlPlane, Postgres


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One server for the whole session. A test that stops Postgres starts its own."""
    with Postgres(tmp_path_factory.mktemp("postgres"), {"fsync": "off", "max_connections": "300"}) as server:
        yield server


@pytest.fixture
def new_database(postgres):
    """Each call makes an empty database and returns its DSN."""
    names = []

    def create():
        names.append(f"test_{uuid.uuid4().hex}")
        postgres.sql(f"create database {names[-1]}")
        return postgres.dsn_of(names[-1])

    yield create
    for name in names:
        postgres.sql(f"drop database {name} with (force)")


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
    kube = Kube(control_plane.kubeconfig)
    kube.apply(ROOT / "crds")
    kube("wait", "--for=condition=Established", "crd", "--all")
    return kube


@pytest.fixture
def kube(cluster):
    """The cluster, in a namespace of this test's own."""
    kube = cluster.new_namespace()
    yield kube
    kube("delete", "namespace", kube.namespace, "--wait=false", "--ignore-not-found")


@pytest.fixture
def namespace(kube):
    return kube.namespace
