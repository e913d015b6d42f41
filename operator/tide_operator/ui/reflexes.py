"""What a Reflex object says of itself."""

from datetime import datetime

from pydantic import ValidationError

from tide_core.model.base import format_instant
from tide_core.model.trigger import Trigger
from tide_core.schedule import is_skip_date, occurrences_between
from tide_operator.resources.base import Json


class Summary:
    def __init__(self, body: Json) -> None:
        self.namespace: str = body["metadata"]["namespace"]
        self.name: str = body["metadata"]["name"]
        self.id = f"{self.namespace}/{self.name}"
        self.spec: Json = body.get("spec", {})
        self.status: Json = body.get("status", {})
        self.version: str | None = self.status.get("version")
        conditions = {each["type"]: each for each in self.status.get("conditions", [])}
        ready, live = conditions.get("Ready", {}), conditions.get("Live", {})
        self.refusal = ready if ready.get("status") == "False" else None
        self.staleness = live if live.get("reason") == "Stale" else None

    @property
    def trigger(self) -> Trigger | None:
        """None if the spec's trigger is not known to be the one that runs."""
        try:
            return None if self.refusal else Trigger.model_validate(self.spec.get("trigger"))
        except ValidationError:
            return None

    def document(self) -> Json:
        return {
            "id": self.id,
            "namespace": self.namespace,
            "name": self.name,
            "intent": str(self.spec.get("intent", "")),
            "trigger": self.status.get("trigger") or "not loaded",
            "suspended": bool(self.status.get("suspended")),
            "running": any(run["result"] == "Running" for run in self.status.get("recentRuns") or []),
            "lastRun": self.status.get("lastRun"),
            "nextRunTime": self.status.get("nextRunTime"),
            "cycles": self.status.get("cycles") or [],
            "warnings": self.status.get("warnings") or [],
        }


def coming(reflex: Summary, now: datetime, end: datetime, most: int = 60) -> Json:
    """The next occurrences, and whether there are more before `end`."""
    trigger = reflex.trigger
    if trigger is None or reflex.status.get("suspended"):
        known = reflex.status.get("nextRunTime")
        return {"coming": [{"at": known, "skipped": False}] if known else [], "moreComing": False}
    found = occurrences_between(trigger, now, end, most + 1)
    marks = [{"at": format_instant(each.at), "skipped": is_skip_date(trigger, each)} for each in found[:most]]
    return {"coming": marks, "moreComing": len(found) > most}


def status_marks(reflex: Summary) -> Json:
    """A row of the timeline from the few runs that the status holds."""
    runs = [
        {
            "id": r["id"],
            "result": r["result"],
            "at": r["startTime"],
            "end": r.get("completionTime"),
            "note": r.get("message"),
        }
        for r in reflex.status.get("recentRuns") or []
    ]
    return {"runs": runs, "cutAt": runs[-1]["at"] if runs else None}
