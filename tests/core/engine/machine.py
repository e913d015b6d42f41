"""A random life of two engines on one store. The same seed makes the same life, whatever the store."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from random import Random

from tests.core.engine.audit import Audit
from tests.core.engine.harness import Rig, on, reflex, refused, until
from tide_core import PermanentError, TideError
from tide_core.store.port import Changes

TENANTS = (None, "acme")
JITTER = timedelta(seconds=20)
FROM_FACT = {"label": "${fact.payload.label}", "tenant": "${fact.payload.tenant}"}
NEXT = [{"emit": {"signal": "next", "payload": "${output}"}}]


def draw(random, kind, tenant):
    """Limits whose outcome would hang on which of two handlers returns first are left to the concurrent test."""
    pick = random.choice
    policy = {"timeout": "0s", "retry": {"max": pick([0, 1, 2]), "base": pick(["0s", "20s", "90s"])}}
    policy |= pick([{}, {"staleAfter": "4m"}]) | {"overlap": pick(["skip", "allow", "queue", "replace"])}
    common = {"id": f"{kind}:{tenant}", "identity": tenant, "effect": pick(["work", "work", "job"])}
    common["enabled"] = random.random() < 0.85
    limits = [{}, {"order": "serial"}, {"concurrency": 2}, {"rateLimit": {"count": 2, "per": "1m"}}]
    if kind == "tick":
        policy |= pick(limits) | pick([{}, {"jitter": JITTER}])
        policy |= {"catchUp": pick(["run", "latest", "skip"]), "maxCatchUp": pick([2, 5])}
        trigger = {"interval": {"every": timedelta(minutes=pick([1, 3]))}}
        return reflex(**common, trigger=trigger, policy=policy, input={"label": "${occurrence.key}", "tenant": tenant})
    if kind == "rows":
        policy |= pick([{}, {"order": "serial"}, {"order": "serial", "concurrencyKey": "${row.key}"}])
        select = {"query": "${fact.payload}", "unitKey": "id"}
        input = FROM_FACT | {"key": "${row.key}", "unit": "${row.id}"}
        return reflex(**common, select=select, policy=policy, input=input, then=NEXT)
    policy |= pick([*limits, {"concurrency": 1, "concurrencyKey": "${fact.payload.key}"}])
    policy |= pick([{}, {}, {"coalesce": {"window": "45s", "key": "${fact.payload.key}"}}])
    return reflex(**common, policy=policy, input=FROM_FACT | {"key": "${fact.payload.key}"}, then=NEXT)


def listeners(tenant):
    triggers = {"next": on("next"), "after": {"fact": {"run": f"go:{tenant}"}}}
    triggers["pager"] = on(["tide.failed", "tide.stale"])
    return [reflex(f"{kind}:{tenant}", trigger, identity=tenant) for kind, trigger in triggers.items()]


class Machine(Rig):
    def __init__(self, store, seed, forgetful=False):
        """With `forgetful`, each engine reads all open work from the store again before every step and pass."""
        super().__init__(store)
        self.seed, self.random, self.forgetful = seed, Random(seed), forgetful
        self.pair = [self.tide, self.engine()]
        self.tide = self.engine()  # reads the ledger, and never loads
        self.handler, self.holding = self.handle, False
        self.audit = Audit(self)
        self.set, self.armed, self.starts = {}, {}, defaultdict(list)
        self.owed, self.backfilled = set(), set()
        self.sent, self.keyed, self.flying_at_edit = 0, {}, set()
        self.breaches = []

    async def start(self):
        for tenant in TENANTS:
            drawn = [draw(self.random, kind, tenant) for kind in ("tick", "go", "rows")]
            self.set |= {document["id"]: document for document in (*drawn, *listeners(tenant))}
        self.armed = dict.fromkeys(self.set, self.now)
        for tide in self.pair:
            await self.reload(tide)

    async def step(self):
        """One random step, checked. Gives its name, its answer, and the ledger without its ids."""
        weights = {self.send_facts: 6, self.wait: 6, self.work: 8, self.open_only: 2, self.edit: 3, self.die: 2}
        weights |= {self.lose_commit: 2, self.fire_one: 2, self.use_verb: 4, self.backfill: 1, self.sweep: 0.5}
        (step,) = self.random.choices(list(weights), list(weights.values()))
        await self.forget()
        answer = await step(self.random.choice(self.pair))
        return step.__name__, answer, await self.check()

    async def check(self):
        assert not self.breaches, self.breaches
        picture = await self.audit.check()
        for fact in self.audit.just_delivered:
            if fact.name == "go":
                watching = (f"{kind}:{fact.identity}" for kind in ("go", "rows"))
                owed = {id for id in watching if id in self.set and self.armed[id] <= fact.due}
                assert self.audit.woken_by(fact) == owed
        assert self.audit.occurrences() <= self.owed | self.backfilled
        return picture

    async def finish(self):
        self.set = {id: each | {"enabled": not id.startswith("tick")} for id, each in self.set.items()}
        await self.reload(tide := self.pair[0])
        while due := await tide.next_due(self.now):
            self.now = due
            await self.work(tide)
        picture = await self.check()
        assert all(run.settled_at for run in await self.runs())
        return picture

    async def forget(self):
        if self.forgetful:
            head = await self.store.head()
            await self.store.commit(self.store.seal(Changes(replace(head, revision=head.revision + 1))))
            for tide in self.pair:
                await tide.next_due(self.now)

    async def reload(self, tide):
        await tide.load(self.set.values(), at=self.now)

    # What the engines call.

    def luck(self, *about):
        return Random(repr((self.seed, about))).random()

    async def select(self, query, ctx):
        if self.luck(query["label"], ctx.now) < 0.2:
            raise ConnectionError("a bad minute")
        return [{"id": id, "key": str(id % 2)} for id in query["ids"]]

    async def handle(self, call):
        ctx = call.ctx
        if call.input:
            self.breaches += self.limits_broken_by(call)
        await (call.outcome if self.holding else asyncio.sleep(0))
        if call.input and (luck := self.luck(ctx.reflex_id, call.input, ctx.attempt)) < 0.35:
            raise (PermanentError if luck < 0.05 else RuntimeError)("bad luck")
        return call.input

    def limits_broken_by(self, call):
        id, policy = call.ctx.reflex_id, self.set[call.ctx.reflex_id]["policy"]
        if call.input["tenant"] != call.ctx.identity:
            yield f"{id} got another tenant's fact"
        running = (other for other in self.running if other.ctx.reflex_id == id)
        lines = Counter("concurrencyKey" in policy and self.key_of(other) for other in running)
        limit = 1 if "order" in policy else policy.get("concurrency", len(self.calls))
        # A limit that an edit narrows does not take a task out of flight, and a lapsed claim keeps its place.
        kept_its_place = call.ctx.task_id in self.flying_at_edit and any(
            (event.task.id, event.task.attempt) == (call.ctx.task_id, call.ctx.attempt)
            for event in self.heard("task.reclaimed")
        )
        if lines["concurrencyKey" in policy and self.key_of(call)] > limit and not kept_its_place:
            yield f"{id} runs too many at once"
        self.starts[id].append(self.now)
        if "rateLimit" in policy and sum(self.now - start < timedelta(minutes=1) for start in self.starts[id]) > 2:
            yield f"{id} starts too fast"

    def key_of(self, call):
        """A task keeps the key that it was given when its run fanned out, or that it had none."""
        return call.input["key"] if self.keyed.get(call.ctx.task_id, True) else ""

    # The steps.

    def payload(self, tenant):
        self.sent += 1
        ids = self.random.choice([[], [1], [1, 2, 3], [1, 2, 3, 4], [1, 1]])
        return {"label": f"fact {self.sent}", "tenant": tenant, "key": self.random.choice("xy"), "ids": ids}

    async def send_facts(self, tide):
        pick, tenant = self.random.choice, self.random.choice(TENANTS)
        extras = [{}, {}, {"dedupeKey": pick("abcdef")}, {"notBefore": self.now + timedelta(seconds=70)}]
        facts = [self.fact("go", self.payload(tenant), **pick(extras)) for _ in range(pick([1, 2, 4]))]
        return [bool(fact) for fact in await tide.ingest_many(facts, identity=tenant)]

    async def fire_one(self, tide):
        document = self.set[self.random.choice([id for id in self.set if id.startswith(("tick", "go", "rows"))])]
        await tide.fire(document["id"], now=self.now, input=self.payload(document["identity"]))

    def grid(self, id, after):
        """The oracle's own reading of an interval."""
        every = self.set[id]["trigger"]["interval"]["every"].total_seconds()
        return {(id, slot * every) for slot in range(int(after // every) + 1, int(self.now.timestamp() // every) + 1)}

    async def wait(self, tide):
        before = self.now.timestamp()
        self.skip(self.random.choice(["1s", "10s", "25s", "1m", "3m", "10m"]))
        for id, document in self.set.items():
            if id.startswith("tick") and document["enabled"]:
                self.owed |= self.grid(id, before)

    async def work(self, tide):
        for _ in range(200):
            due = await tide.next_due(self.now)
            if not (await self.advance(tide=tide)).moved:
                break
            assert due == self.now, "work moved that `next_due` did not know of"
            await self.forget()
        assert await tide.next_due(self.now) != self.now
        assert all(fact.due > self.now for fact in await tide.ledger.facts(state="pending"))
        await self.check()
        assert not self.audit.without_a_row(each for each in self.owed if each[1] <= (self.now - JITTER).timestamp())

    async def open_only(self, tide):
        await self.advance(tide=tide, limit=0)

    async def edit(self, tide):
        kind, tenant = self.random.choice(["tick", "go", "rows"]), self.random.choice(TENANTS)
        id, before = f"{kind}:{tenant}", tide.reflexes()
        for task in await self.tasks(id) if id in self.set else ():
            self.keyed.setdefault(task.id, "concurrencyKey" in self.set[id]["policy"])
            if task.state == "claimed":
                self.flying_at_edit.add(task.id)
        if kind != "go" and self.random.random() < 0.2:
            self.set.pop(id, None)
        else:
            self.armed[id] = self.armed[id] if id in self.set else self.now
            self.set[id] = draw(self.random, kind, tenant)
        self.starts[id].clear()
        await self.reload(tide)
        (other,) = (each for each in self.pair if each is not tide)
        if {each.id: each for each in tide.reflexes()} != {each.id: each for each in before}:
            picture = await self.check()
            with refused("fenced"):
                await self.advance(tide=other)
            assert await self.check() == picture
        await self.reload(other)

    async def die(self, tide):
        """In the middle of every attempt that it can start."""

        async def all_started():
            selecting = any(run.token and run.due > self.now for run in await tide.ledger.runs(state="pending"))
            return not selecting and len(self.calls) == len(self.heard("task.started")) - handed_back

        await self.advance(tide=tide, limit=0)
        self.holding, handed_back = True, len(self.heard("task.started")) - len(self.calls)
        running, before = self.background(tide), len(self.calls)
        await until(lambda: running.done() or len(self.calls) > before)
        await until(all_started)
        await self.crash(tide)
        await until(lambda: not self.running)
        self.holding = False
        self.pair[self.pair.index(tide)] = fresh = self.engine()
        await self.reload(fresh)

    async def lose_commit(self, tide):
        await self.advance(tide=tide, limit=0)
        tide.link.fail_commit(applied=self.random.random() < 0.5)
        with suppress(TideError):
            await self.advance(tide=tide)
        tide.link.around.clear()
        await self.work(tide)

    async def use_verb(self, tide):
        verb = self.random.choice(["cancel", "retry_run", "retry"])
        wanted = ("Pending", "Running") if verb == "cancel" else ("Failed", "Cancelled", "Skipped", "Running")
        if runs := sorted((run for run in await self.runs() if run.result in wanted), key=self.audit.name_of):
            run = self.random.choice(runs)
            id = f"{run.id}.{self.random.randrange(run.total or 1)}" if verb == "retry" else run.id
            try:
                return (await getattr(tide, verb)(id, now=self.now)).result
            except TideError as error:
                return error.code
        return None

    async def backfill(self, tide):
        if (id := f"tick:{self.random.choice(TENANTS)}") not in self.set:
            return None
        start = self.now - timedelta(minutes=self.random.choice([3, 8]), microseconds=-1)
        self.backfilled |= self.grid(id, start.timestamp())
        try:
            return [run.cause for run in await tide.backfill(id, start=start, end=self.now, now=self.now)]
        except TideError as error:
            return error.code

    async def sweep(self, tide):
        return await tide.sweep(self.now, facts=self.random.choice(["1m", "5m"]), runs="5m")
