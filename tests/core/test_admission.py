import random
from itertools import pairwise

import pytest

from tide_core.admission import Admission, Rejected
from tide_core.effect import Effect
from tide_core.errors import TideError
from tide_core.graph import MAX_CYCLES, Edge
from tide_core.model.reflex import Reflex
from tide_core.templates import CelTransform


async def nothing(input, ctx):
    return None


EFFECTS = {"quiet": Effect(nothing, writes=[]), "blind": Effect(nothing), "ping": Effect(nothing, emits=["ping"])}
DAILY = {"cron": {"schedule": "@daily"}}
WRITE = {"fact": {"entity": "orders"}}
SIGNAL = {"fact": {"signal": "s"}}
EACH = {"select": {"query": 1, "unitKey": "id"}}
BATCH = {"select": {"query": 1, "mode": "batch"}}
COALESCE = {"policy": {"coalesce": {"window": "1s"}}}


def reflex(id, trigger=None, effect=None, **more):
    effect = {"name": "quiet", **(effect or {})}
    return {"id": id, "intent": "Test.", "trigger": trigger or {"manual": {}}, "effect": effect, **more}


def relay(id, hears, *says, **more):
    return reflex(id, {"fact": {"signal": hears}}, {"emits": list(says)}, **more)


def follower(id, target, **more):
    return reflex(id, {"fact": {"run": target}}, **more)


def admit(documents, after=None, isolate=True, effects=EFFECTS):
    """Each call is a restart: only the stored definitions carry over."""
    return Admission(effects, CelTransform(), True).admit(documents, after.definitions if after else {}, isolate)


def codes(admitted):
    return {refusal.id: refusal.code for refusal in admitted.report.refused}


def test_without_isolate_all_reasons_are_raised():
    documents = [reflex("a", effect={"name": "quite"}), reflex("b"), reflex("b"), follower("c", "x"), {"id": 1}, "text"]
    with pytest.raises(TideError, match="did you mean") as caught:
        admit([*documents, follower("d", "a")], isolate=False)
    assert caught.value.code == "unknown_effect"
    assert {refusal.id: refusal.code for refusal in caught.value.refused} == {
        "a": "unknown_effect",
        "b": "duplicate_reflex",
        "c": "unknown_reflex",
        "reflexes[4]": "invalid_reflex",
        "reflexes[5]": "invalid_reflex",
    }


@pytest.mark.parametrize(
    ("trigger", "more", "offered"),
    [
        (DAILY, {}, "occurrence"),
        (DAILY, EACH, "occurrence row"),
        (None, {}, "fact"),
        (SIGNAL, COALESCE, "fact facts"),
        (WRITE, {}, "fact row"),
        (WRITE, BATCH, "fact rows"),
    ],
)
def test_variables_of_an_input(trigger, more, offered):
    names = ["params", "now", "task", "occurrence", "fact", "facts", "row", "rows", "output"]
    admitted = admit([reflex(name, trigger, {"input": f"${{{name}}}"}, **more) for name in names])
    assert admitted.report.loaded == ["params", "now", "task", *offered.split()]


@pytest.mark.parametrize(
    ("trigger", "more", "field"),
    [
        (SIGNAL, {"when": "size(facts) > 1", **COALESCE}, "when"),
        (SIGNAL, {"when": "row.id", **EACH}, "when"),
        (SIGNAL, {"policy": {"coalesce": {"window": "1s", "key": "${facts}"}}}, "policy.coalesce.key"),
        (SIGNAL, {"policy": {"concurrencyKey": "${task.key}", "concurrency": 1}}, "policy.concurrencyKey"),
        (DAILY, {"select": {"query": {"a": ["${row}"]}, "unitKey": "id"}}, "select.query.a[0]"),
        (DAILY, {"effect": {"then": [{"emit": {"signal": "s", "payload": "${fact}"}}]}}, "effect.then[0].emit.payload"),
    ],
)
def test_a_variable_out_of_place_names_the_field(trigger, more, field):
    [refusal] = admit([reflex("a", trigger, **more)]).report.refused
    assert refusal.message.startswith(f"{field}: ")
    assert "there is no variable" in refusal.message


def test_then_is_compiled_and_declared():
    emit = {"signal": "s", "payload": {"n": "${output.n}", "none": None}, "dedupeKey": "${task.key}"}
    admitted = admit([reflex("a", effect={"name": "blind", "then": [{"when": "params.on", "emit": emit}]})])
    compiled = admitted.reflexes["a"]
    assert (compiled.uses, compiled.emits, admitted.report.blind) == ({"params", "output", "task"}, ("s",), [])
    rendered = compiled.then[0].body({"output": {"n": 1}, "task": {"key": "k"}})
    assert rendered == {"signal": "s", "payload": {"n": 1, "none": None}, "dedupeKey": "k"}


def test_a_selection_needs_a_host_that_selects():
    with pytest.raises(TideError, match="select: this host offers no selection"):
        Admission(EFFECTS, CelTransform(), False).admit([reflex("a", **EACH)], {}, False)


def test_effects_can_depend_on_the_identity():
    documents = [reflex("a", identity="x"), reflex("b", identity="y")]
    assert codes(admit(documents, effects=lambda who: EFFECTS if who == "x" else {})) == {"b": "unknown_effect"}


@pytest.mark.parametrize("bad", [reflex("a", effect={"name": "gone"}), {"id": "a"}, Rejected("a", "no")])
def test_a_refused_edit_keeps_the_last_accepted_definition(bad):
    first = admit([reflex("a", DAILY)])
    second = admit([bad], admit([bad], first))
    assert list(codes(second)) == second.report.loaded == ["a"]
    assert second.reflexes["a"].version == first.reflexes["a"].version


