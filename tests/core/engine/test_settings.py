"""A setting that cannot work is refused when it is given, not when it is first used."""

import pytest

from tests.core.engine.harness import refused
from tide_core import Driver, MemoryStore, Retention, Tide


@pytest.mark.parametrize(
    "setting", [{"lease": "0s"}, {"lease": "soon"}, {"max_chain_depth": -1}, {"max_fan_out": "many"}], ids=str
)
def test_of_an_engine(setting):
    with refused("invalid_request", next(iter(setting))):
        Tide(store=MemoryStore(), effects={}, **setting)


@pytest.mark.parametrize(
    "setting", [{"max_attempts": 0}, {"grace": "soon"}, {"retention": Retention(runs="a while")}], ids=str
)
def test_of_a_driver(setting):
    with refused("invalid_request", next(iter(setting))):
        Driver(Tide(store=MemoryStore(), effects={}), **setting)
