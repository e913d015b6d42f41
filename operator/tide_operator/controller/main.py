"""One replica of the operator, put together."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from tide_core.model.reports import Event
from tide_operator.controller.admission import Reviewer
from tide_operator.controller.certificate import Certificate
from tide_operator.controller.election import Election
from tide_operator.controller.leading import Candidate
from tide_operator.controller.ledger import Ledger
from tide_operator.controller.loading import parse
from tide_operator.controller.serving import probes, serving
from tide_operator.effects.handler import HandlerError, find_handlers
from tide_operator.errors import Failure, Misuse
from tide_operator.intakes.service import Intakes
from tide_operator.kube import Kube
from tide_operator.outbound import Outbound
from tide_operator.resources.base import REFLEX
from tide_operator.settings import Settings
from tide_operator.tasks import background
from tide_operator.telemetry.logs import log_event
from tide_operator.telemetry.metrics import Metrics
from tide_operator.watching import Watched
from tide_operator.wiring import wire

if TYPE_CHECKING:
    from tide_operator.telemetry.traces import Traces

Listener = Callable[[Event], None]


async def run(settings: Settings, kube: Kube, stop: asyncio.Event, on_event: Listener | None = None) -> None:
    """Run until `stop` is set and the work is drained. It waits out an API server or a Postgres that is away."""
    if settings.database.url is None:
        raise Misuse("there is no database for the ledger; set TIDE_DATABASE_URL to a Postgres connection string")
    dsn, namespace = settings.database.url.get_secret_value(), settings.namespace or kube.namespace
    period = settings.resync.total_seconds()
    metrics = Metrics()
    metrics.paused.set(settings.paused)

    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        traces = _tracing(stack)
        listeners = [metrics.hear, log_event, *filter(None, [traces.hear if traces else None, on_event])]

        def hear(event: Event) -> None:
            for listener in listeners:
                listener(event)

        outbound = await start(Outbound(kube, rules=settings.egress, ledger_dsn=dsn))
        try:
            effects, select = wire(outbound, find_handlers(settings.handlers), settings.handler_namespaces)
        except HandlerError as error:
            raise Failure(str(error)) from error

        ledger = Ledger(hear)
        if traces:
            outbound.traceparent = traces.parents(ledger.find_run)
        installation = settings.installation or f"{namespace}/{settings.lease.name}"
        keeping = ledger.run(dsn, settings.database, installation, metrics, settings.lease.renew.total_seconds())
        await start(background(keeping, "keep the ledger open"))
        reflexes = await start(Watched(kube, REFLEX, settings.watch_namespaces, parse, period))
        intakes = await start(Intakes(settings, outbound, ledger))
        # Ready once, ready for good: during an outage, a 503 tells a sender more than a refused connection.
        needs = {"the ledger": ledger.opened, "the Reflexes": reflexes.listed, "the Intakes": intakes.listed}

        if settings.webhook:
            certificate = Certificate(kube, namespace, settings.webhook)
            await start(background(certificate.run(period), "keep the webhook's certificate"))
            application = Reviewer(reflexes, effects).application()
            await start(
                serving("the webhook", application, settings.address, settings.webhook.port, certificate.context)
            )

        def waiting_for() -> list[str]:
            missing = [f"waiting for {need}" for need, met in needs.items() if not met.is_set()]
            return ["shutting down"] if stop.is_set() else missing

        await start(
            serving("metrics and probes", probes(metrics, waiting_for), settings.address, settings.metrics_port)
        )
        election = Election(kube, namespace, settings.lease, able=lambda: ledger.reachable)
        await Candidate(
            settings, kube, election, ledger, reflexes, intakes, outbound, effects, select, metrics, hear
        ).run(stop)


def _tracing(stack: AsyncExitStack) -> "Traces | None":
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    try:
        from tide_operator.telemetry.traces import Traces
    except ImportError as error:
        raise Failure("an OTLP endpoint is set, but traces need the extra: install tide-operator[otel]") from error
    traces = Traces()
    stack.push_async_callback(asyncio.to_thread, traces.close)
    return traces
