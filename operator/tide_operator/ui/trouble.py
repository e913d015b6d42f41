"""Cards that say what failed, why, what it holds up, and the command that mends it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Literal

from tide_operator.resources.base import Json
from tide_operator.ui.reflexes import Summary

RECENT_HOURS = 24
_NAMED = 6  # of the Reflexes downstream
_MOST_DOWNSTREAM = 100


@dataclass(slots=True)
class Card:
    level: Literal["failed", "warning"]
    label: str
    namespace: str
    reflex: str | None
    what: str
    at: str | None
    row: str | None = None  # the id of the run or the fact
    why: list[Json] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    downstream: list[str] = field(default_factory=list)
    mend: list[Json] = field(default_factory=list)


class Advice:
    def __init__(self, reflexes: Mapping[str, Summary], graph: Mapping[str, Json], flags: Sequence[str]) -> None:
        self._reflexes = reflexes
        self._graph = graph
        self._flags = flags

    def cards(self, ledgers: Mapping[str, Json]) -> list[Json]:
        """From each namespace's `trouble` view, and from statuses. Failures come first, and then the newest."""
        cards: list[Card] = []
        explained = set()
        for namespace, found in ledgers.items():
            for item in found["items"]:
                explained.add(f"{namespace}/{item['reflex']}")
                cards += filter(None, [self._recent(item, found["countedAll"])])
            if found["parked"]:
                cards.append(self._parked(found["parked"][0], len(found["parked"]) - 1, found["moreParked"]))
        for reflex in self._reflexes.values():
            whole = reflex.namespace in ledgers and not ledgers[reflex.namespace]["more"]
            cards += self._from_status(reflex, with_runs=not whole and reflex.id not in explained)
        cards.sort(key=lambda card: (card.level == "failed", card.at or ""), reverse=True)
        return [asdict(card) for card in cards]

    def of_run(self, run: Json, errors: list[Json]) -> Json | None:
        card = self._run(run, errors)
        return asdict(card) if card else None

    def of_fact(self, fact: Json) -> Json | None:
        return asdict(self._parked(fact)) if fact["state"] == "parked" else None

    def _recent(self, item: Json, counted_all: bool) -> Card | None:
        card = self._run(item["run"], item["errors"])
        if card is None:
            return None
        is_open = item["run"]["state"] in ("pending", "fanned")
        if item["succeededSince"] and not is_open:
            card.what += "; a later run succeeded"
        if item["skippedSince"] and is_open:
            card.holds.append("Later runs are skipped while this one is open.")
        if (others := item["openRuns"] - is_open) > 0:
            card.holds.append(f"{_count(others, 'other run')} of it {'is' if others == 1 else 'are'} open.")
        if item["failures"] > 1:
            runs = f"{item['failures']:,}{'' if counted_all else ' or more'} runs"
            since = ("tide", "retry", item["reflex"], "--since", f"{RECENT_HOURS}h")
            self._offer(card, f"Or retry all {runs} that failed in the last {RECENT_HOURS} hours", *since)
        return card

    def _run(self, run: Json, errors: list[Json]) -> Card | None:
        name, run_id = run["reflex"], run["id"]
        card = Card("failed", "Failed", run["namespace"], name, "", run["settledAt"] or run["createdAt"], run_id)
        card.why = [{**error, "text": error["error"]} for error in errors]
        card.why += [{"text": run["note"]}] if run["note"] else []
        retrying = next((error for error in errors if error["state"] == "retrying"), None)
        if run["failed"]:
            card.what = (
                f"{run['failed']:,} of {_count(run['total'], 'task')} failed" if run["total"] > 1 else "Its task failed"
            )
            card.what += ", and the run goes on" if run["state"] == "fanned" else ""
            self._offer(card, "Once the cause is gone, retry what failed", "tide", "retry", run_id)
        elif run["reason"] == "error":
            card.what = "The run could not start"
            self._offer(card, "Mend the Reflex or its data, and check", "tide", "preview", name)
            self._offer(card, "Then start the run again", "tide", "retry", run_id)
        elif retrying:
            card.level, card.label, card.what = (
                "warning",
                "Retrying",
                f"{run['done']:,} of {_count(run['total'], 'task')} done",
            )
            self._offer(card, "It retries by itself. To give up instead", "tide", "cancel", run_id)
        elif run["state"] == "pending" and run["deferrals"]:
            card.level, card.label, card.what = "warning", "Waiting", "Its selection keeps failing"
            self._offer(card, "It tries again by itself. Test the selection", "tide", "preview", name)
        else:
            return None
        self._hold_up(card, settled=run["state"] == "settled")
        return card

    def _parked(self, fact: Json, others: int = 0, more: bool = False) -> Card:
        what = f"A {fact['kind']} fact, {fact['topic']}, is parked"
        what += f", like {others}{' or more' if more else ''} other{'s' * (others > 1)}" if others else ""
        card = Card("failed", "Parked", fact["namespace"], None, what, fact["at"], fact["id"], [{"text": fact["note"]}])
        card.holds.append("The chain stops at this fact.")
        self._offer(card, "If it is not a runaway loop, let it through", "tide", "release", fact["id"])
        if others:
            self._offer(card, "List them all", "tide", "facts", "--state", "parked")
        return card

    def _from_status(self, reflex: Summary, with_runs: bool) -> Iterator[Card]:
        def card(level: Literal["failed", "warning"], label: str, what: str, at: str, why: str | None) -> Card:
            return Card(level, label, reflex.namespace, reflex.name, what, at, why=[{"text": why}] if why else [])

        if refusal := reflex.refusal:
            what = "Its last edit was refused; the version before it runs" if reflex.version else "It was never loaded"
            level: Literal["failed", "warning"] = "warning" if reflex.version else "failed"
            found = card(level, "Refused", what, refusal["lastTransitionTime"], refusal.get("message"))
            self._offer(found, "Mend it in Git, or in place", "kubectl", "edit", "reflex", reflex.name)
            yield found
        if stale := reflex.staleness:
            found = card(
                "failed", "Stale", "It has not run for too long", stale["lastTransitionTime"], stale.get("message")
            )
            self._offer(found, "See whether its runs are skipped", "tide", "runs", reflex.name)
            if (trigger := reflex.trigger) and trigger.fact:
                self._offer(found, "See whether its facts arrive", "tide", "facts")
            else:
                self._offer(found, "Or start it now", "tide", "fire", reflex.name)
            self._hold_up(found, settled=False)
            yield found
        if with_runs and (last := reflex.status.get("lastRun", {})).get("result") == "Failed":
            what = f"{last['failed']:,} of {_count(last['total'], 'task')} failed"
            found = card("failed", "Failed", what, last.get("completionTime") or last["startTime"], last.get("message"))
            found.row = last["id"]
            self._offer(found, "Once the cause is gone, retry what failed", "tide", "retry", last["id"])
            self._hold_up(found, settled=True)
            yield found

    def _offer(self, card: Card, text: str, *command: str) -> None:
        card.mend.append({"text": text, "command": shlex.join([*command, "-n", card.namespace, *self._flags])})

    def _hold_up(self, card: Card, settled: bool) -> None:
        held = list(islice(self._downstream(f"{card.namespace}/{card.reflex}", settled), _MOST_DOWNSTREAM))
        card.downstream = held[:_NAMED]
        if len(held) > _NAMED:
            card.holds.append(f"{len(held) - _NAMED}{'+' * (len(held) == _MOST_DOWNSTREAM)} more lie downstream.")

    def _downstream(self, start: str, settled: bool) -> Iterator[str]:
        """Nearest first. A Reflex that wakes on the end of a failed run has woken, so it is not held up."""
        seen, queue = {start}, [start]
        for source in queue:
            for target in self._graph.get(source, {}).get("wakes", ()):
                if target in seen or target not in self._reflexes:
                    continue
                fact = (trigger := self._reflexes[target].trigger) and trigger.fact
                if fact and fact.run and (fact.result == "Failed" or (settled and source == start and not fact.result)):
                    continue
                seen.add(target)
                queue.append(target)
                yield target


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
