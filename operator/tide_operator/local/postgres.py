"""A Postgres server on loopback, with its data in one directory."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from tide_operator.local.process import LocalError, Process, free_port, kept_secret, last_port
from tide_operator.local.programs import directory_of, postgres_package

_NOBODY = 65534


class Postgres:
    """Fully durable, unless `settings` says otherwise. A restart keeps the data, the password and the port."""

    def __init__(self, directory: Path, settings: Mapping[str, str] | None = None) -> None:
        self.directory = directory.absolute()
        self.settings = dict(settings or {})
        self.process = Process("postgres", self.directory, signal.SIGINT)  # SIGTERM would wait for every client
        self.port = 0
        self._data = self.directory / "data"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def dsn(self) -> str:
        """The superuser's connection string."""
        return self.dsn_of("postgres")

    def dsn_of(self, database: str) -> str:
        return f"postgresql://postgres:{kept_secret(self.directory / 'password')}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        self.directory.mkdir(0o700, parents=True, exist_ok=True)
        if not self._data.exists():
            self._initialise()
        self.port = free_port(last_port(self.directory / "port"))
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **self.settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [*_not_as_root(), str(self._programs() / "postgres"), "-D", str(self._data), *options]
        self.process.start(command, self._ready)
        (self.directory / "port").write_text(str(self.port))

    def stop(self) -> None:
        self.process.stop()

    def kill(self) -> None:
        """Crash it. The next start recovers from the write-ahead log."""
        self.process.kill()

    def sql(self, statement: str, database: str = "postgres") -> str:
        """Run a statement as the superuser, and return its rows as text."""
        command = [str(self._programs() / "psql"), "-XqAt", "-U", "postgres", "-h", "127.0.0.1", "-p", str(self.port)]
        password = kept_secret(self.directory / "password")
        return _run("psql", [*command, "-d", database, "-c", statement], PGPASSWORD=password).strip()

    def _programs(self) -> Path:
        if not self._data.exists():
            return directory_of(postgres_package())
        return directory_of(postgres_package((self._data / "PG_VERSION").read_text().strip()))

    def _initialise(self) -> None:
        # Made under another name, so that an interrupted first start leaves no half-made data directory.
        draft, password = self.directory / "data.new", self.directory / "password"
        shutil.rmtree(draft, ignore_errors=True)
        kept_secret(password)
        options = ["--username=postgres", f"--pwfile={password}", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C"]
        if self.settings.get("fsync") == "off":
            options.append("--no-sync")
        _run("initdb", [*_not_as_root(), self._programs() / "initdb", *options, draft])
        draft.rename(self._data)

    def _ready(self) -> bool:
        try:
            lines = (self._data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return lines[:1] == [str(self.process.pid)] and lines[-1].strip() == "ready"


def _not_as_root() -> list[str]:
    """Postgres refuses to run as root. As `nobody`, it keeps the one right that it needs to reach root's folders."""
    if os.geteuid() != 0:
        return []
    if not (setpriv := shutil.which("setpriv")):
        raise LocalError("Postgres cannot run as root without setpriv: install util-linux, or run as another user")
    ids = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    return [setpriv, *ids, "--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]


def _run(name: str, command: list[str | Path], **env: str) -> str:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    result = subprocess.run(command, env=inherited | env, cwd="/", capture_output=True, text=True, check=False)
    if result.returncode:
        raise LocalError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout
