"""Random lives: the two stores agree, and an engine that remembers behaves like one that has just read the store."""

import os
from contextlib import aclosing

import pytest

from tests.core.engine.machine import Machine
from tide_core import MemoryStore

SEEDS = range(int(os.environ.get("TIDE_TEST_SEEDS", "3")))
STEPS = 100


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_random_life(store, seed):
    # On Postgres the twin has the other store. In memory it has the same, and forgets.
    forgetful = isinstance(store, MemoryStore)
    seed = f"{seed} {forgetful}"
    async with aclosing(Machine(store, seed)) as one, aclosing(Machine(MemoryStore(), seed, forgetful)) as twin:
        await one.start()
        await twin.start()
        for number in range(STEPS):
            (*step, ledger), (*twin_step, twin_ledger) = await one.step(), await twin.step()
            assert (step, ledger - twin_ledger) == (twin_step, twin_ledger - ledger), f"step {number}"
        assert await one.finish() == await twin.finish()
        assert len(one.calls) > STEPS / 4
