"""Handlers: what they are told, what they may return, and how they are retried."""

import asyncio
import math
from contextlib import suppress
from datetime import timedelta

import pytest

from tests.core.engine.harness import EACH, NO_RETRY, START, fail, hold, ignore_cancellation, on, reflex, refused
from tide_core import PermanentError, RetryAfter, version_of


def raising(error):
    def handler(call):
        raise error

    return handler


@pytest.mark.parametrize(
    ("retry", "seconds"),
    [
        ({}, [0, 60, 180, 420]),
        ({"max": 0}, [0]),
        ({"max": 2, "backoff": "fixed", "base": "10s"}, [0, 10, 20]),
        ({"max": 4, "base": "10s", "maxDelay": "25s"}, [0, 10, 30, 55, 80]),
    ],
)
async def test_a_handler_that_always_raises(rig, retry, seconds):
    rig.handler = fail
    await rig.load(reflex(policy={"retry": retry}))
    await rig.send()
    await rig.follow("1d")
    task, run = await rig.task(), await rig.run()
    assert [(call.ctx.now - START).seconds for call in rig.calls] == seconds
    assert (task.state, task.attempt, task.error) == ("failed", len(seconds), "RuntimeError: boom")
    assert (run.state, run.total, run.done, run.failed) == ("settled", 1, 0, 1)


async def test_a_permanent_error_is_not_retried(rig):
    rig.handler = raising(PermanentError("card stolen"))
    await rig.load(reflex())
    await rig.send()
    await rig.follow("1d")
    assert len(rig.calls) == 1
    assert "card stolen" in (await rig.task()).error


async def test_a_handler_can_ask_for_a_wait(rig):
    rig.handler = raising(RetryAfter(timedelta(seconds=7)))
    await rig.load(reflex(policy={"retry": {"max": 2}}))
    await rig.send()
    await rig.follow("1d")
    assert [(call.ctx.now - START).seconds for call in rig.calls] == [0, 7, 14]


async def test_an_absurd_wait_stops_nothing(rig):
    rig.handler = raising(RetryAfter(timedelta.max))
    await rig.load(reflex())
    await rig.send()
    await rig.settle()
    assert (await rig.task()).state == "retrying"


@pytest.mark.parametrize("error", [SystemExit(1), asyncio.CancelledError(), RuntimeError("\0\ud800" + "x" * 10**6)])
async def test_whatever_a_handler_raises_is_a_failed_attempt(rig, error):
    rig.handler = raising(error)
    await rig.load(reflex(policy=NO_RETRY))
    await rig.send()
    await rig.settle()
    task = await rig.task()
    assert task.state == "failed"
    assert task.error.startswith(type(error).__name__)
    assert len(task.error) < 10_000


async def test_a_handler_that_returns_is_done_whatever_it_returns(rig):
    loop = []
    loop.append(loop)
    exact = [None, False, "", {"error": "no"}, 2**63 - 1, "é😀", 0.1]
    mended = {"\ufffd": "a\0\ud800", "nan": math.nan, "[cut]": "x" * 2**21, "not JSON": object()}
    outputs = [*exact, *mended.values(), loop, list(range(10**6)), {1: b"\xff"}, 10**5000, "\1" * 2**19]
    rig.handler = lambda call: outputs[call.input]
    await rig.load(reflex(input="${fact.payload}"))
    await rig.tide.ingest_many(rig.fact("go", number) for number in range(len(outputs)))
    await rig.settle()
    tasks = await rig.tasks()
    assert [(task.state, task.attempt) for task in tasks] == [("done", 1)] * len(outputs)
    assert [task.output for task in tasks[: len(exact)]] == exact
    for mark, task in zip(mended, tasks[len(exact) :], strict=False):
        assert mark in task.output
    assert all(len((task.output_json or "").encode()) <= 2**20 for task in tasks)


async def test_the_context_and_a_task_key_that_never_changes(rig):
    rig.configure(actor=lambda identity: f"actor of {identity}")
    rig.handler = fail
    await rig.load(reflex(identity="acme", select=EACH, input="${task}", policy={"retry": {"max": 1}}))
    fact = await rig.send([{"id": "u1"}], identity="acme")
    await rig.follow("1h")
    run, task, key = await rig.run(), await rig.task(), f"a:fact:{fact.id}:u1"
    assert rig.inputs == [{"key": key, "attempt": 1}, {"key": key, "attempt": 2}]
    for number, ctx in enumerate((call.ctx for call in rig.calls), 1):
        assert (ctx.reflex_id, ctx.run_id, ctx.task_id, ctx.task_key) == ("a", run.id, task.id, key)
        assert (ctx.attempt, ctx.depth, ctx.actor) == (number, 0, "actor of acme")


