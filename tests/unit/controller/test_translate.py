"""From a Reflex manifest to the engine's reflex."""

import copy
import json
from datetime import timedelta

import pytest

from tests.support.kube import reflex
from tide_core import Effect, TideError, version_of
from tide_core.compiled import compile_reflex
from tide_core.templates import CelTransform
from tide_operator.resources.base import Invalid
from tide_operator.resources.crd import crds
from tide_operator.resources.reflex import spec_message, translate
from tide_operator.wiring import wire


def key():
    return {"secretKeyRef": {"name": "a", "key": "b"}}


POD = {"template": {"spec": {"containers": [{"name": "main", "image": "app"}]}}}
REQUEST = {"url": "http://a/", "headers": {"a": "b"}, "query": {"a": "b"}}
REQUEST["secrets"] = [{**key(), "into": "headers.Authorization", "prefix": "Bearer "}]
SQL = {"connection": {**key(), "ca": key()}, "statement": "select $1", "args": [1]}
SIGNAL = {"signal": "a", "payload": {"a": 1}, "after": "1h", "dedupeKey": "a"}
WRITE = {"entity": "a", "op": "insert", "row": {"a": 1}}
DATES = {"timeZone": "Europe/Vienna", "skipDates": ["12-25"]}

# Between them, these set every field of the CRD to something other than its default.
SPECS = [
    {"trigger": {"clock": {"every": "month", "day": 3, "at": "03:00", **DATES}}, "params": {"a": 1}, "suspend": True},
    {"trigger": {"cron": {"schedule": "0 9 * * *", **DATES}}},
    {"trigger": {"interval": {"every": "5m", "epoch": "2026-01-01T00:01:00Z"}}},
    {"trigger": {"fact": {"entity": "a", "op": "insert"}}, "when": "true"},
    {"trigger": {"fact": {"signal": "a"}}, "policy": {"coalesce": {"window": "1s", "key": "a"}}},
    {"trigger": {"fact": {"run": "a", "result": "Failed"}}},
    {"select": {"items": [{"id": 1}], "unitKey": "id"}, "effect": {"emit": SIGNAL}},
    {"select": {"sql": SQL, "mode": "batch"}, "effect": {"sql": SQL, "writes": ["a"], "emits": ["b"]}},
    {"select": {"http": {**REQUEST, "items": "${body.a}"}, "unitKey": "id"}, "effect": {"emit": WRITE}},
    {
        "select": {
            "kubernetes": {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "labelSelector": "a=b",
                "serviceAccountName": "a",
            },
            "unitKey": "name",
        }
    },
    {"effect": {"http": {**REQUEST, "method": "PUT", "body": {"a": 1}, "acceptStatus": [404]}}},
    {
        "effect": {
            "job": {
                "metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}},
                "spec": POD,
                "input": 1,
                "env": {"A": "b"},
                "startTimeout": "1m",
            }
        }
    },
    {"effect": {"handler": {"name": "a", "input": 1}, "then": [{"when": "true", "emit": SIGNAL}, {"emit": WRITE}]}},
    {
        "policy": {
            "retry": {"max": 1, "backoff": "fixed", "base": "1s", "maxDelay": "2s"},
            "timeout": "1s",
            "jitter": "1s",
        }
    },
    {"policy": {"overlap": "queue", "catchUp": "latest", "lateAfter": "1m", "maxCatchUp": 2, "staleAfter": "1d"}},
    {"policy": {"order": "serial", "concurrency": 2, "concurrencyKey": "a", "rateLimit": {"count": 1, "per": "1s"}}},
]


def leaves(schema, path=()):
    below = schema.get("items", schema).get("properties")
    return [leaf for key in below for leaf in leaves(below[key], (*path, key))] if below else [path]


def holder(document, path):
    """The map in which the last key of `path` is set, if any."""
    if isinstance(document, list):
        return next(filter(None, (holder(item, path) for item in document)), None)
    if path[0] not in document:
        return None
    return holder(document[path[0]], path[1:]) if path[1:] else document


