"""The faults, and a seeded plan of them. Those of one lane follow each other, and the lanes overlap."""

import asyncio
import errno
import json
import os
import random
import time
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from tests.chaos import workload
from tests.chaos.proxy import DECISION, FACTS, Trap
from tests.chaos.world import uninterrupted

MAX_SKEW = 30
LONG_OUTAGE = 130
FIRST_HALF = (0, 0.5)  # for what ends an operator, so that memory is watched on processes that last
_REFLEXES = "/apis/tide.dev/v1alpha1/reflexes"


@dataclass
class Fault:
    name: str
    lane: str
    weight: int
    strike: Callable
    window: tuple


FAULTS = {}


def fault(lane, weight, window=(0, 1), *, name=None):
    def register(strike):
        key = name or strike.__name__.replace("_", "-")
        FAULTS[key] = Fault(key, lane, weight, strike, window)
        return strike

    return register


def plan(seed, count, names):
    """(when, fault, its own dice), with `when` from 0 to 1. Each kind comes once before any comes again."""
    dice = random.Random(seed)
    kinds = [FAULTS[name] for name in names]
    chosen = dice.sample(kinds, min(count, len(kinds)))
    chosen += dice.choices(kinds, [kind.weight or 1e-9 for kind in kinds], k=count - len(chosen))
    steps = [(dice.uniform(*kind.window), kind) for kind in chosen]
    return [(when, kind, random.Random(dice.random())) for when, kind in sorted(steps, key=lambda step: step[0])]


@asynccontextmanager
async def caught(world, statement, inside=False):
    """The replica whose statement sprang a trap, and the link that carried it."""
    trap = Trap(statement, inside)
    # Two lanes set traps, and a proxy holds one.
    while any(replica.link.trap for replica in world.replicas):
        await asyncio.sleep(0.05)
    for replica in world.replicas:
        replica.link.trap = trap
    try:
        link = await trap.sprung
    finally:
        for replica in world.replicas:
            replica.link.trap = None
    try:
        yield next(replica for replica in world.replicas if replica.link is link.proxy), link
    finally:
        trap.release.set()


@fault("operator", 5, FIRST_HALF)
async def kill_leader(round, dice):
    await (await round.world.leader()).end()


@fault("operator", 4, FIRST_HALF)
async def terminate_leader(round, dice):
    await (await round.world.leader()).end(gracefully=True)


@fault("operator", 1, FIRST_HALF)
async def kill_both(round, dice):
    for replica in round.world.replicas:
        await replica.end()


@fault("operator", 2, FIRST_HALF)
async def kill_inside_transaction(round, dice):
    async with caught(round.world, DECISION, inside=True) as (replica, link):
        await replica.end()
        link.cut()


@fault("operator", 2, FIRST_HALF)
async def kill_after_commit(round, dice):
    async with caught(round.world, DECISION) as (replica, _):
        await replica.end()


@fault("operator", 5)
async def freeze_leader(round, dice):
    with (await round.world.leader()).frozen():
        await asyncio.sleep(dice.uniform(3, 10))


@fault("operator", 1)
async def freeze_past_claims(round, dice):
    """It wakes with results for tasks that another has claimed again."""
    with (await round.world.leader()).frozen():
        await asyncio.sleep(dice.uniform(33, 38))


@fault("operator", 3)
async def freeze_inside_transaction(round, dice):
    async with caught(round.world, DECISION, inside=True) as (replica, _):
        with replica.frozen():
            await asyncio.sleep(dice.uniform(5, 10))


@fault("database", 4)
async def crash_postgres(round, dice):
    round.world.ledger.kill()
    await asyncio.sleep(dice.uniform(0, 3))
    await uninterrupted(round.world.ledger.start)


@fault("database", 2)
async def restart_postgres(round, dice):
    await uninterrupted(round.world.ledger.stop)
    await uninterrupted(round.world.ledger.start)


@fault("database", 4)
async def cut_connections(round, dice):
    for proxy in (round.world.app_link, *(replica.link for replica in round.world.replicas)):
        proxy.cut()


@fault("database", 2)
async def silence_connections(round, dice):
    links = (await round.world.leader()).link.silence()
    await asyncio.sleep(dice.uniform(3, 8))
    for link in links:
        link.cut()


@fault("database", 7)
async def lose_answer_to_decision(round, dice):
    async with caught(round.world, DECISION):
        pass


@fault("database", 5)
async def lose_answer_to_facts(round, dice):
    async with caught(round.world, FACTS):
        pass


