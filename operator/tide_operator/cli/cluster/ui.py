"""`tide ui`."""

import asyncio
import signal
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter, validators

from tide_operator.cli.cluster.options import CLUSTER, Everywhere, RequestTimeout, Where, connect


@Parameter(name="*", group=CLUSTER)
@dataclass(frozen=True, kw_only=True)
class Impatient(Where):
    """The page tells of a silent operator soon, and goes on asking."""

    request_timeout: RequestTimeout = "8s"


_DEFAULT = Impatient()


async def ui(
    *,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65535))] = None,
    everywhere: Everywhere = False,
    where: Impatient = _DEFAULT,
) -> None:
    """Serve a read-only page on loopback: what failed, the graph, and a timeline of past and coming runs.

    Parameters
    ----------
    port
        The port. The default is 7433, or any free one if that is taken.
    """
    from tide_operator.ui import Source, serving

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with connect(where) as (client, namespace):
        source = Source(client, None if everywhere else namespace, where.context, where.kubeconfig)
        await source.reflexes()  # so that a wrong cluster or a missing right is told here
        async with serving(source, port) as url:
            print(f"Serving {'all namespaces' if everywhere else f'namespace {namespace}'} at {url}", flush=True)
            await stop.wait()
