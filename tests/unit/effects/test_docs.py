from datetime import UTC, datetime

import pytest
import yaml

from tests.support.docs import blocks
from tests.support.kube import reflex
from tide_core import MemoryStore, Tide
from tide_operator.resources.reflex import translate
from tide_operator.settings import Settings
from tide_operator.wiring import wire


@pytest.mark.parametrize("block", blocks("effects.md", "yaml"), ids=lambda block: "-".join(block.split()[:2]))
async def test_each_effect_and_selection_loads(block):
    module = {}
    exec(*blocks("effects.md", "python"), module)
    effects, select = wire(handlers=module["effects"])
    manifest = reflex("shown", trigger={"fact": {"signal": "order"}}, **yaml.safe_load(block))
    report = await Tide(store=MemoryStore(), effects=effects, select=select).load(
        [translate(manifest)], at=datetime.now(UTC)
    )
    assert (report.loaded, report.blind) == (["default/shown"], [])


def test_the_egress_values_are_valid():
    assert len(Settings.model_validate(yaml.safe_load(*blocks("security.md", "yaml"))).egress.allow) == 3
