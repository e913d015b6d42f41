"""The operator's log: one JSON object a line, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter

from tide_core.model.reports import Event

log = logging.getLogger("tide_operator.runs")


def configure(level: str, format: str) -> None:
    handler = logging.StreamHandler()
    if format == "json":
        renamed = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp="time")
        )
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    # The libraries' own debug lines can hold objects and requests, so the level applies to Tide alone.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("tide", "tide_core", "tide_operator"):
        logging.getLogger(package).setLevel(level.upper())
    # These log each retry of an outage, which the operator tells of once.
    for library in ("kopf", "asyncpg.pool"):
        logging.getLogger(library).setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
    logging.captureWarnings(True)


def log_event(event: Event) -> None:
    """A line for each run that ends and each fact that is parked. Errors can quote payloads, and stay in the ledger."""
    if (event.kind == "run.settled" or event.kind == "run.skipped") and (run := event.run):
        level = logging.WARNING if run.failed or run.reason == "error" else logging.DEBUG
        if log.isEnabledFor(level):
            namespace, _, name = run.reflex_id.partition("/")
            about = {"namespace": namespace, "reflex": name, "run": run.id, "cause": run.cause, "result": run.result}
            counts = {"reason": run.reason, "total": run.total, "done": run.done, "failed": run.failed}
            log.log(level, "%s: run %s", run.reflex_id, run.result, extra={"event": event.kind, **about, **counts})
    elif event.kind == "fact.parked" and (fact := event.fact):
        about = {"event": event.kind, "namespace": fact.identity or "", "fact": fact.id}
        log.warning("fact %s is parked, since its chain is too long; see `tide facts`", fact.id, extra=about)