@fault("database", 2)
async def fill_volume(round, dice):
    """Until Postgres has said that it is full, and then for a while."""
    ledger, ballast = round.world.ledger, round.world.volume / "ballast"

    def refusals():
        return ledger.process.log.read_text().count(os.strerror(errno.ENOSPC))

    def fill():
        with ballast.open("ab") as file:
            space = os.statvfs(ballast)
            if room := space.f_bavail * space.f_frsize:
                try:
                    os.posix_fallocate(file.fileno(), file.tell(), room)
                except OSError as error:  # Postgres took some meanwhile
                    if error.errno != errno.ENOSPC:
                        raise

    before = refusals()
    try:
        while ledger.process.running and refusals() == before:
            await asyncio.to_thread(fill)
            await asyncio.sleep(0.2)
        await asyncio.sleep(dice.uniform(2, 6))
    finally:
        ballast.unlink(missing_ok=True)
    if not ledger.process.running:
        await uninterrupted(ledger.start)


@fault("cluster", 0, (0.55, 0.6))
async def stop_api_server(round, dice):
    """Once, and after the kills, so that there is a leader that has to work through it."""
    await uninterrupted(round.world.plane.stop)
    await asyncio.sleep(min(LONG_OUTAGE, round.seconds / 6))
    await uninterrupted(round.world.plane.start)


@fault("cluster", 1)
async def expire_watches(round, dice):
    """A restarted API server has forgotten what a watch missed, here a deletion, and answers 410."""
    world, name = round.world, dice.choice(workload.DELETED)
    world.api_link.refusing = True
    world.api_link.cut()
    version = json.loads(await kubectl(round, "get", "--raw", _REFLEXES))["metadata"]["resourceVersion"]
    await kubectl(round, "delete", "reflex", name)
    await uninterrupted(world.plane.stop)
    await uninterrupted(world.plane.start)
    watch = f"{_REFLEXES}?watch=1&timeoutSeconds=5&resourceVersion={version}"
    while (answer := await asyncio.to_thread(world.kube.run, "get", "--raw", watch)).returncode:
        await asyncio.sleep(0.5)  # its cache is not filled yet
    assert '"code":410' in answer.stdout, answer.stdout
    world.api_link.refusing = False
    await asyncio.sleep(dice.uniform(2, 5))
    await apply(round, name)


@fault("cluster", 2)
async def silence_watches(round, dice):
    round.world.api_link.silence()


@fault("cluster", 5)
async def delete_lease(round, dice):
    await kubectl(round, "delete", "lease", "tide", "--ignore-not-found", "--wait=false")


@fault("cluster", 4)
async def edit_reflex(round, dice):
    for name in dice.sample(sorted(round.world.reflexes), 4):
        await apply(round, name, params={"edition": dice.randrange(10**9)})


@fault("cluster", 2)
async def break_reflex(round, dice):
    """The last good version must go on."""
    name = dice.choice([*workload.SCHEDULES, *workload.LISTENERS])
    await apply(round, name, effect={"handler": {"name": "missing"}})
    await asyncio.sleep(dice.uniform(1, 5))
    await apply(round, name)


@fault("cluster", 3)
async def suspend_reflex(round, dice):
    name = dice.choice(workload.SUSPENDED)
    await apply(round, name, suspend=True)
    await asyncio.sleep(dice.uniform(0, 5))
    await apply(round, name)


@fault("cluster", 3)
async def recreate_reflex(round, dice):
    name = dice.choice(workload.DELETED)
    await kubectl(round, "delete", "reflex", name)
    await asyncio.sleep(dice.uniform(0, 5))
    await apply(round, name)


async def kubectl(round, *arguments):
    return await asyncio.to_thread(round.world.kube, *arguments)


async def apply(round, name, **changes):
    document = round.world.reflexes[name]
    await asyncio.to_thread(round.world.kube.apply, document | {"spec": document["spec"] | changes})


@fault("clock", 3)
async def step_clock_forward(round, dice):
    """It stays there, so the replicas' clocks differ from then on."""
    (await round.world.leader()).skew(dice.randint(5, MAX_SKEW))


@fault("clock", 3)
async def step_clock_back(round, dice):
    # Never to before the Reflexes were armed, since a fact of that time is not theirs.
    seconds = min(dice.randint(5, MAX_SKEW), int(time.time() - round.world.armed_at))
    (await round.world.leader()).skew(-seconds)


async def misbehave(how, round, dice):
    await round.senders.deliver("unruly", {"id": dice.randrange(10**15), "how": how})


for how in ("hang", "block", "ignore-cancellation", "huge", "not-json"):
    fault("handler", 2, name=f"handler-{how}")(partial(misbehave, how))
