"""Several drivers on one store whose commits are delayed, refused, or written with the answer lost."""

import asyncio
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from tests.core.engine.audit import Audit
from tests.core.engine.harness import START, on, reflex, until
from tests.core.engine.machine import FROM_FACT, NEXT
from tests.core.engine.test_machine import SEEDS
from tide_core import TideError
from tide_core.store.port import Conflict

FACTS = 40
PATIENT = {"timeout": "0s", "retry": {"max": 50, "base": "1s", "backoff": "fixed"}, "overlap": "queue"}
ROWS = {"query": "${fact.payload.rows}", "unitKey": "id"}
AT_ONCE = {"go serial": 1, "rows limited": 3}


def watcher(id, policy=None, **rest):
    return reflex(id, input=FROM_FACT, then=NEXT, policy=PATIENT | (policy or {}), **rest)


REFLEXES = [
    watcher("go", effect="job"),
    watcher("go serial", {"order": "serial"}),
    watcher("go together", {"coalesce": {"window": "3s"}, "rateLimit": {"count": 1, "per": "4s"}}),
    watcher("rows limited", {"concurrency": 3}, select=ROWS),
    reflex("next", on("next"), policy=PATIENT),
]
WATCHERS = {each["id"] for each in REFLEXES[:4]}
REFLEXES += [reflex(f"after {id}", {"fact": {"run": id}}, policy=PATIENT) for id in sorted(WATCHERS)]
TICK = reflex("tick", {"interval": {"every": "2s"}}, policy=PATIENT | {"maxCatchUp": 1000})


class Storm:
    def __init__(self, rig, seed, lease):
        self.rig, self.random, self.lease = rig, Random(seed), lease
        self.raging = True
        self.late = None  # a list lets commits land after their callers have given up
        self.engines, self.most_at_once = [], Counter()
        rig.handler, rig.select = self.handle, self.select

    async def pause(self):
        await asyncio.sleep(self.random.choice([0, 0, 0.001, 0.004]))

    async def handle(self, call):
        id = call.ctx.reflex_id
        at_once = sum(other.ctx.reflex_id == id for other in self.rig.running) if id in AT_ONCE else 0
        self.most_at_once[id] = max(self.most_at_once[id], at_once)
        await self.pause()
        if self.raging and self.random.random() < 0.15:
            raise RuntimeError("bad luck")

    async def select(self, query, ctx):
        for row in query:
            await self.pause()
            if self.raging and self.random.random() < 0.05:
                raise ConnectionError("a bad minute")
            yield row

    async def trip(self, proceed, *args):
        luck = self.random.random() if self.raging else 1
        await self.pause()
        if luck > 0.04:
            answer = await proceed()
            await self.pause()
            if luck > 0.08:
                return answer
        elif luck > 0.02 and self.late is not None and proceed.func.__self__ is self.rig.store:
            # Not under the lock: nothing lands after its transaction has ended.
            self.late.append(asyncio.create_task(self.land(proceed)))
        raise TideError("store", "the connection was lost")

    async def land(self, proceed):
        await self.pause()
        with suppress(Conflict, TideError):
            await proceed()

    async def add_engine(self):
        tide = await self.rig.join(lease=self.lease)
        tide.link.around = dict.fromkeys(("commit", "append", "get", "due_facts", "open_work"), self.trip)
        await self.rig.drive(tide, max_attempts=12, grace="1m")
        self.engines.append(tide)

    async def send(self, number):
        """As a sender would: again and again until it is acknowledged."""
        payload = {"label": f"fact {number}", "tenant": None, "rows": [{"id": id} for id in range(number % 6)]}
        while True:
            with suppress(TideError):
                fact = self.rig.fact("go", payload, **({"dedupeKey": str(number)} if number % 2 else {}))
                return await self.random.choice(self.engines).ingest(fact)

    async def rage(self, drivers, mishap):
        await self.rig.load(*REFLEXES, TICK)
        for _ in range(drivers):
            await self.add_engine()
        for number in range(FACTS):
            await asyncio.gather(self.send(number), mishap())
            self.rig.skip("1s")

    async def calm(self):
        """Time goes on, and nothing else pushes the drivers."""
        rig, end = self.rig, self.rig.now.timestamp()

        async def finished():
            rig.skip("1s")
            pending, runs = await rig.tide.ledger.facts(state="pending"), await rig.runs()
            ticked = any(run.scheduled_at and run.scheduled_at.timestamp() >= end for run in runs)
            waiting = (run for run in runs if not run.scheduled_at or run.scheduled_at.timestamp() <= end)
            return ticked and not pending and all(run.settled_at for run in waiting)

        self.raging = False
        await asyncio.gather(*self.late or ())
        await until(finished)
        await asyncio.gather(*(tide.driver.wake() for tide in self.engines))
        await asyncio.gather(*(tide.driver.stop() for tide in self.engines))
        audit = Audit(rig)
        await audit.check()
        sent = [fact for fact in audit.facts.values() if fact.name == "go"]
        copies = Counter(fact.payload["label"] for fact in sent)
        assert all(copies[f"fact {n}"] == 1 if n % 2 else copies[f"fact {n}"] for n in range(FACTS))
        assert all(audit.woken_by(fact) == WATCHERS for fact in sent)
        assert all(audit.woken_by(fact) for fact in audit.facts.values())
        assert audit.occurrences() >= {("tick", at) for at in range(int(START.timestamp()) + 2, int(end), 2)}
        return audit


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, no_janitor):
    monkeypatch.setattr("tide_core.engine.selection.CHUNK_ROWS", 2)


@pytest.mark.parametrize("seed", SEEDS)
async def test_while_no_process_is_lost_every_attempt_is_made_exactly_once(rig, seed):
    storm = Storm(rig, seed, lease="30d")
    await storm.rage(1 + seed % 3, storm.pause)
    audit = await storm.calm()
    made = Counter((call.ctx.task_id, call.ctx.attempt) for call in rig.calls)
    assert made == Counter((task.id, n + 1) for task in audit.tasks.values() for n in range(task.attempt))
    assert {run.result for run in audit.runs.values()} == {"Succeeded"}
    assert all(storm.most_at_once[id] <= limit for id, limit in AT_ONCE.items())
    in_line = [call.ctx.run_id for call in rig.calls if call.ctx.reflex_id == "go serial"]
    assert in_line == sorted(in_line)


@pytest.mark.parametrize("seed", SEEDS)
async def test_with_crashes_late_commits_and_verbs_nothing_is_lost_or_recorded_twice(rig, seed):
    storm = Storm(rig, seed, lease="6s")
    storm.late = []

    async def mishap():
        tide, luck = storm.random.choice(storm.engines), storm.random.random()
        if luck < 0.15:
            await storm.add_engine()
            storm.engines.remove(tide)
            await (rig.crash(tide) if luck < 0.1 else tide.driver.stop())
        elif luck < 0.5 and (runs := [run for run in await rig.tide.ledger.runs(limit=20) if not run.settled_at]):
            with suppress(TideError):
                await tide.cancel((run := storm.random.choice(runs)).id, now=rig.now)
                await storm.random.choice(storm.engines).retry_run(run.id, now=rig.now)

    await storm.rage(2 + seed % 2, mishap)
    audit = await storm.calm()
    called = {call.ctx.task_id for call in rig.calls}
    assert all(task.id in called for task in audit.tasks.values() if task.state == "done")
    assert {run.result for run in audit.runs.values()} <= {"Succeeded", "Cancelled"}
