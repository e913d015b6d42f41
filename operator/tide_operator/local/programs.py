"""Finds a program on PATH, or installs it from conda-forge into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tide_operator.local.process import LocalError


@dataclass(frozen=True)
class Package:
    """A conda-forge package, and how to tell whether a copy on PATH will do instead."""

    spec: str
    programs: tuple[str, ...]
    version_args: tuple[str, ...]
    accepts: str  # a pattern for what the first program prints of its version


_KUBERNETES = r"v1\.(3\d|[4-9]\d)\.\d+\b"


def postgres_package(major: str | None = None) -> Package:
    """Any supported Postgres, or the one major version that can open an existing data directory."""
    accepts = rf"PostgreSQL\) ({major or '1[4-9]|[2-9][0-9]'})\b"
    return Package(f"postgresql {major or 18}.*", ("postgres", "initdb", "psql"), ("--version",), accepts)


PACKAGES = (
    postgres_package(),
    Package("etcd 3.*", ("etcd",), ("--version",), r"Version: 3\.([4-9]|\d\d)\."),
    Package(
        "kubernetes-server 1.34.*",
        ("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
        ("--version",),
        _KUBERNETES,
    ),
    Package("kubernetes-node 1.34.*", ("kubelet", "kube-proxy"), ("--version",), _KUBERNETES),
    # Google's "dispatcher" is a wrapper that asks the server which kubectl to run, before every command.
    Package("kubernetes-client 1.34.*", ("kubectl",), ("version", "--client"), _KUBERNETES + "(?!-dispatcher)"),
    Package("kubernetes-helm 4.*", ("helm",), ("version", "--short"), r"^v4\."),
    Package("kubernetes-kind 0.*", ("kind",), ("version",), r"^kind v"),
    Package("prometheus 2.*", ("prometheus",), ("--version",), r"^prometheus"),
    Package("shellcheck 0.*", ("shellcheck",), ("--version",), r"version: "),
    Package("actionlint 1.*", ("actionlint",), ("--version",), r"^v?1\."),
)


def program(name: str) -> Path:
    """The path of a program that `PACKAGES` names."""
    return directory_of(next(package for package in PACKAGES if name in package.programs)) / name


@cache
def directory_of(package: Package) -> Path:
    return on_path(package) or _installed(package)


def on_path(package: Package) -> Path | None:
    """A directory with all of the package's programs, in a version that works."""
    for entry in os.get_exec_path():
        if not (found := shutil.which(package.programs[0], path=entry)):
            continue
        # Distributions link only some of a package's programs into PATH: the rest are beside the link's target.
        for directory in (Path(found).resolve().parent, Path(found).absolute().parent):
            if all(os.access(directory / name, os.X_OK) for name in package.programs) and _works(package, directory):
                return directory
    return None


def _works(package: Package, directory: Path) -> bool:
    command = [str(directory / package.programs[0]), *package.version_args]
    try:
        # With no kubeconfig, a wrapper has no cluster to call.
        env = {**os.environ, "KUBECONFIG": os.devnull}
        version = subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL, text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return False
    return re.search(package.accepts, version) is not None


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "tide"


def _installed(package: Package) -> Path:
    prefix = cache_directory() / package.spec.removesuffix(".*").replace(" ", "-")
    complete = prefix / "installed"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _install(package, prefix)
                complete.touch()
    return prefix / "bin"


def _install(package: Package, prefix: Path) -> None:
    print(f"Fetching {package.spec} from conda-forge into {prefix}", file=sys.stderr)
    # In a process of its own: the installer needs an event loop, and Ctrl-C must end it.
    command = [sys.executable, "-m", "tide_operator.local.conda", str(prefix), package.spec]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise LocalError(
            f"could not fetch {package.spec} from conda-forge: {result.stderr.strip()}\n"
            f"Check the network, or put {', '.join(package.programs)} on PATH."
        )
