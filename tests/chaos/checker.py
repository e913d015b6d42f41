"""Compares the senders' records, the receiver's and the ledger's. It reads plain SQL, and imports nothing of Tide.

Each check yields a line for each thing that is wrong.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import median

OPEN = """
select 'fact ' || id || ' is ' || state from tide.facts where state <> 'delivered'
union all select 'run ' || id || ' of ' || reflex_id || ' is ' || state from tide.runs
where state in ('pending', 'fanned')
union all select 'task ' || run_id || '.' || seq || ' is ' || state from tide.tasks
where state in ('pending', 'claimed', 'retrying')
"""
_FACTS = "select id::text, topic, cause, body from tide.facts"
_RUNS = """
select id::text, split_part(reflex_id, '/', 2) as reflex, cause, state, reason, note, total, done, failed, cancelled
from tide.runs
"""
_TASKS = "select run_id::text, seq, unit, state, attempt, left(output_json::text, 200) as output from tide.tasks"

# What a leader may hold that a follower does not, with its bounded caches full; and one handler's huge output.
SPARE_ALLOCATIONS = 40_000
SPARE_BYTES = 48 << 20
WARM_SECONDS = 300


@dataclass
class Evidence:
    workload: object  # the names of the Reflexes, and what each is owed
    senders: object
    calls: list
    memory: dict  # for each replica, its last process's (time, resident bytes, live allocations)
    problems: list
    first_slot: float
    last_slot: float

    async def read(self, ledger):
        async with ledger.transaction(isolation="repeatable_read", readonly=True):
            self.open = [row[0] for row in await ledger.fetch(OPEN)]
            self.facts = [dict(row, body=json.loads(row["body"])) for row in await ledger.fetch(_FACTS)]
            self.runs = {row["id"]: row for row in await ledger.fetch(_RUNS)}
            self.tasks = await ledger.fetch(_TASKS)
        self.facts_of = _grouped(self.facts, lambda fact: fact["topic"])
        self.runs_of = _grouped(self.runs.values(), lambda run: run["reflex"])
        self.tasks_of = _grouped(self.tasks, lambda task: task["run_id"])
        outside = [fact for topic in ("orders", "unruly", "payments") for fact in self.facts_of[topic]]
        self.stored = _grouped(outside, lambda fact: (fact["topic"], _content(fact)["id"]))
        self.sent = self.senders.sent | {("payments", id): {"id": id} for id in self.senders.payments}

    def key(self, task):
        run = self.runs[task["run_id"]]
        return f"{self.workload.NAMESPACE}/{run['reflex']}:{run['cause']}:{task['unit']}"

    def done_calls(self):
        """The finished tasks that called the receiver."""
        return (t for t in self.tasks if t["state"] == "done" and self.runs[t["run_id"]]["reflex"] != "unruly")


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _content(fact):
    return fact["body"].get("payload") or fact["body"]["row"]


PROMISES = {}


def promise(words):
    return lambda check: PROMISES.setdefault(words, check)


@promise("no acknowledged fact is lost")
def _lost(seen):
    for key in seen.senders.acknowledged | {("payments", id) for id in seen.senders.payments}:
        if not (facts := seen.stored.get(key)):
            yield f"{key} is not in the ledger"
        elif _content(facts[0]) != seen.sent[key]:
            yield f"{key} came back as {_content(facts[0])}"
        elif key in seen.senders.named and seen.senders.named[key] not in [fact["id"] for fact in facts]:
            yield f"{key} was acknowledged as fact {seen.senders.named[key]}, which is gone"


@promise("no fact is doubled or made up")
def _doubled(seen):
    for key, facts in seen.stored.items():
        if key not in seen.sent:
            yield f"{key} was never sent, or was rolled back"
        elif len(facts) > 1:
            yield f"{key} is stored {len(facts)} times"


@promise("each fact has one run")
def _runs(seen):
    for (reflex, cause), count in Counter((run["reflex"], run["cause"]) for run in seen.runs.values()).items():
        if count > 1:
            yield f"{reflex} has {count} runs for {cause}"
    suspended = seen.workload.SUSPENDED[1]
    for reflex, topic in (seen.workload.LISTENERS | {suspended: "taken"}).items():
        owed = {f"fact:{fact['id']}" for fact in seen.facts_of[topic]}
        had = {run["cause"] for run in seen.runs_of[reflex]}
        yield from (f"{reflex} has no run for {cause}" for cause in owed - had)
        yield from (f"{reflex} has a run for the unknown {cause}" for cause in had - owed)
        for run in seen.runs_of[reflex]:
            if run["state"] == "skipped" and (reflex, run["reason"]) != (suspended, "disabled"):
                yield f"{reflex} skipped {run['cause']}: {run['note']}"


@promise("each slot has one row")
def _slots(seen):
    for reflex in seen.workload.CLOCKS:
        every, rows = seen.workload.SCHEDULES.get(reflex, 1), Counter()
        for run in seen.runs_of[reflex]:
            ends = [int(datetime.fromisoformat(at).timestamp()) for at in run["cause"].partition(":")[2].split("..")]
            rows.update(range(ends[0], ends[-1] + 1, every))
            if run["state"] == "skipped" and (run["reason"] == "error" or not run["note"]):
                yield f"{reflex} skipped {run['cause']}: {run['note']}"
        yield from (f"{reflex} has {count} rows for second {slot}" for slot, count in rows.items() if count > 1)
        if max(rows, default=0) < seen.last_slot:
            yield f"{reflex} did not fire after the last fault"
        elif reflex in seen.workload.SCHEDULES:
            owed = range(int(min(*rows, seen.first_slot + every)) // every * every, max(rows), every)
            yield from (f"{reflex} has no row for second {slot}" for slot in owed if slot not in rows)


@promise("each run has all its tasks, and true counts")
def _counts(seen):
    customers = sorted(str(id) for id in range(1, seen.workload.CUSTOMERS + 1))
    for run in seen.runs.values():
        tasks, name = seen.tasks_of[run["id"]], f"run {run['id']} of {run['reflex']}"
        states = Counter(task["state"] for task in tasks)
        counts = (len(tasks), states["done"], states["failed"], states["cancelled"])
        if run["state"] != "pending" and counts != (run["total"], run["done"], run["failed"], run["cancelled"]):
            yield f"{name} counts {run['done']} done of {run['total']}, and has {dict(states)}"
        if run["state"] == "settled":
            if sorted(task["unit"] for task in tasks) != (customers if run["reflex"] == "bill" else [""]):
                yield f"{name} has {len(tasks)} tasks"
            if states["failed"] or (states["cancelled"] and run["reflex"] not in seen.workload.DELETED):
                yield f"{name} ended with {dict(states)}"


@promise("each effect arrives, under one key")
def _effects(seen):
    accepted = {call.key for call in seen.calls if call.accepted}
    yield from (f"{key} is done, and never arrived" for key in set(map(seen.key, seen.done_calls())) - accepted)
    known = set(map(seen.key, seen.tasks))
    yield from (f"{key} arrived, and is no task's key" for key in {call.key for call in seen.calls} - known)
    pairs = {(call.reflex, call.subject, call.key) for call in seen.calls}
    for subject, count in Counter(pair[:2] for pair in pairs).items():
        if count > 1:
            yield f"{subject} arrived under {count} keys"
    yield from (f"{key} has {n} subjects" for key, n in Counter(pair[2] for pair in pairs).items() if n > 1)


@promise("no attempt is made twice")
def _attempts(seen):
    for (key, attempt), count in Counter((call.key, call.attempt) for call in seen.calls).items():
        if count > 1:
            yield f"attempt {attempt} of {key} arrived {count} times"


@promise("each result is recorded once, with its facts")
def _results(seen):
    emitted = _grouped(seen.facts_of["taken"], lambda fact: fact["cause"])
    last = {}
    for call in seen.calls:
        last[call.key] = max(call.attempt, last.get(call.key, 0))
    for task in seen.done_calls():
        call = seen.calls[number := json.loads(task["output"])["body"]["call"]]
        if (call.key, call.attempt, last[call.key]) != (seen.key(task), task["attempt"], task["attempt"]):
            yield f"{seen.key(task)} ended at attempt {task['attempt']} of {last[call.key]} with the answer to {call}"
        chained = call.reflex == "take" and int(call.subject) % 5 == 0
        payloads = [_content(fact) for fact in emitted.pop(f"task:{task['run_id']}.{task['seq']}", [])]
        if payloads != ([{"id": int(call.subject), "call": number}] if chained else []):
            yield f"{seen.key(task)} emitted {payloads}"
    yield from (f"{cause} emitted a fact, and is not done" for cause in emitted)


@promise("each settlement is announced once")
def _settlements(seen):
    announced = Counter(fact["body"]["runId"] for fact in seen.facts_of[seen.workload.LISTENERS["digest"]])
    for run in seen.runs_of["bill"]:
        if announced[run["id"]] != (run["state"] == "settled"):
            yield f"run {run['id']} is {run['state']}, and was announced {announced[run['id']]} times"


@promise("nothing is left open")
def _open(seen):
    return seen.open


@promise("the operators need no help")
def _unaided(seen):
    return seen.problems


def levels(samples):
    """Resident bytes and live allocations in a process's second quarter and in its last: the first is warm-up.

    Allocations are taken at their lowest, when there is no backlog.
    """
    quarter = len(samples) // 4
    parts = (samples[quarter : 2 * quarter + 1], samples[-quarter - 1 :])
    return [(median(sample[1] for sample in part), min(sample[2] for sample in part)) for part in parts]


@promise("memory does not grow")
def _memory(seen):
    for name, samples in seen.memory.items():
        (resident, allocations), (resident_later, allocations_later) = levels(samples)
        young = samples[-1][0] - samples[0][0] < WARM_SECONDS  # its first term as leader may have come late
        if allocations_later - allocations > SPARE_ALLOCATIONS * (2 if young else 1):
            yield f"{name} went from {allocations:,.0f} to {allocations_later:,.0f} live allocations"
        if resident_later - resident > SPARE_BYTES:
            yield f"{name} went from {resident / 2**20:.0f} to {resident_later / 2**20:.0f} MiB"


def broken(evidence):
    """What is wrong, for each promise."""
    return {words: list(check(evidence)) for words, check in PROMISES.items()}
