"""The facts that the engine makes itself: that a run settled, and the `tide.*` signals."""

from typing import Any

from tide_core.engine.turn import Turn
from tide_core.model.fact import RunFact, Signal, to_row
from tide_core.model.ledger import Run, StoredFact
from tide_core.values import clean_text


def descend(fact: StoredFact, run: Run, cause: str) -> StoredFact:
    """Place a fact in the chain of the run that it comes from."""
    fact.cause, fact.root, fact.depth, fact.quiet = cause, run.root or run.fact_id, run.depth + 1, run.quiet
    return fact


def settlement(turn: Turn, run: Run) -> None:
    result, again = run.result, run.announced != ""
    if again and result in run.announced.split():
        return
    run.announced = f"{run.announced} {result}" if again else result
    # A fenced engine cannot know who listens now, so it stores the fact in any case.
    if not turn.fenced:
        listeners = turn.rules.listeners.get((run.identity, "run", run.reflex_id))
        if not listeners or (again and not any(wants(c.reflex.trigger.fact, result, again) for c in listeners)):
            return
    document = {
        "at": turn.now,
        "reflex": run.reflex_id,
        "runId": run.id,
        "occurrence": run.occurrence,
        "stats": {"total": run.total, "done": run.done, "failed": run.failed, "cancelled": run.cancelled},
        "result": result,
        "again": again,
    }
    turn.fresh.append(descend(to_row(RunFact, document, run.identity), run, f"run:{run.id}"))


def wants(trigger: Any, result: str, again: bool) -> bool:
    """One that takes any result heard of the run when it first settled."""
    return bool(trigger.result == result) if trigger.result else not again


def failure(turn: Turn, run: Run, reason: str, message: str) -> None:
    if not run.quiet and (fact := signal(turn, "tide.failed", run.identity, run.reflex_id, run.id, reason, message)):
        descend(fact, run, f"run:{run.id}").quiet = True


def signal(
    turn: Turn, name: str, identity: str | None, reflex: str | None, run_id: str | None, reason: str, message: str
) -> StoredFact | None:
    if not turn.fenced and (identity, "signal", name) not in turn.rules.listeners:
        return None
    payload = {"reflex": reflex, "runId": run_id, "reason": reason, "message": clean_text(message)}
    fact = to_row(Signal, {"at": turn.now, "name": name, "payload": payload}, identity)
    fact.quiet = True
    turn.fresh.append(fact)
    return fact
