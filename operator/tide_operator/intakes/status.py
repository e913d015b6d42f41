"""An Intake's status. Every replica tells of the deliveries that it got, and the leader of the rest."""

from datetime import datetime

from tide_operator.intakes.source import Source, Wrong
from tide_operator.resources.base import Json, condition, timestamp


def changes(source: Source, old: Json, generation: int, leading: bool, now: datetime) -> Json:
    """A merge patch for the status `old`; empty if it is up to date. Times never move back."""
    new: Json = {}
    if source.last_fact:
        new["lastFactTime"] = max(timestamp(source.last_fact), old.get("lastFactTime", ""))
    if source.last_refusal:
        at, code, message = source.last_refusal
        if timestamp(at) > old.get("lastRefusal", {}).get("time", ""):
            new["lastRefusal"] = {"time": timestamp(at), "code": code, "message": message}
    if leading and source.state:
        reason, message = source.state
        holding = {"Ready": reason == "Ready"} | ({"Stalled": True} if isinstance(source, Wrong) else {})
        previous = old.get("conditions", ())
        new |= {
            "observedGeneration": generation,
            "conditions": [
                condition(type, holds, reason, message, generation=generation, now=now, previous=previous)
                for type, holds in holding.items()
            ],
            "source": source.kind,
            "path": source.path,
            "rejectedRows": source.rejected_rows or None,
            "warning": source.warning,
        }
    return {key: value for key, value in new.items() if value != old.get(key)}
