"""A Reflex's status, as a plain function of what the load found and what the ledger holds."""

from datetime import datetime

from tide_core.graph import spell
from tide_core.model.base import format_duration
from tide_core.model.ledger import Run
from tide_core.model.reflex import Reflex
from tide_core.model.reports import Standing
from tide_core.schedule import describe
from tide_operator.controller.loading import Findings, Parsed
from tide_operator.resources.base import Json, brief, condition, timestamp
from tide_operator.watching import Entry

BLIND = "spec.effect: declares neither `writes` nor `emits`, so no loop through it can be seen; list them, or write []"

_PAUSED = "the operator is paused: it takes in facts and starts nothing"
_PLAIN_NOTES = ("overlap", "catch_up", "late", "skip_date", "skip_before", "edited")  # made of ids and instants
_MOST = 10  # cycles or warnings in one status
_COLUMN_WIDTH = 60
_REASONS = {
    "invalid_reflex": "InvalidSpec",
    "unknown_effect": "UnknownEffect",
    "unknown_reflex": "UnknownReflex",
    "unguarded_cycle": "UnguardedCycle",
}


def status_of(
    entry: Entry[Parsed],
    findings: Findings,
    running: Reflex | None,
    standing: Standing | None,
    *,
    paused: bool,
    now: datetime,
) -> Json:
    previous = entry.status
    recent = [summary_of(run) for run in standing.recent_runs] if standing else []
    stale = bool(standing and standing.stale)
    warnings = [_PAUSED] * paused + findings.warnings
    pressing = [
        *([findings.refusal.message] if findings.refusal else []),
        *["stale"] * stale,
        *(f"cycle: {spell(cycle)}" for cycle in findings.cycles),
        *warnings,
    ]
    status = {
        "observedGeneration": entry.generation,
        "version": standing and standing.version,
        "trigger": running and _in_words(running),
        "suspended": not entry.value.enabled,
        # The last run of a rare job is still worth showing once it has been swept.
        "lastRun": recent[0] if recent else previous.get("lastRun"),
        "lastSuccessTime": _time(standing.succeeded_at) if standing else None,
        "nextRunTime": _time(standing.next_run_at) if standing else None,
        "recentRuns": recent or None,
        "cycles": findings.cycles[:_MOST] or None,
        "warnings": [brief(warning) for warning in (warnings + [BLIND] * findings.blind)[:_MOST]] or None,
        "attention": brief(pressing[0], _COLUMN_WIDTH) if pressing else None,
        "conditions": [
            condition(*aspect, generation=entry.generation, now=now, previous=previous.get("conditions", ()))
            for aspect in (*_readiness(findings, standing), _liveness(running, standing))
        ],
    }
    return _without_nulls(status)


def summary_of(run: Run) -> Json:
    summary = {
        "id": run.id,
        "cause": run.cause,
        "result": run.result,
        "startTime": timestamp(run.created_at),
        "completionTime": _time(run.settled_at),
        "total": run.total,
        "done": run.done,
        "failed": run.failed,
        "message": message_of(run),
    }
    return _without_nulls(summary)


def message_of(run: Run) -> str | None:
    """Words of our own wherever the ledger's could quote a payload."""
    namespace, _, name = run.reflex_id.partition("/")
    if run.failed:
        return f"{run.failed} of {run.total} tasks failed; see `tide tasks {run.id} -n {namespace}`"
    if run.reason == "error":
        return f"its condition, selection or unit keys are at fault; see `tide runs {name} -n {namespace}`"
    if run.state == "pending" and run.deferrals:
        return f"its selection failed, and will be tried again; see `tide runs {name} -n {namespace}`"
    if run.result == "Cancelled":
        return f"cancelled with {run.done} of {run.total} tasks done"
    if run.reason == "disabled":
        return "the Reflex was suspended"
    return brief(run.note) if run.reason in _PLAIN_NOTES and run.note else None


Aspect = tuple[str, bool | None, str, str]


def _readiness(findings: Findings, standing: Standing | None) -> list[Aspect]:
    if findings.refusal is None:
        return [("Ready", True, "Loaded", "this generation is loaded"), ("Stalled", False, "Loaded", "")]
    reason = _REASONS.get(findings.refusal.code, "InvalidSpec")
    message = findings.refusal.message
    if standing:
        message = f"{brief(message, 1900)} (version {standing.version} stays loaded)"
    return [("Ready", False, reason, message), ("Stalled", True, reason, message)]


def _liveness(running: Reflex | None, standing: Standing | None) -> Aspect:
    if running and standing and standing.stale:
        limit = format_duration(running.policy.stale_after) if running.policy.stale_after else "too long"
        return "Live", False, "Stale", f"its trigger has opened no run for {limit}"
    if standing and standing.fired_at:
        return "Live", True, "Fired", "its trigger has opened a run"
    return "Live", None, "NeverFired", "its trigger has not opened a run yet"


def _in_words(reflex: Reflex) -> str:
    words = describe(reflex.trigger)
    if reflex.trigger.fact and (watched := reflex.trigger.fact.run):
        words = words.replace(watched, watched.partition("/")[2])
    return brief(words, 200)


def _time(instant: datetime | None) -> str | None:
    return timestamp(instant) if instant else None


def _without_nulls(document: Json) -> Json:
    return {key: value for key, value in document.items() if value is not None}
