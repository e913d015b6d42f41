"""OpenTelemetry spans for facts, runs and attempts. This module needs the `otel` extra.

A span's id is a hash of its ledger row's id, and its trace's is a hash of the chain's first fact. So a chain is one
trace across replicas, delays and restarts, with nothing passed along and nothing more stored.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import blake2b

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    StatusCode,
    TraceFlags,
    get_current_span,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tide_core import TideError, effect
from tide_core.model.ledger import Run, StoredFact, Task
from tide_core.model.reports import Event
from tide_operator.outbound.cache import Brief


def _hash(text: str, size: int) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=size).digest())


def _context(root: str, row: str) -> SpanContext:
    return SpanContext(_hash(root, 16), _hash(row, 8), is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED))


class _ChosenIds(IdGenerator):
    """Hands the SDK the ids of the span that is being made."""

    next: SpanContext

    def generate_trace_id(self) -> int:
        return self.next.trace_id

    def generate_span_id(self) -> int:
        return self.next.span_id


class Traces:
    """Exports by OTLP over HTTP, as the standard `OTEL_*` variables say."""

    def __init__(self) -> None:
        self._ids = _ChosenIds()
        resource = Resource.create({SERVICE_NAME: "tide"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("tide")

    def close(self) -> None:
        self._provider.shutdown()

    def parents(
        self, find_run: Callable[[str], Awaitable[Run | None]]
    ) -> Callable[[effect.Context], Awaitable[str | None]]:
        """What gives an attempt its `traceparent`. A run's tasks share one look at the ledger."""
        runs = Brief(find_run, seconds=60)

        async def traceparent(ctx: effect.Context) -> str | None:
            try:
                run = await runs(ctx.run_id)
            except TideError:  # a trace is not worth a failed attempt
                run = None
            if run is None:
                return None
            own = _context(_root(run), f"task:{ctx.task_id}")
            return f"00-{own.trace_id:032x}-{own.span_id:016x}-{self._sampled(own, 'effect'):02x}"

        return traceparent

    def _sampled(self, span: SpanContext, name: str) -> bool:
        """Every span asks as if it were the root, so that all of a trace get the same answer."""
        return self._provider.sampler.should_sample(Context(), span.trace_id, name).decision is not Decision.DROP

    def hear(self, event: Event) -> None:
        if event.kind == "fact.ingested" and event.fact:
            self._fact(event.fact)
        elif event.kind in ("run.settled", "run.skipped") and event.run:
            self._run(event.run)
        elif event.kind in ("task.done", "task.retrying", "task.failed") and event.run and event.task:
            self._attempt(event.run, event.task, event.kind.removeprefix("task."))

    def _fact(self, fact: StoredFact) -> None:
        links = []
        if fact.cause and not fact.root:  # a scheduled run has no fact, so its own trace ends where this one begins
            links.append(Link(_context(fact.cause.partition(":")[2].partition(".")[0], fact.cause)))
        if "traceparent" in fact.body:
            sender = get_current_span(TraceContextTextMapPropagator().extract(fact.headers or {})).get_span_context()
            links += [Link(sender)] * sender.is_valid
        about = {"k8s.namespace.name": fact.identity or "", "tide.fact.id": fact.id}
        own, parent = _context(fact.root or fact.id, f"fact:{fact.id}"), fact.cause if fact.root else None
        self._span(f"{fact.kind} {fact.topic}", own, parent, None, about, links=links)

    def _run(self, run: Run) -> None:
        about = {**_about(run), "tide.run.cause": run.cause, "tide.run.result": run.result}
        own, failed = _context(_root(run), f"run:{run.id}"), bool(run.failed or run.reason == "error")
        self._span(f"run {run.reflex_id}", own, run.cause if run.fact_id else None, run.created_at, about, failed)

    def _attempt(self, run: Run, task: Task, outcome: str) -> None:
        about = {**_about(run), "tide.task.id": task.id, "tide.attempt": task.attempt, "tide.outcome": outcome}
        # Only the attempt that succeeds emits facts, and they name the task as their cause.
        own = _context(_root(run), f"task:{task.id}" if outcome == "done" else f"task:{task.id}:{task.attempt}")
        self._span(f"effect {run.reflex_id}", own, f"run:{run.id}", task.started_at, about, outcome != "done")

    def _span(
        self,
        name: str,
        own: SpanContext,
        parent: str | None,
        began: datetime | None,
        attributes: Mapping[str, str | int],
        failed: bool = False,
        links: Sequence[Link] = (),
    ) -> None:
        if not self._sampled(own, name):
            return
        context = Context()
        if parent:
            above = SpanContext(own.trace_id, _hash(parent, 8), is_remote=True, trace_flags=own.trace_flags)
            context = set_span_in_context(NonRecordingSpan(above), context)
        self._ids.next = own
        start = int((began or datetime.now(UTC)).timestamp() * 1e9)
        span = self._tracer.start_span(name, context, attributes=attributes, links=links, start_time=start)
        if failed:
            span.set_status(StatusCode.ERROR)
        span.end()


def _root(run: Run) -> str:
    return run.root or run.fact_id or run.id


def _about(run: Run) -> dict[str, str | int]:
    return {"k8s.namespace.name": run.identity or "", "tide.reflex": run.reflex_id, "tide.run.id": run.id}
