"""Prometheus metrics.

The series by Reflex are plain dicts that are printed here. The client library takes a lock for each increment,
which the engine's hot path would feel, and most of a second to print those of 10,000 Reflexes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest

from tide_core.model.reports import Event, Standing

_COUNTERS = {
    "tide_runs_total": ("result", "Runs that ended."),
    "tide_skips_total": ("reason", "Runs that were skipped."),
    "tide_attempts_total": ("outcome", "Attempts that ended."),
}
_GAUGES = {
    "tide_reflex_ready": "1 if the Reflex's present generation is loaded.",
    "tide_reflex_stale": "1 if its trigger has opened no run within staleAfter.",
    "tide_open_runs": "Runs that have not ended.",
    "tide_open_tasks": "Tasks that have not ended.",
    "tide_last_success_timestamp_seconds": "When a run last succeeded.",
    "tide_next_run_timestamp_seconds": "When the schedule next opens a run.",
    "tide_schedule_lag_seconds": "How long after its instant the latest scheduled run was opened.",
}
_ATTEMPTS = {f"task.{outcome}": outcome for outcome in ("done", "retrying", "failed", "reclaimed")}


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leader = Gauge("tide_leader", "1 on the replica that leads.", registry=registry)
        self.paused = Gauge("tide_paused", "1 if the operator is paused.", registry=registry)
        self.reflexes = Gauge("tide_reflexes", "Reflexes that this replica's engine has loaded.", registry=registry)
        self.ledger_up = Gauge("tide_ledger_up", "1 if the ledger answered when last asked.", registry=registry)
        self.ledger_size = Gauge("tide_ledger_size_bytes", "The ledger's size on disk.", registry=registry)
        self._runs, self._skips, self._attempts = self._counters = [
            defaultdict[str, Counter[str]](Counter) for _ in _COUNTERS
        ]
        self._gauges: dict[str, dict[str, float]] = {name: {} for name in _GAUGES}
        self._facts: Counter[tuple[str | None, str]] = Counter()

    def hear(self, event: Event) -> None:
        kind, run = event.kind, event.run
        if run is None:
            if event.fact is not None:
                self._facts[event.fact.identity, kind] += 1
        elif kind in _ATTEMPTS:
            self._attempts[run.reflex_id][_ATTEMPTS[kind]] += 1
        elif kind == "run.settled" or kind == "run.skipped":
            self._runs[run.reflex_id][run.result] += 1
            if run.reason and kind == "run.skipped":
                self._skips[run.reflex_id][run.reason] += 1
        elif kind == "run.created" and run.scheduled_at:
            lag = run.created_at - run.scheduled_at
            self._gauges["tide_schedule_lag_seconds"][run.reflex_id] = lag.total_seconds()

    def observe(self, id: str, *, ready: bool, standing: Standing | None) -> None:
        values: dict[str, float | None] = {"tide_reflex_ready": int(ready)}
        if standing:
            values |= {
                "tide_reflex_stale": int(standing.stale),
                "tide_open_runs": standing.open_runs,
                "tide_open_tasks": standing.open_tasks,
                "tide_last_success_timestamp_seconds": _seconds(standing.succeeded_at),
                "tide_next_run_timestamp_seconds": _seconds(standing.next_run_at),
            }
            # `increase()` misses a series that begins at 1, and with it a rare job's first failure.
            self._runs[id].setdefault("Failed", 0)
            self._skips[id].setdefault("error", 0)
        for name, value in values.items():
            if value is None:
                self._gauges[name].pop(id, None)
            else:
                self._gauges[name][id] = value

    def forget(self, id: str) -> None:
        for counters in self._counters:
            counters.pop(id, None)
        for series in self._gauges.values():
            series.pop(id, None)

    def step_down(self) -> None:
        """The gauges by Reflex are the next leader's to tell."""
        self.leader.set(0)
        self.reflexes.set(0)
        for series in self._gauges.values():
            series.clear()

    def render(self) -> bytes:
        return generate_latest(self._registry) + "".join(self._lines()).encode()

    def _lines(self) -> Iterator[str]:
        for (name, (label, help)), counters in zip(_COUNTERS.items(), self._counters, strict=True):
            yield _head(name, "counter", help)
            for id, counts in counters.items():
                for value, count in counts.items():
                    yield f'{name}{{{_labels(id)},{label}="{value}"}} {count}\n'
        for name, series in self._gauges.items():
            yield _head(name, "gauge", _GAUGES[name])
            for id, number in series.items():
                yield f"{name}{{{_labels(id)}}} {number}\n"
        yield _head("tide_facts_total", "counter", "Facts, by what became of them.")
        for (namespace, kind), count in self._facts.items():
            yield f'tide_facts_total{{namespace="{namespace or ""}",outcome="{kind.removeprefix("fact.")}"}} {count}\n'


def _seconds(instant: datetime | None) -> float | None:
    return instant.timestamp() if instant else None


def _head(name: str, type: str, help: str) -> str:
    return f"# HELP {name} {help}\n# TYPE {name} {type}\n"


def _labels(id: str) -> str:
    namespace, _, name = id.partition("/")
    return f'namespace="{namespace}",reflex="{name}"'  # Kubernetes names hold nothing that needs escaping
