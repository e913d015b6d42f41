"""The kinds that need nothing outside, through the engine."""

import logging
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tide_core import Effect, MemoryStore, Tide
from tide_operator.effects import EffectSpec
from tide_operator.effects.handler import HandlerError, find_handlers
from tide_operator.selections import SelectSpec
from tide_operator.wiring import wire

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def reflex(id, effect, select=None, identity="a", **more):
    document = {"id": id, "identity": identity, "intent": "Test.", "trigger": {"manual": {}}, **more}
    document["effect"] = EffectSpec.model_validate(effect).call()
    return document | ({"select": SelectSpec.model_validate(select).selection()} if select else {})


async def engine(*reflexes, **options):
    effects, select = wire(**options)
    tide = Tide(store=MemoryStore(), effects=effects, select=select)
    return tide, await tide.load(reflexes, at=NOW, isolate=True)


async def tasks_after(tide, id, now=NOW, fire=None):
    if fire:
        await tide.fire(fire, now=now)
    while (await tide.advance(now=now)).moved:
        pass
    return sorted(await tide.ledger.tasks(reflex_id=id), key=lambda task: task.seq)


async def test_logs_each_item(caplog):
    caplog.set_level(logging.INFO, "tide.effect.log")
    select = {"items": "${params.regions}", "unitKey": "value"}
    tide, _ = await engine(
        reflex("r", {"log": {"message": "100% ${row.value}"}}, select, params={"regions": ["eu", 2]})
    )
    assert [task.output for task in await tasks_after(tide, "r", fire="r")] == [
        {"message": "100% eu"},
        {"message": "100% 2"},
    ]
    assert sorted((record.reflex, record.message) for record in caplog.records) == [("r", "100% 2"), ("r", "100% eu")]


async def test_items_that_are_no_list_skip_the_run():
    tide, _ = await engine(reflex("r", {"log": {"message": "a"}}, {"items": "${params}", "mode": "batch"}))
    await tasks_after(tide, "r", fire="r")
    (run,) = await tide.ledger.runs()
    assert (run.state, "select.items must give a list" in run.note) == ("skipped", True)


async def test_emits_later_and_once():
    emit = {"signal": "due", "payload": {"n": "${1 + 1}"}, "after": "${'3' + 'd'}", "dedupeKey": "${7}"}
    listener = reflex("listen", {"log": {"message": "${fact.payload.n}"}}, trigger={"fact": {"signal": "due"}})
    tide, _ = await engine(reflex("r", {"emit": emit}), listener)
    for _ in range(2):
        assert await tasks_after(tide, "listen", fire="r") == []
    assert [task.output for task in await tasks_after(tide, "listen", NOW + timedelta(3))] == [{"message": 2}]


async def test_a_wrong_emit_fails_at_once():
    tide, _ = await engine(reflex("r", {"emit": {"entity": "a", "op": "insert", "after": "${'soon'}"}}))
    (task,) = await tasks_after(tide, "r", fire="r")
    assert (task.state, "is not a duration" in task.error) == ("failed", True)


async def test_the_graph_knows_what_each_kind_can_cause():
    sql = {"connection": {"secretKeyRef": {"name": "db", "key": "uri"}}, "statement": "select 1"}
    _, report = await engine(
        reflex("loop", {"emit": {"entity": "a", "op": "insert"}}, trigger={"fact": {"entity": "a"}}),
        reflex("sql", {"sql": sql}),
        reflex("declared", {"sql": sql, "writes": []}),
        reflex("log", {"log": {"message": "a"}}),
    )
    assert [(refusal.id, refusal.code) for refusal in report.refused] == [("loop", "unguarded_cycle")]
    assert report.blind == ["sql"]


async def test_offline_nothing_is_sent():
    tide, _ = await engine(reflex("r", {"http": {"url": "http://nowhere.invalid"}}))
    (task,) = await tasks_after(tide, "r", fire="r")
    assert (task.state, "needs a cluster" in task.error) == ("failed", True)


async def echo(input, ctx):
    return input


async def test_a_confined_handler_exists_only_in_its_namespaces():
    call = {"handler": {"name": "log", "input": {"n": "${1 + 1}"}}}
    options = {"handlers": {"log": Effect(run=echo)}, "confine": {"log": ["a"]}}
    tide, report = await engine(reflex("r", call), reflex("theirs", call, identity="b"), **options)
    assert [(refusal.id, refusal.code) for refusal in report.refused] == [("theirs", "unknown_effect")]
    assert [task.output for task in await tasks_after(tide, "r", fire="r")] == [{"n": 2}]
    with pytest.raises(HandlerError, match="cannot confine lgo"):
        wire(handlers=options["handlers"], confine={"lgo": ["a"]})


def test_finds_handlers_in_entry_points_and_modules(tmp_path, monkeypatch):
    head = "from tide_core import Effect\n"
    files = {
        "handlers_one.py": head + "send = Effect(run=print)",
        "handlers_two.py": head + "effects = {'send-mail': Effect(run=print)}",
        "handlers_again.py": head + "send = Effect(run=len)",
        "handlers_bare.py": "effects = {'send': print}",
        "handlers_none.py": "",
        "shop-1.dist-info/METADATA": "Name: shop",
        "shop-1.dist-info/entry_points.txt": "[tide.effects]\nrefund = handlers_one:send",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    assert list(find_handlers(["handlers_one", "handlers_two"])) == ["refund", "send", "send-mail"]
    for modules, words in (
        (["handlers_one", "handlers_again"], "both have a handler send"),
        (["handlers_bare"], "wrap it in"),
        (["handlers_none"], "has no handlers"),
        (["handlers_one.py"], "name a module"),
    ):
        with pytest.raises(HandlerError, match=words):
            find_handlers(modules)
