"""The columns of the tables."""

from operator import itemgetter

from tide_operator.cli.cluster.output import Column, compact, span, tally
from tide_operator.resources.base import Json


def cause(run: Json) -> str:
    if run.get("byHand"):
        return "fired"
    if run["facts"]:
        return "fact" if run["facts"] == 1 else f"{run['facts']} facts"
    return str(run["cause"]).removeprefix("occurrence:")


def contents(fact: Json) -> str:
    return compact(next((fact[key] for key in ("payload", "row", "stats") if fact.get(key) is not None), None))


NAMESPACE = Column("NAMESPACE", itemgetter("namespace"))

RUNS = [
    Column("RUN", itemgetter("id")),
    Column("REFLEX", itemgetter("reflex")),
    Column("CAUSE", cause),
    Column("RESULT", itemgetter("result")),
    Column("TASKS", tally),
    Column("AGE", lambda run: span(run["createdAt"])),
    Column("TOOK", lambda run: span(run["createdAt"], run["settledAt"]) if run["state"] == "settled" else None),
    Column("OPENED", itemgetter("createdAt"), wide=True),
    Column("VERSION", itemgetter("version"), wide=True),
    Column("NOTE", itemgetter("note")),
]

TASKS = [
    Column("TASK", itemgetter("id")),
    Column("UNIT", itemgetter("unit")),
    Column("STATE", itemgetter("state")),
    Column("ATTEMPT", itemgetter("attempt")),
    Column("NEXT ATTEMPT", itemgetter("nextAttemptAt"), wide=True),
    Column("ROW", lambda task: compact(task["row"]), wide=True),
    Column("OUTPUT OR ERROR", lambda task: compact(task["output"]) if task["state"] == "done" else task["error"]),
]

FACTS = [
    Column("FACT", itemgetter("id")),
    Column("KIND", itemgetter("kind")),
    Column("OF", lambda fact: f"{fact['topic']} {fact.get('op') or ''}"),
    Column("STATE", itemgetter("state")),
    Column("AGE", lambda fact: span(fact["at"])),
    Column("DEPTH", itemgetter("depth"), wide=True),
    Column("CAUSE", itemgetter("cause"), wide=True),
    Column("NOT BEFORE", itemgetter("notBefore"), wide=True),
    Column("NOTE", itemgetter("note")),
    Column("DATA", contents),
]
