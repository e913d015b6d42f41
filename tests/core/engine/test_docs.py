import ast
import inspect
import re
from typing import get_args

import pytest
import yaml

from tests.core.engine.harness import rows
from tests.support import ROOT
from tests.support.docs import blocks
from tide_core import Driver, Effect, Store, Tide
from tide_core.errors import Code
from tide_core.ledger import Ledger
from tide_core.model.ledger import RunState, TaskState
from tide_core.model.reports import EventKind

LIBRARY = (ROOT / "docs/library.md").read_text(encoding="utf-8")


async def test_the_library_s_examples_hold(database):
    names = {"dsn": database}
    for code in blocks("library.md", "python"):
        await eval(compile(code, "library.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)


async def test_the_chain_makes_what_the_page_says(rig):
    async def due(query, ctx):
        return [row | {"email": "ada@example.com"} for row in rows(2)]

    async def succeed(input, ctx):
        pass

    rig.configure(effects=dict.fromkeys(("charge", "send"), Effect(succeed, writes=[])), select=due)
    await rig.load(*yaml.safe_load(*blocks("concepts.md", "yaml")))
    await rig.follow("1d")
    assert [(run.reflex_id, run.done) for run in await rig.runs()] == [("charge-due", 2), *[("receipt", 1)] * 2]
    assert [fact.name for fact in await rig.facts()] == ["charged"] * 2


def test_the_diagrams_have_every_state():
    for diagram, states in zip(blocks("concepts.md", "mermaid"), (RunState, TaskState), strict=True):
        assert set(re.findall(r"--> (\w+)", diagram)) == set(get_args(states))


@pytest.mark.parametrize("public", [Tide, Ledger, Driver, Store])
def test_the_reference_has_every_method(public):
    names = [name for name, _ in inspect.getmembers(public, inspect.isfunction) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", LIBRARY)] == []


def test_the_reference_has_every_setting_event_and_error():
    settings = (name for each in (Tide, Driver, Effect) for name in inspect.signature(each).parameters)
    names = {*settings, *get_args(EventKind), *get_args(Code)} - {"tide"}
    assert [name for name in names if f"`{name}`" not in LIBRARY] == []
