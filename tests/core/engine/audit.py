"""What must be true of a ledger at rest, whatever happened to it."""

from collections import Counter, defaultdict

from tide_core.model.base import parse_instant


class Audit:
    """It remembers the rows that it has seen, so it can be asked again after a sweep."""

    def __init__(self, rig):
        self.rig = rig
        self.runs, self.facts, self.tasks = {}, {}, {}
        self.just_delivered = []

    async def check(self):
        """Gives the ledger with names in place of ids, to compare with another."""
        runs, facts, tasks = await self.rig.runs(), await self.rig.facts(), await self.rig.tasks()
        delivered = {id for id, fact in self.facts.items() if fact.state == "delivered"}
        self.just_delivered = [fact for fact in facts if fact.state == "delivered" and fact.id not in delivered]
        assert all(self.tasks[task.id] == task for task in tasks if self._was_done(task)), "a done task changed"
        for seen, rows in ((self.runs, runs), (self.facts, facts), (self.tasks, tasks)):
            seen.update((row.id, row) for row in rows)
        self._counts_equal_tasks(runs, tasks)
        self._nothing_is_doubled_or_lost()
        self._nothing_crosses_identities()
        kept = {fact.id for fact in facts}
        assert all(kept.issuperset(run.fact_ids) for run in runs if not run.settled_at), "an open run lost its fact"
        return Counter(
            [
                *((self.name_of(run), run.state, run.reason, run.settled_at, len(run.fact_ids)) for run in runs),
                *((self.name_of(self.runs[t.run_id]), t.unit, t.state, t.attempt, t.due, t.error) for t in tasks),
                *((self._name_of_fact(fact), fact.state, fact.depth, fact.closed_at) for fact in facts),
            ]
        )

    def _was_done(self, task):
        return task.id in self.tasks and self.tasks[task.id].state == "done"

    def _counts_equal_tasks(self, runs, tasks):
        states = defaultdict(Counter)
        for task in tasks:
            states[task.run_id][task.state] += 1
        for run in runs:
            count = states[run.id]
            assert (run.total, run.done) == (count.total(), count["done"])
            assert (run.failed, run.cancelled) == (count["failed"], count["cancelled"])
            assert (run.state == "fanned") == (run.done + run.failed + run.cancelled < run.total)

    def _nothing_is_doubled_or_lost(self):
        runs = self.runs.values()
        causes = Counter((run.reflex_id, cause) for run in runs for cause in run.fact_ids or [run.cause])
        assert set(causes.values()) <= {1}, "a fact or an occurrence has two runs"
        emitted = Counter(fact.cause for fact in self.facts.values() if fact.name == "next")
        done = (task for task in self.tasks.values() if task.state == "done")
        assert emitted == Counter(f"task:{task.id}" for task in done if task.reflex_id.startswith(("go", "rows")))
        told = Counter(fact.cause for fact in self.facts.values() if fact.kind == "run")
        assert set(told.values()) <= {1}, "a listener heard twice of one run"
        assert all(told[f"run:{run.id}"] for run in runs if run.state == "settled" and run.reflex_id.startswith("go"))

    def _nothing_crosses_identities(self):
        for run in self.runs.values():
            assert all(self.facts[id].identity == run.identity for id in run.fact_ids)
        for fact in self.facts.values():
            assert fact.cause is None or self._source(fact).identity == fact.identity

    def _source(self, fact):
        return self.runs[fact.cause.partition(":")[2].partition(".")[0]]

    def name_of(self, run):
        return f"{run.reflex_id} of {self._name_of_fact(self.facts[run.fact_id]) if run.fact_id else run.cause}"

    def _name_of_fact(self, fact):
        if fact.cause:
            return f"{fact.topic} {fact.at} {fact.cause.partition('.')[2]} from {self.name_of(self._source(fact))}"
        return fact.payload.get("label") or f"{fact.topic} {fact.at} {fact.payload['reflex']}"

    def woken_by(self, fact):
        return {run.reflex_id for run in self.runs.values() if fact.id in run.fact_ids}

    def occurrences(self):
        """(reflex, instant in seconds) for each that has a row of its own."""
        return {(run.reflex_id, run.scheduled_at.timestamp()) for run in self.runs.values() if run.scheduled_at}

    def without_a_row(self, owed):
        spans = [
            (run.reflex_id, *(parse_instant(end).timestamp() for end in run.cause.partition(":")[2].split("..")))
            for run in self.runs.values()
            if ".." in run.cause
        ]
        return [
            (id, at)
            for id, at in set(owed) - self.occurrences()
            if not any(id == other and first <= at <= last for other, first, last in spans)
        ]
