"""Facts that runs cause, and the limits on how far they go."""

from collections import Counter

import pytest

from tests.core.engine.harness import EACH, NO_RETRY, fail, on, reflex, rows


def emits(*signals):
    return [{"emit": {"signal": signal}} for signal in signals]


def echo(times, **rest):
    return reflex(when="true", then=emits(*["go"] * times), **rest)


async def test_a_chain_moves_at_least_one_hop_a_pass(rig):
    await rig.load(reflex(then=emits("next")), reflex("b", on("next")), reflex("c", {"fact": {"run": "b"}}))
    root = await rig.send()
    for hops in (1, 2, 3):
        await rig.advance()
        assert len(rig.calls) >= hops
    facts, task, run = await rig.facts(), await rig.task("a"), await rig.run("b")
    assert [(fact.depth, fact.cause) for fact in facts] == [(0, None), (1, f"task:{task.id}"), (2, f"run:{run.id}")]
    assert [call.ctx.depth for call in rig.calls] == [0, 1, 2]
    assert [fact.id for fact in await rig.tide.ledger.cause_chain(facts[2].id)] == [facts[2].id, facts[1].id, root.id]


@pytest.mark.parametrize(("failing", "woken"), [(False, ["any", "Succeeded"]), (True, ["any", "Failed"])])
async def test_a_run_fact_wakes_those_that_wait_for_its_result(rig, failing, woken):
    rig.handler = lambda call: fail(call) if failing and call.input == 1 else None
    listeners = [reflex(result, {"fact": {"run": "a", "result": result}}) for result in ("Succeeded", "Failed")]
    await rig.load(
        reflex(select=EACH, input="${row.id}", policy=NO_RETRY), reflex("any", {"fact": {"run": "a"}}), *listeners
    )
    await rig.send(rows(3))
    await rig.settle()
    (fact,) = await rig.facts("run")
    assert {run.reflex_id for run in await rig.runs()} == {"a", *woken}
    assert fact.stats == {"total": 3, "done": 3 - failing, "failed": int(failing), "cancelled": 0}
    assert (fact.document["reflex"], fact.document["runId"]) == ("a", (await rig.run("a")).id)


async def test_the_engine_s_own_facts_are_stored_only_if_someone_listens(rig):
    rig.handler = fail
    await rig.load(reflex(policy=NO_RETRY | {"staleAfter": "1m"}), reflex("b", on("tide.failed"), identity="other"))
    await rig.send()
    await rig.follow("1h")
    assert len(await rig.facts()) == 1


async def test_a_chain_that_is_too_deep_is_parked_and_can_be_let_through_once(rig):
    rig.configure(max_chain_depth=3)
    await rig.load(echo(1))
    await rig.send()
    await rig.follow("1d")
    ledger = rig.tide.ledger
    (parked,) = await ledger.facts(state="parked")
    assert (len(rig.calls), parked.depth, "max_chain_depth" in parked.note) == (4, 4, True)
    assert [await ledger.release_parked(parked.id) for _ in range(2)] == [True, False]
    await rig.settle()
    assert (len(rig.calls), [fact.depth for fact in await ledger.facts(state="parked")]) == (5, [5])


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_chain_that_doubles_stops_and_another_root_has_its_own_budget(rig, restarts):
    rig.configure(max_chain_facts=50)
    await rig.load(echo(2))
    for roots in (1, 2):
        await rig.send()
        while (await rig.advance()).moved:
            if restarts:
                await rig.restart(max_chain_facts=50)
        states = Counter(fact.state for fact in await rig.facts())
        assert states == {"delivered": 51 * roots, "parked": 52 * roots}


async def test_a_loop_of_runs_with_a_guard_that_never_ends_it_is_parked(rig):
    await rig.load(reflex("a", {"fact": {"run": "b"}}, when="true"), reflex("b", {"fact": {"run": "a"}}))
    await rig.fire("b")
    await rig.settle()
    assert (len(rig.calls), len(await rig.tide.ledger.facts(state="parked"))) == (25, 1)


async def test_a_host_can_continue_a_chain_but_not_another_tenant_s(rig):
    await rig.load(reflex(identity="acme"))
    root = await rig.send(identity="acme")
    await rig.settle()
    cause, ledger = f"task:{(await rig.task()).id}", rig.tide.ledger
    own = await rig.tide.ingest(rig.fact("reply"), identity="acme", cause=cause)
    foreign = await rig.tide.ingest(rig.fact("reply"), identity="bolt", cause=cause)
    assert (own.depth, [fact.id for fact in await ledger.cause_chain(own.id)]) == (1, [own.id, root.id])
    assert (foreign.depth, [fact.id for fact in await ledger.cause_chain(foreign.id)]) == (0, [foreign.id])


async def test_a_host_can_state_a_depth(rig):
    await rig.load(reflex())
    for depth in (24, 25):
        await rig.tide.ingest(rig.fact(), depth=depth)
    report = await rig.advance()
    assert (report.executed, report.parked) == (1, 1)
