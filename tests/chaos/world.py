"""The servers of a round: two operators, the API server, the ledger and an application's database."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager, suppress

from tests.chaos import workload
from tests.chaos.proxy import PostgresProxy, Proxy
from tests.support import ROOT
from tests.support.kube import Kube
from tests.support.operator import Operator
from tide_operator.local import ControlPlane, Postgres
from tide_operator.local.process import STOP_SECONDS, LocalError

# Shorter than the defaults, so that more takeovers fit in a round.
_SETTINGS = {"lease": {"duration": "4s", "renew": "1s"}, "grace": "3s", "handlers": ["tests.chaos.inside"]}


class Replica:
    """An operator, with its own way to the ledger. It is started again whenever it is down, as a pod would be."""

    def __init__(self, world, name, link):
        self.name, self.link = name, link
        self.directory = world.directory / name
        self.directory.mkdir()
        self.skew(0)
        self.up = asyncio.Event()
        self._problems = world.problems
        env = {"PYTHONPATH": f"{ROOT}:{ROOT}/operator", "CHAOS_WITHOUT": " ".join(world.without)}
        self.operator = Operator(self.directory, world.proxied_kube, through(link, world.ledger), env=env, **_SETTINGS)
        self._ending = asyncio.Lock()

    def skew(self, seconds):
        (draft := self.directory / "skew.new").write_text(str(seconds))
        draft.replace(self.directory / "skew")

    async def supervise(self):
        while True:
            async with self._ending:
                if not self.operator.process.running:
                    if self.up.is_set():
                        self._problems.append(f"{self.name} ended by itself")
                    self.up.clear()
                    with suppress(LocalError):  # an outgoing connection may have its port for a moment
                        await uninterrupted(self.operator.start, "healthz")
                        self.up.set()
            await asyncio.sleep(0.2)

    async def end(self, gracefully=False):
        async with self._ending:
            self.up.clear()
            began = time.monotonic()
            if gracefully:
                await uninterrupted(self.operator.stop)
            self.operator.kill()
            if time.monotonic() - began >= STOP_SECONDS:
                self._problems.append(f"{self.name} was still running {STOP_SECONDS}s after SIGTERM")

    @contextmanager
    def frozen(self):
        pid = self.operator.process.pid
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


class World:
    def __init__(self, directory, without):
        self.directory, self.without = directory, without
        self.volume = directory / "volume"
        self.ledger = Postgres(directory / "ledger", {"fsync": "on", "max_wal_size": "256MB"})
        self.app = Postgres(directory / "app")
        self.plane = ControlPlane(directory / "kubernetes")
        self.kube = Kube(self.plane.kubeconfig, workload.NAMESPACE)
        self.proxied_kube = Kube(directory / "kubeconfig", workload.NAMESPACE)
        self.problems = []
        self.armed_at = None

    async def start(self, stack, receiver, megabytes):
        """Everything is stopped, and the volume unmounted, when `stack` closes."""
        stack.enter_context(_tmpfs(self.volume, megabytes))
        self._start_ledger(stack)
        stack.enter_context(self.app).sql(workload.SCHEMA)
        stack.enter_context(self.plane)
        start = stack.enter_async_context
        self.app_link = await start(Proxy(lambda: self.app.port))
        self.api_link = await start(Proxy(lambda: self.plane.api_server.running and self.plane.port))
        config = self.plane.kubeconfig.read_text().replace(self.plane.url, f"https://127.0.0.1:{self.api_link.port}")
        self.proxied_kube.kubeconfig.write_text(config)

        self.kube.with_crds()
        for name, data in workload.secrets(through(self.app_link, self.app)).items():
            self.kube.secret(name, **data)
        self.reflexes = workload.reflexes(receiver)
        self.kube.apply(*workload.intakes(), *self.reflexes.values())

        self.replicas = []
        for name in ("operator-a", "operator-b"):
            link = await start(PostgresProxy(lambda: self.ledger.process.running and self.ledger.port))
            self.replicas.append(replica := Replica(self, name, link))
            stack.callback(replica.operator.kill)
            await start(running(replica.supervise()))
        await self.ready()
        self.armed_at = time.time()

    def _start_ledger(self, stack):
        """Tables and indexes go on the volume. The write-ahead log stays on disk, so commits wait for a real fsync."""
        stack.enter_context(self.ledger).stop()
        tables = self.ledger.directory / "data" / "base"
        subprocess.run(["mv", tables, self.volume], check=True)
        tables.symlink_to(self.volume / "base")
        self.ledger.start()

    async def ready(self):
        for kind in ("reflex", "intake"):
            await asyncio.to_thread(self.kube, "wait", "--for=condition=Ready", kind, "--all", "--timeout=180s")

    async def leader(self):
        """The replica that decided last."""
        replica = max(self.replicas, key=lambda replica: replica.link.decided_at)
        await replica.up.wait()
        return replica


def through(proxy, postgres):
    return postgres.dsn.replace(f":{postgres.port}/", f":{proxy.port}/") + "?sslmode=disable"


async def uninterrupted(call, *arguments):
    """In a thread. Ctrl-C waits for it, or a server could start after everything was stopped."""
    work = asyncio.ensure_future(asyncio.to_thread(call, *arguments))
    try:
        return await asyncio.shield(work)
    finally:
        await asyncio.wait([work])


@asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@contextmanager
def _tmpfs(path, megabytes):
    path.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path], check=False).returncode:
        raise LocalError("cannot mount a tmpfs for the ledger: run this as root, on Linux")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
