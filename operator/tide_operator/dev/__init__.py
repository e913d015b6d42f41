"""All of Tide on one machine: the servers as children, and the operator in this process."""

import asyncio
import signal
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import uvloop
from pydantic import SecretStr

from tide_operator.controller.main import run
from tide_operator.dev.applier import Applier
from tide_operator.dev.screen import Screen
from tide_operator.dev.servers import LEASE, Servers, start_servers
from tide_operator.effects.handler import find_handlers
from tide_operator.errors import Failure
from tide_operator.kube import Kube
from tide_operator.local import free_port
from tide_operator.outbound.rules import LOOPBACK, EgressRules
from tide_operator.settings import DatabaseSettings, LeaseSettings, Settings
from tide_operator.tasks import exit_within, first_of

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Options:
    paths: tuple[Path, ...]
    directory: Path
    port: int
    seconds: float | None
    context: str | None
    handlers: tuple[str, ...]


def develop(options: Options) -> None:
    screen = Screen(has_nodes=options.context is not None)
    applier = Applier(options.paths, screen)
    find_handlers(list(options.handlers))  # a wrong name should not have to wait for the servers
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        port = free_port(options.port)
        if options.port not in (0, port):
            raise Failure(f"port {options.port} is not free: stop what is using it, or choose another with --port")
        screen.say(f"Starting, with the state in {options.directory}")
        servers = start_servers(stack, options.directory, options.context)
        settings = Settings(
            database=DatabaseSettings(url=SecretStr(servers.ledger)),
            installation="tide-dev",
            lease=LeaseSettings(name=LEASE),
            handlers=options.handlers,
            egress=EgressRules(allow=LOOPBACK),
            address="127.0.0.1",
            intake_port=port,
            metrics_port=free_port(),
        )
        screen.welcome(servers, settings)
        uvloop.run(_serve(settings, servers, applier, screen, options.seconds))


async def _serve(settings: Settings, servers: Servers, applier: Applier, screen: Screen, seconds: float | None) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def interrupted() -> None:
        stop.set()
        loop.remove_signal_handler(signal.SIGINT)  # a second Ctrl-C does not wait for running attempts

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, interrupted)
    # Before the operator starts, so that what was edited in the meantime never runs in its old form.
    await asyncio.to_thread(applier.apply_changes, servers.kubectl)
    if seconds is not None:
        loop.call_later(seconds, stop.set)

    async with await Kube.connect(servers.kubeconfig) as kube:
        operator = asyncio.create_task(run(settings, kube, stop, on_event=screen.hear), name="operator")
        operator.add_done_callback(lambda _: stop.set())
        try:
            while not stop.is_set():
                servers.check()
                await asyncio.to_thread(applier.apply_changes, servers.kubectl)
                await screen.follow_statuses(kube, servers.kubectl)
                await first_of(stop, timeout=_POLL_SECONDS)
        finally:
            stop.set()
            await operator
    screen.table(servers.kubectl)
    screen.say("Stopped. The state is kept for the next start.")
    exit_within(10)  # the servers end with this process, if they have not been stopped by then
