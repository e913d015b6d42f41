import json

import jsonschema
import pytest

from tests.review.samples import NOW, daily, link, write
from tests.support import ROOT
from tests.support.kube import reflex
from tide_operator.review.documents import parse

ROWS = {"sql": {"connection": {"secretKeyRef": {"name": "db", "key": "uri"}}, "statement": "select 1"}, "unitKey": "id"}


def play(tide, *steps, **scenario):
    """The failures."""
    write("a.test.yaml", {"start": NOW, **scenario, "steps": list(steps)})
    result = tide("test", ".", "-o", "json")
    [outcome] = json.loads(result.out)
    assert result.code == bool(outcome["failures"])
    return outcome["failures"]


def expect(**expected):
    return {"expect": {"a": expected}}


def test_a_year_an_edit_and_downtime(tide):
    write("a.yaml", daily("a", "14:00")), write(".next/a.yaml", daily("a", "15:00"))
    assert not play(
        tide,
        {"until": "2026-03-20T14:10:00Z"},
        {"apply": [".next/a.yaml"]},
        {"wait": "25h"},
        expect(runs=[{"key": "2026-03-20"}, {"at": "2026-03-21T15:00:00Z"}]),
        {"down": "5d"},
        expect(runs=5),
        {"wait": "365d"},
        expect(runs=365, attempts=365),
    )


def test_results_by_unit_and_attempt(tide):
    write("a.yaml", reflex("a", select=ROWS, effect={"handler": {"name": "h"}, "emits": ["s"]}), link("b", "s"))
    results = [
        {"unit": 1, "error": "busy", "times": 2},
        {"unit": 2, "error": "no", "permanent": True},
        {"signals": [{"name": "s"}]},
    ]
    assert not play(
        tide,
        {"fire": {"reflex": "a"}},
        {"wait": "3m"},
        {"expect": {"a": {"attempts": 5, "runs": [{"result": "Failed", "done": 2, "failed": 1}]}, "b": {"runs": 2}}},
        rows={"a": [{"id": 1}, {"id": 2}, {"id": 3}]},
        results={"a": results},
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (expect(runs=2), "a.test.yaml:6:9: error: steps[1].expect.a.runs: expected 2, found 1"),
        (expect(runs=[]), "expected a list of 0, found 1"),
        (expect(runs=[{"result": "Failed"}]), 'runs[0].result: expected "Failed", found "Succeeded"'),
        (expect(inputs=[{"message": "b"}]), 'inputs[0].message: expected "b", found "a"'),
        (expect(inputs=[{"mesage": "a"}]), "no such key"),
        (expect(runs=[{"reslt": "Failed"}]), "steps[1].expect.a.runs[0].reslt: unknown key"),
        ({"expect": {"b": {"runs": 0}}}, "there is no Reflex 'b'"),
        ({"expect": {"a": {}}}, "checks nothing"),
        (expect(runs=1) | {"wait": "1h"}, "needs exactly one"),
    ],
)
def test_a_miss_names_its_line_and_what_was_found(tide, step, message):
    write("a.yaml", daily("a"))
    [failure] = play(tide, {"wait": "1d"}, step)
    assert message in failure


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"effect": {"log": {"message": "${fact.payload.id}"}}}, 'there is no key "id"'),
        ({"select": ROWS}, "gives no `rows` for its sql selection"),
        ({"polcy": {}}, "did you mean 'policy'"),
    ],
)
def test_a_failure_that_was_not_asked_for_fails_the_scenario(tide, spec, message):
    write("a.yaml", reflex("a", **spec))
    assert message in "".join(play(tide, {"fire": {"reflex": "a"}}, expect(attempts=0)))


def test_a_failure_can_be_expected(tide):
    write("a.yaml", link("a", "s", when="fact.payload.id > 1"))
    assert not play(tide, {"signal": {"name": "s"}}, expect(runs=[{"result": "Skipped", "reason": "error"}]))


def test_no_scenario_is_not_a_pass(tide):
    assert tide("test", ".").code == 1


def test_the_examples_fit_the_schema(tide):
    validator = jsonschema.Draft7Validator(json.loads(tide("schema", "--scenario").out))
    scenarios = [document.value for path in ROOT.glob("examples/*/tests/*") for document in parse(path.read_bytes())]
    assert scenarios
    assert all(validator.is_valid(scenario) for scenario in scenarios)
    assert not validator.is_valid(scenarios[0] | {"step": []})
