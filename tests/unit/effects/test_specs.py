import subprocess
import sys

import pytest
from pydantic import ValidationError

from tide_core.model.base import summarize
from tide_core.templates import CelTransform
from tide_operator.effects import EffectSpec
from tide_operator.selections import SelectSpec

REF = {"secretKeyRef": {"name": "api", "key": "token"}}
URL = "https://api.example.com"


def http(**more):
    return {"http": {"url": URL, **more}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, "needs exactly one of log, emit"),
        ({"log": {"message": "a"}, **http()}, "found log and http"),
        ({"http": {}}, "http.url: is required"),
        (http(url="api.example.com"), "must start with http://"),
        (http(url=URL + "/${row.id"), "no closing }"),
        (http(secrets=[REF | {"into": "url"}]), "given twice"),
        (http(secrets=[REF | {"into": "header.X"}]), "is not a place"),
        (http(secrets=[REF | {"into": "body.key"}], body=[1]), "http.body: must be a map"),
        (
            http(secrets=[{"secretKeyRef": {"name": "${row.secret}", "key": "a"}, "into": "query.a"}]),
            "secretKeyRef.name",
        ),
        (http(headers={"${row.name}": "a"}), "is not a header name"),
        (http(headers={"X-A\r\nX-B": "a"}), "is not a header name"),
        (http(headers={"content-length": "0"}), "Tide sets content-length itself"),
        (http(headers={"X-A": "1", "x-a": "2"}), "differ only in case"),
        (http(headers="${row.headers}"), "http.headers"),
        ({"sql": {"connection": REF, "statement": "delete from a where b = 'c' and id = ${row.id}"}}, "write $1"),
        ({"emit": {"signal": "tide.failed"}}, "reserved"),
    ],
)
def test_a_wrong_effect_is_explained(spec, words):
    with pytest.raises(ValidationError) as refusal:
        EffectSpec.model_validate(spec)
    assert words in summarize(refusal.value)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"items": "params.regions"}, "is not a list"),
        ({"kubernetes": {"apiVersion": "v1", "kind": "Secret"}}, "Secrets cannot be selected"),
        ({"kubernetes": {"apiVersion": "../v1", "kind": "Pod"}}, "apiVersion"),
        (http(items="${rows}"), "there is no variable rows"),
        (http(secrets=[REF | {"into": "body.key"}]), "sends no body"),
    ],
)
def test_a_wrong_selection_is_explained(spec, words):
    with pytest.raises(ValidationError) as refusal:
        SelectSpec.model_validate(spec)
    assert words in summarize(refusal.value)


def test_what_is_no_template_reaches_the_handler_as_written():
    statement = "select '${row}', E'\\' ${row}', $x$${row}$x$, $1 /* ${row} */ -- $${row}"
    secrets = [REF | {"into": "query.${row}", "prefix": "${row}"}]

    def rendered(spec):
        return CelTransform().compile(EffectSpec.model_validate(spec).call()["input"], {"row"})({"row": "data"})

    sql = {"connection": REF, "statement": statement}
    assert rendered({"sql": sql | {"args": ["${row}"]}}) == sql | {"args": ["data"]}
    assert rendered(http(secrets=secrets))["secrets"] == secrets


def test_a_default_that_is_spelled_out_changes_nothing():
    spelled = http(method="POST", headers={}, acceptStatus=[]) | {"then": []}
    assert EffectSpec.model_validate(spelled).call() == EffectSpec.model_validate(http()).call()


def test_lists_the_secrets_it_uses():
    connection = REF | {"ca": {"secretKeyRef": {"name": "ca", "key": "ca.crt"}}}
    select = SelectSpec.model_validate({"sql": {"connection": connection, "statement": "select 1"}})
    effect = EffectSpec.model_validate({"http": {"secrets": [REF | {"into": "url"}]}})
    assert [ref.name for ref in select.secret_refs() + effect.secret_refs()] == ["api", "ca", "api"]


def test_the_offline_table_imports_no_client_library():
    heavy = "{'kubernetes', 'kopf', 'aiohttp', 'asyncpg'}"
    code = f"import sys, tide_operator.wiring as w; w.wire()[0]('a'); print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