def test_disabling_takes_effect_in_a_refused_edit_and_can_be_undone():
    off = admit([{"id": "a", "enabled": False}], admit([reflex("a")]))
    assert not off.reflexes["a"].reflex.enabled
    assert admit([{"id": "a"}], off).reflexes["a"].reflex.enabled


def test_edges():
    update = {"then": [{"emit": {"entity": "orders", "op": "update", "row": {}}}]}
    graph = admit(
        [
            reflex("insert", {"fact": {"entity": "orders", "op": "insert"}}, update),
            reflex("any", WRITE, {"name": "ping"}),
            reflex("writer", effect={"name": "ping", "writes": ["orders"], "emits": []}),
            relay("listener", ["ping", "tide.failed"]),
            relay("stranger", "ping", identity="other"),
            follower("after", "any", effect={"name": "blind"}),
        ]
    ).graph
    assert graph.edges == [
        Edge("any", "after", "run", "any"),
        Edge("any", "listener", "signal", "ping"),
        Edge("insert", "any", "write", "orders"),
        Edge("writer", "any", "write", "orders"),
        Edge("writer", "insert", "write", "orders"),
    ]
    assert (graph.cycles, graph.blind) == ([], ["after"])
    assert set(graph.downstream(["insert"])) == {"any", "after", "listener"}


def test_two_reflexes_that_watch_each_others_runs():
    with pytest.raises(TideError, match="a → b → a") as caught:
        admit([follower("a", "b"), follower("b", "a")], isolate=False)
    assert caught.value.code == "unguarded_cycle"
    report = admit([follower("a", "b"), follower("b", "a", when="fact.stats.failed > 0")], isolate=False).report
    assert (report.loaded, report.cycles) == (["a", "b"], [["a", "b"]])


def test_an_unguarded_loop_inside_a_guarded_tangle():
    admitted = admit([relay("a", "x", "y"), relay("b", "y", "x", "z"), relay("c", "z", "x", when="fact.payload")])
    assert codes(admitted) == {"a": "unguarded_cycle", "b": "unguarded_cycle"}


def test_only_the_change_that_closes_a_loop_is_refused():
    first = admit([relay("a", "x", "y"), relay("b", "y")])
    second = admit([{**relay("a", "x", "y"), "intent": "Reworded."}, relay("b", "y", "x")], first)
    assert codes(second) == {"b": "unguarded_cycle"}
    assert (second.reflexes["a"].reflex.intent, second.reflexes["b"].emits) == ("Reworded.", ())


def test_a_definition_that_comes_back_cannot_close_a_loop():
    first = admit([relay("a", "x", "y")])
    assert codes(admit([{"id": "a"}, relay("b", "y", "x")], first)) == {"a": "invalid_reflex", "b": "unguarded_cycle"}


def test_an_effect_that_starts_to_declare_a_loop():
    documents = [reflex("a", {"fact": {"signal": "ping"}})]
    admitted = admit(documents, admit(documents), effects={"quiet": EFFECTS["ping"]})
    assert (codes(admitted), admitted.report.loaded) == ({"a": "unguarded_cycle"}, [])


def test_a_running_listener_outlives_what_it_watches():
    first = admit([reflex("a"), follower("b", "a")])
    second = admit([follower("d", "c"), follower("b", "a"), follower("c", "a")], first)
    assert codes(second) == {"c": "unknown_reflex", "d": "unknown_reflex"}
    assert [warning.id for warning in second.report.warnings] == second.report.loaded == ["b"]


def test_runs_of_another_identity_are_unknown():
    assert codes(admit([reflex("a", identity="x"), follower("b", "a")])) == {"b": "unknown_reflex"}


def test_unchanged_reflexes_are_not_compiled_again():
    admission = Admission(EFFECTS, CelTransform(), True)
    model, document = Reflex.model_validate(reflex("a")), reflex("b", params={"n": 1})
    first = admission.admit([model, document], {}, True)
    second = admission.admit([model, document], first.definitions, True)
    assert second.reflexes["a"] is first.reflexes["a"]
    assert second.reflexes["b"].input is first.reflexes["b"].input
    document["params"]["n"] = True
    assert admission.admit([document], {}, True).reflexes["b"].version != first.reflexes["b"].version


def test_a_long_ring_and_a_dense_tangle():
    ring = [relay(f"r{n:04}", f"s{n}", f"s{(n + 1) % 3000}", when="fact.payload") for n in range(3000)]
    dense = [relay(f"d{n:04}", "all", "all", when="fact.payload") for n in range(3000)]
    graph = admit(ring + dense).graph
    assert [len(tangle) for tangle in graph.tangles] == [3000, 3000]
    assert len(graph.cycles) == MAX_CYCLES + 1


@pytest.mark.parametrize("seed", range(30))
def test_random_edits_never_leave_an_unguarded_loop(seed):
    rng, admitted = random.Random(seed), None
    for _ in range(5):
        documents = [
            relay(id, rng.choice("uvwxyz"), *rng.sample("uvwxyz", rng.randint(0, 2)), when=rng.choice([None, "now"]))
            for id in rng.sample("abcdefgh", 6)
        ]
        admitted = admit(documents, admitted)
        graph = admitted.graph
        steps = {(edge.source, edge.target) for edge in graph.edges}
        looping = {id for id in admitted.reflexes if id in graph.downstream([id])}
        assert looping == {id for tangle in graph.tangles for id in tangle} == {id for c in graph.cycles for id in c}
        assert all(len(set(c)) == len(c) and steps >= set(pairwise([*c, c[0]])) for c in graph.cycles)
        unguarded = graph.among(id for id, compiled in admitted.reflexes.items() if not compiled.guarded)
        assert not any(id in unguarded.downstream([id]) for id in looping)