SCHEMA = crds()[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
OTHER_VALUES = [
    "b",
    "delete",
    "headers.B",
    "1m1s",
    "04:00",
    "0 8 * * *",
    "UTC",
    "http://b/",
    "batch/v1",
    "select 2, $1",
    4,
]


@pytest.mark.parametrize("path", leaves(SCHEMA), ids=".".join)
def test_every_field_of_the_crd_reaches_the_engine(path):
    manifests = [json.loads(json.dumps(reflex("a", **spec))) for spec in SPECS]
    manifest = next((each for each in manifests if holder(each["spec"], path)), None)
    assert manifest, "add the field to SPECS"
    before = translate(manifest)

    def changed(change):
        other = copy.deepcopy(manifest)
        change(holder(other["spec"], path))
        try:
            return translate(other) != before
        except Invalid:
            return None

    results = [changed(lambda fields: fields.pop(path[-1]))]
    if results == [None] and path[-1] == "manual":
        results = [before.trigger.kind == "manual"]
    others = [value for value in OTHER_VALUES if value != holder(manifest["spec"], path)[path[-1]]]
    if results == [None]:  # it cannot be left out
        results = [changed(lambda fields, value=value: fields.update({path[-1]: value})) for value in others]
    if set(results) == {None}:  # its neighbours allow no other simple value
        results = [
            json.dumps(holder(manifest["spec"], path)[path[-1]], separators=(",", ":")) in before.model_dump_json()
        ]
    assert True in results


def test_names_are_of_the_namespace():
    found = translate(reflex("b", trigger={"fact": {"run": "a"}}, suspend=True), "billing")
    assert (found.id, found.identity, found.trigger.fact.run) == ("billing/b", "billing", "billing/a")
    assert not found.enabled


def test_an_effects_defaults_lie_under_the_policy():
    default = translate(reflex("a", effect={"job": {"spec": POD}})).policy
    assert (default.timeout, default.concurrency) == (timedelta(hours=24), 10)
    own = translate(reflex("a", effect={"job": {"spec": POD}}, policy={"timeout": "30s", "retry": {"max": 0}})).policy
    assert (own.timeout, own.concurrency, own.retry.max) == (timedelta(seconds=30), 10, 0)


def test_a_key_with_no_value_counts_as_absent_unless_it_is_data():
    http = {"url": "http://a/", "body": {"coupon": None}}
    empty = reflex("a", policy={"retry": None}, params=None, suspend=None, effect={"http": {**http, "headers": None}})
    assert translate(empty) == translate(reflex("a", effect={"http": http}))
    assert translate(empty).effect.input["body"] == {"coupon": None}
    with pytest.raises(Invalid, match=r"spec\.intent: is required"):
        translate(reflex("a", intent=None))


def test_form_does_not_change_the_version():
    plain = translate(reflex("a", policy={"jitter": "1m"}))
    spelt_out = translate(reflex("a", policy={"jitter": "60s", "overlap": "skip"}, params={}, when=None, suspend=True))
    assert version_of(plain) == version_of(spelt_out)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (reflex("a", polcy={}), "spec.polcy: unknown key; did you mean 'policy'?"),
        (reflex("a") | {"policy": {}}, "policy: unknown key; indent it, so that it is under `spec`"),
        (reflex("a") | {"spec": None}, "spec.intent: is required; spec.trigger: is required"),
        (reflex("a", then=[]), "spec.then: unknown key; did you mean `spec.effect.then`?"),
        (reflex("a", schedule="@daily"), "spec.schedule: unknown key; did you mean `spec.trigger.cron.schedule`?"),
        (reflex("a", trigger={"signal": "s"}), "spec.trigger.signal: unknown key; did you mean `spec.trigger.fact."),
        (
            reflex("a", policy={"concurrencyPolicy": "Forbid"}),
            "spec.policy.concurrencyPolicy: unknown key; did you mean `spec.policy.overlap`?",
        ),
        (
            reflex("a", effect={"http": {"url": "http://a/", "timeout": "5s"}}),
            "spec.effect.http.timeout: unknown key; did you mean `spec.policy.timeout`?",
        ),
        (reflex("a", effect={"log": {"message": "a", "signal": "s"}}), "spec.effect.log.signal: unknown key; use"),
        (
            reflex("a", trigger={}),
            "spec.trigger: needs exactly one of clock, cron, interval, fact, manual; found none (kubectl drops",
        ),
        (reflex("A_"), "metadata.name: "),
        (
            reflex("a", trigger={"cron": {"schedule": "@daily", "time_zone": "UTC"}}),
            "spec.trigger.cron.time_zone: unknown",
        ),
        (reflex("a", trigger={"fact": {"run": "other/a"}}), "spec.trigger.fact.run: 'other/a' is not a Reflex's name"),
        (reflex("a", when="true"), "spec.when: needs a `fact` trigger"),
        (reflex("a", select={"items": []}), "spec.select.unitKey: is required"),
        (reflex("a", effect={}), "spec.effect: needs exactly one of"),
    ],
)
def test_a_fault_names_its_field(manifest, message):
    with pytest.raises(Invalid) as caught:
        translate(manifest)
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"effect": {"http": {"url": "http://a/", "body": {"a": ["${x}"]}}}}, "spec.effect.http.body.a[0]: ${x}"),
        ({"effect": {"handler": {"name": "send", "input": "${x}"}}}, "spec.effect.handler.input: ${x}"),
        ({"effect": {"handler": {"name": "send", "input": ["${x}"]}}}, "spec.effect.handler.input[0]: ${x}"),
        ({"select": {"items": "${x}", "unitKey": "id"}}, "spec.select.items: ${x}"),
        (
            {"policy": {"concurrencyKey": "${x}"}, "effect": {"log": {"message": "${x}"}}},
            "; spec.policy.concurrencyKey: ",
        ),
        (
            {"effect": {"handler": {"name": "sned"}}},
            "spec.effect.handler.name: this namespace has no handler 'sned'; did you mean 'send'?",
        ),
    ],
)
def test_the_engines_refusals_name_fields_of_the_spec(spec, message):
    effects, _ = wire(handlers={"send": Effect(run=None)})
    translated = translate(reflex("a", **spec))
    with pytest.raises(TideError) as caught:
        compile_reflex(translated, effects("default"), CelTransform(), True)
    assert message in spec_message(caught.value.message, translated)


@pytest.mark.parametrize("record", ["null", "[null", '{"spec": {"params": [null]}}', "[" * 100_000 + "null"], ids=len)
def test_a_useless_record_of_kubectls_is_passed_over(record):
    manifest = reflex("a", params={"a": 1})
    manifest["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": record}
    assert translate(manifest).params == {"a": 1}