async def test_a_pushed_fix_reaches_the_next_retry(rig):
    rig.handler = lambda call: fail(call) if call.input == "broken" else None
    await rig.load(broken := reflex(input="broken"))
    await rig.send()
    await rig.settle()
    await rig.load(fixed := reflex(input="fixed"))
    await rig.follow("1m")
    run, task = await rig.run(), await rig.task()
    assert (rig.inputs, task.state, task.error) == (["broken", "fixed"], "done", None)
    assert (run.version, task.version) == (version_of(broken), version_of(fixed))


async def test_an_input_that_cannot_be_rendered_fails_the_attempt_and_no_other_reflex(rig):
    await rig.load(reflex(input={"to": "${fact.payload.missing}"}), reflex("b"))
    await rig.send()
    await rig.settle()
    task = await rig.task("a")
    assert (task.state, await rig.results("b")) == ("retrying", ["Succeeded"])
    assert "missing" in task.error


async def test_a_handler_that_changes_its_input_changes_no_other_s(rig):
    def spoil(call):
        seen = [len(part) for part in call.input.values()]
        for part in call.input.values():
            part.append("spoilt")
        return seen

    rig.handler = spoil
    input = {"constant": [1], "param": "${params.list}", "fact": "${fact.payload}"}
    await rig.load(reflex(params={"list": [1]}, select=EACH, input=input, policy={"concurrency": 2}))
    await rig.send([{"id": number} for number in range(5)])
    await rig.settle()
    assert [task.output for task in await rig.tasks()] == [[1, 1, 5]] * 5


async def swallows_cancellation(call):
    with suppress(asyncio.CancelledError):
        await asyncio.Future()


@pytest.mark.parametrize("handler", [hold, swallows_cancellation, ignore_cancellation])
async def test_a_timeout_fails_the_attempt(rig, impatient, handler):
    rig.handler = handler
    await rig.load(reflex(policy={"timeout": "10ms"}))
    await rig.send()
    await rig.advance()
    task, ctx = await rig.task(), rig.calls[0].ctx
    assert (task.state, task.error) == ("retrying", "timed out after 10ms")
    assert (ctx.stopped, ctx.handing_over) == ("timeout", False)


async def test_a_timeout_of_zero_is_no_limit(rig):
    rig.handler = lambda call: asyncio.sleep(0.02)
    await rig.load(reflex(policy={"timeout": "0s"}))
    await rig.send()
    await rig.advance()
    assert await rig.results() == ["Succeeded"]


async def test_emitted_facts_commit_with_a_successful_attempt_or_not_at_all(rig):
    def handler(call):
        call.ctx.emit({"kind": "signal", "name": "sent", "payload": call.ctx.attempt})
        return fail(call) if call.ctx.attempt == 1 else None

    rig.handler = handler
    await rig.load(reflex(identity="acme"))
    await rig.send(identity="acme")
    await rig.follow("1h")
    _, emitted = await rig.facts()
    assert (emitted.payload, emitted.identity, emitted.depth) == (2, "acme", 1)
    assert (emitted.at, emitted.cause) == (START + timedelta(seconds=60), f"task:{(await rig.task()).id}")
    with refused("invalid_fact"):
        rig.calls[-1].ctx.emit({"kind": "signal", "name": "too late"})


@pytest.mark.parametrize(
    "fact", [{"kind": "signal"}, {"kind": "manual", "target": "a"}, {"kind": "signal", "name": "tide.failed"}, "text"]
)
async def test_a_malformed_fact_raises_in_the_handler(rig, fact):
    def handler(call):
        with refused("invalid_fact"):
            call.ctx.emit(fact)

    rig.handler = handler
    await rig.load(reflex())
    await rig.send()
    await rig.settle()
    assert (await rig.results(), len(await rig.facts())) == (["Succeeded"], 1)


async def test_then_emits_on_success_with_the_output(rig):
    rig.handler = lambda call: {"paid": True, "id": 7} if call.ctx.reflex_id == "a" else None
    then = [
        {"when": "output.paid", "emit": {"signal": "paid", "payload": "${output.id}", "after": "1h"}},
        {"when": "!output.paid", "emit": {"signal": "declined"}},
        {"emit": {"entity": "invoices", "op": "update", "row": {"id": "${output.id}"}, "dedupeKey": "${output.id}"}},
    ]
    await rig.load(reflex(then=then), reflex("b", on("paid"), input="${fact.payload}"))
    await rig.send()
    await rig.send()
    await rig.follow("59m")
    assert [fact.row for fact in await rig.facts("write")] == [{"id": 7}]
    assert await rig.runs("b") == []
    await rig.follow("1m")
    assert rig.inputs[2:] == [7, 7]
    assert "declined" not in {fact.name for fact in await rig.facts()}


async def test_a_then_that_raises_fails_the_task_without_repeating_the_effect(rig):
    rig.handler = lambda call: {"id": 7}
    await rig.load(reflex(then=[{"emit": {"signal": "one"}}, {"emit": {"signal": "two", "payload": "${output.no}"}}]))
    await rig.send()
    await rig.follow("1d")
    task = await rig.task()
    assert (task.state, task.attempt, task.output) == ("failed", 1, {"id": 7})
    assert len(await rig.facts()) == 1
