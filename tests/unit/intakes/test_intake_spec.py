import json

import pytest
from pydantic import ValidationError

from tests.support.cli import run_tide
from tests.support.kube import manifest
from tide_core.model.base import summarize
from tide_operator.resources.intake import IntakeSpec

REF = {"name": "hook", "key": "secret"}
OPEN = {"verify": {"scheme": "none"}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, "exactly one of webhook, postgres"),
        ({"webhook": {}}, "webhook.verify"),
        ({"webhook": {"verify": {"scheme": "stripe"}}}, "webhook.verify.secretKeyRef: the scheme stripe needs"),
        ({"webhook": {"verify": {"scheme": "none", "secretKeyRef": REF}}}, "checks nothing"),
        ({"webhook": {"verify": {"scheme": "github", "secretKeyRef": REF, "header": "X"}}}, "verify.header: applies"),
        ({"webhook": OPEN | {"dedupeKey": "payload.id"}}, "same for every delivery"),
        ({"webhook": OPEN | {"dedupeKey": "${row.id}"}}, "webhook.dedupeKey"),
        ({"webhook": OPEN | {"signal": "tide.failed"}}, "Tide's own"),
        ({"webhook": OPEN | {"signal": "${payload.type}"}}, "not a template"),
        ({"postgres": {"connection": {"secretKeyRef": REF}, "schema": 'a"b'}}, "postgres.schema"),
    ],
)
def test_a_wrong_spec_names_its_field(spec, words):
    with pytest.raises(ValidationError) as caught:
        IntakeSpec.model_validate(spec)
    assert words in summarize(caught.value)


@pytest.mark.parametrize(("more", "code"), [({}, 1), ({"signal": "hook"}, 0)])
def test_lint_refuses_a_name_that_would_make_one_of_tides_signals(tmp_path, more, code):
    (tmp_path / "hook.yaml").write_text(json.dumps(manifest("Intake", "tide.hook", {"webhook": OPEN | more})))
    result = run_tide("lint", str(tmp_path))
    assert (result.returncode, "spec.webhook.signal" in result.stdout) == (code, bool(code))


@pytest.mark.parametrize(
    "arguments",
    [["--table", "a; drop table b"], ["a.b.c"], ["--schema", "A"], ["--omit", "x"], ["--reader", "a.b"], ["--op", "x"]],
)
def test_outbox_sql_prints_nothing_for_a_wrong_option(arguments):
    result = run_tide("outbox-sql", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr
