import pytest
from pydantic import ValidationError

from tests.support.cli import run_tide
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


@pytest.mark.parametrize(
    "arguments",
    [["--table", "a; drop table b"], ["a.b.c"], ["--schema", "A"], ["--omit", "x"], ["--reader", "a.b"], ["--op", "x"]],
)
def test_outbox_sql_prints_nothing_for_a_wrong_option(arguments):
    result = run_tide("outbox-sql", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr
