"""A server process that cannot outlive the process that started it."""

import fcntl
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from tide_operator.errors import Failure

START_SECONDS = 120
STOP_SECONDS = 20

# Leaves a watcher behind, then becomes the server. The watcher reads a pipe that only the owner holds open, so it
# wakes when the owner ends in any way, SIGKILL included.
_TIE_TO_OWNER = """
exec 3<&0
(
  read -r _ <&3
  kill -s CONT $$; kill -s "$0" $$
  tries=100
  while [ $((tries -= 1)) -gt 0 ] && kill -0 $$; do sleep 0.1; done
  kill -s KILL 0
) 2>/dev/null &
exec "$@" </dev/null 3<&-
"""


class LocalError(Failure):
    """A local program could not be found or started."""


class Process:
    """One server, with `<name>.log` and `<name>.lock` in its working directory."""

    def __init__(self, name: str, directory: Path, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        self.name = name
        self.directory = directory
        self.log = directory / f"{name}.log"
        self._stop_signal = stop_signal
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        if self._child is None:
            raise LocalError(f"{self.name} is not running")
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(
        self, command: Sequence[str | Path], ready: Callable[[], bool], env: Mapping[str, str] | None = None
    ) -> None:
        self.kill()
        # The server inherits the lock, so it is held until the last process of an earlier run is gone.
        with (self.directory / f"{self.name}.lock").open("w") as lock:
            if not wait_until(lambda: try_lock(lock), STOP_SECONDS):
                raise LocalError(f"another {self.name} is using {self.directory}: stop it, or use another directory")
            with self.log.open("ab") as log:
                self._child = subprocess.Popen(
                    ["/bin/sh", "-c", _TIE_TO_OWNER, self._stop_signal.name.removeprefix("SIG"), *command],
                    cwd=self.directory,
                    env=env,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,  # Ctrl-C goes to the owner alone, which stops its servers in order
                )
        try:
            if not (wait_until(lambda: not self.running or ready(), START_SECONDS) and self.running):
                raise self.failure("did not start")
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._child is not None:
            self._child.send_signal(signal.SIGCONT)
            self._child.send_signal(self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End it at once, as a crash would."""
        child, self._child = self._child, None
        if child is not None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.communicate()

    def failure(self, what: str) -> LocalError:
        last_lines = self.log.read_text(errors="replace").splitlines()[-15:]
        return LocalError("\n".join([f"{self.name} {what}. The end of {self.log}:", *last_lines]))


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def free_port(wanted: int = 0) -> int:
    """A loopback port that nothing listens on: `wanted` if it is free, or else any."""
    try:
        listener = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


def write_private(path: Path, text: str) -> None:
    path.touch(0o600)
    path.write_text(text)


def kept_secret(path: Path) -> str:
    """A random secret, made once."""
    if not path.exists() or not path.read_text():
        write_private(path, secrets.token_hex(16))
    return path.read_text()


def last_port(path: Path) -> int:
    """The port of the last start, or 0. Starting on it again lets clients find the server."""
    return int(path.read_text() or 0) if path.exists() else 0
