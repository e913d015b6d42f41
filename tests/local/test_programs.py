import pytest

from tide_operator.local import LocalError, programs
from tide_operator.local.programs import PACKAGES, Package, on_path, postgres_package

KUBECTL = next(package for package in PACKAGES if "kubectl" in package.programs)


def install(directory, version, *names):
    directory.mkdir()
    for name in names:
        (directory / name).write_text(f"#!/bin/sh\necho '{version}'\n")
        (directory / name).chmod(0o755)
    return directory


def test_the_rest_of_postgres_is_found_beside_the_target_of_a_link(tmp_path, monkeypatch):
    real = install(tmp_path / "lib", "postgres (PostgreSQL) 15.2", "postgres", "initdb", "psql")
    (install(tmp_path / "bin", "") / "postgres").symlink_to(real / "postgres")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert on_path(postgres_package()) == real
    assert on_path(postgres_package("15")) == real
    assert on_path(postgres_package("16")) is None


@pytest.mark.parametrize(
    ("version", "names"),
    [
        ("postgres (PostgreSQL) 18.1", ["postgres", "psql"]),
        ("postgres (PostgreSQL) 13.9", ["postgres", "initdb", "psql"]),
    ],
)
def test_a_partial_or_old_postgres_is_passed_over(tmp_path, monkeypatch, version, names):
    unfit = install(tmp_path / "unfit", version, *names)
    fit = install(tmp_path / "fit", "postgres (PostgreSQL) 14.1", "postgres", "initdb", "psql")
    monkeypatch.setenv("PATH", f"{unfit}:{fit}")
    assert on_path(postgres_package()) == fit


@pytest.mark.parametrize(
    ("version", "usable"),
    [
        ("v1.34.3", True),
        ("v1.33.0-eks-1", True),
        ("v1.32.4-dispatcher", False),
        ("v1.32.14-dispatcher", False),
        ("v1.21.0", False),
    ],
)
def test_kubectl_must_be_recent_and_no_wrapper(tmp_path, monkeypatch, version, usable):
    directory = install(tmp_path / "bin", f"Client Version: {version}", "kubectl")
    monkeypatch.setenv("PATH", str(directory))
    assert on_path(KUBECTL) == (directory if usable else None)


def test_a_failed_fetch_says_what_to_do_and_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(LocalError, match=r"(?s)could not fetch.*put no-such-program on PATH"):
        programs.directory_of(Package("etcd >>1", ("no-such-program",), (), ""))
    assert not list(tmp_path.rglob("installed"))
