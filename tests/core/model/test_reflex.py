import random
from datetime import UTC, date, datetime, time, timedelta
from functools import reduce

import pytest
from pydantic import ValidationError

from tide_core.model.base import explain
from tide_core.model.policy import Policy, Retry
from tide_core.model.reflex import Reflex, version_of
from tide_core.schedule import describe, next_occurrence

SIGNAL = {"fact": {"signal": "paid"}}


def reflex(**changes):
    return {"id": "receipt", "intent": "Send a receipt.", "trigger": SIGNAL, "effect": {"name": "send"}, **changes}


def clock(**fields):
    return {"trigger": {"clock": {"at": "09:00", "timeZone": "UTC", **fields}}}


def emit(**fields):
    return {"effect": {"name": "send", "then": [{"emit": fields}]}}


def nested(levels, width=1):
    return reduce(lambda inner, _: [inner] * width, range(levels), "x")


VALID = [
    {"trigger": {"manual": {}}, "enabled": False, "identity": "billing"},
    clock(every="month", day=31, skipDates=["12-25"]),
    clock(at="2026-09-14T09:00:00"),
    {"trigger": {"cron": {"schedule": "@daily"}}, "policy": {"jitter": timedelta(microseconds=1500)}},
    {"trigger": {"interval": {"every": "1500ms", "epoch": "2026-01-01T00:00:00.5+01:00"}}},
    {"trigger": {"fact": {"signal": ["b", "a"]}}, "when": "true", "policy": {"coalesce": {"window": "5s"}}},
    {"params": {"id": 2**63 + 1, "none": None, "deep": nested(63), "text": "größe 🌊"}},
    {"select": {"query": "${params}", "unitKey": "id"}, "policy": {"rateLimit": {"count": 5, "per": "1m"}}},
    emit(entity="invoices", op="insert", row={"id": "${output.id}"}, after="${params.wait}"),
    {"id": "ü" * 256, "effect": {"name": "send", "input": None, "writes": [], "emits": ["sent"]}},
]


@pytest.mark.parametrize("changes", VALID)
def test_a_reflex_survives_json(changes):
    original = Reflex.model_validate(reflex(**changes))
    copy = Reflex.model_validate_json(original.model_dump_json(by_alias=True))
    assert copy == original == Reflex.model_validate(original.model_dump())
    assert version_of(copy) == version_of(original)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({}, {"enabled": False}),
        ({}, {"params": {}, "when": None, "effect": {"name": "send", "input": {}, "then": []}, "policy": {}}),
        ({}, {"policy": Policy().model_dump(mode="json")}),
        ({}, {"policy": {"retry": {"base": "1m", "max": 3}, "timeout": "30000ms"}}),
        ({}, {"trigger": {"fact": {"signal": ["paid", "paid"]}}}),
        ({"policy": {"catchUp": "skip"}}, {"policy": {"catch_up": "skip", "lateAfter": "60m"}}),
        ({"params": {"a": 1, "b": [{"c": 1, "d": 2}]}}, {"params": {"b": ({"d": 2, "c": 1},), "a": 1}}),
        (
            emit(signal="a", after="60s", payload={"x": 1, "z": 2}),
            emit(payload={"z": 2, "x": 1}, after="1m", signal="a"),
        ),
        (emit(signal="a", after="1d"), emit(signal="a", after=timedelta(hours=24))),
        (clock(every="week", day="mon"), clock(every="week", day="Monday", at="9:00:00")),
        (clock(every="month", day=1), clock(every="month", day="01", at=time(9))),
        (
            clock(every="day", skipDates=["2026-12-25", "01-01"]),
            clock(every="day", skipDates=["01-01", date(2026, 12, 25)]),
        ),
        (clock(at="2026-09-14T09:00"), clock(at=datetime.fromisoformat("2026-09-14T09:00:00"))),
        (clock(at="2026-09-14T09:00"), clock(at=datetime(2026, 9, 14, 9, tzinfo=UTC))),
        ({"params": {"since": "2026-01-01"}}, {"params": {"since": date(2026, 1, 1)}}),
        (
            {"trigger": {"interval": {"every": "60s"}}},
            {"trigger": {"interval": {"every": "1m", "epoch": date(1970, 1, 1)}}},
        ),
        (
            {"trigger": {"cron": {"schedule": "0 9 * * *"}}},
            {"trigger": {"cron": {"schedule": "0  9 * * * ", "timeZone": "UTC", "skipDates": []}}},
        ),
    ],
)
def test_spelling_does_not_change_the_version(a, b):
    assert version_of(reflex(**a)) == version_of(reflex(**b))


def test_any_real_change_changes_the_version():
    changes = [
        {},
        {"intent": "Another."},
        {"identity": "billing"},
        {"trigger": {"manual": {}}},
        {"policy": {"lateAfter": "1h"}},
        {"policy": {"retry": {"max": 4}}},
        *({"params": {"a": value}} for value in (1, 1.0, True, "1", None, [1, 2], [2, 1])),
        *({"effect": {"name": "send", "input": value}} for value in (None, [], "", 0, False)),
        {"effect": {"name": "send", "writes": []}},
        *(emit(signal="a", payload=value) for value in (None, {}, 0, False)),
    ]
    assert len({version_of(reflex(**change)) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        ({"polcy": {}}, "polcy", "unknown key; did you mean 'policy'?"),
        (clock(every="day", timezone="UTC"), "trigger.clock.timezone", "did you mean 'timeZone'?"),
        (emit(signal="a", dedupe="x"), "effect.then[0].emit.dedupe", "did you mean 'dedupeKey'?"),
        ({"policy": {"retry": {"zzz": 1}}}, "policy.retry.zzz", "use max, backoff, base, maxDelay"),
        ({"id": " "}, "id", "must not be empty"),
        ({"id": "ü" * 257}, "id", "is 514 bytes long"),
        ({"id": 7}, "id", "must be text; found 7; put it in quotes"),
        ({"intent": "a\0"}, "intent", "NUL"),
        ({"when": "\ud800"}, "when", "lone surrogate"),
        ({"enabled": "no"}, "enabled", "must be true or false; found 'no'"),
        ({"params": {"a": [1, float("inf")]}}, "params.a[1]", "not a JSON number"),
        ({"params": {"a": {"b\0": 1}}}, "params.a", "NUL"),
        ({"params": {"a": {404: "x"}}}, "params.a", "the key 404 is not text"),
        ({"params": {"a": b"x"}}, "params.a", "not JSON"),
        ({"params": {"a": 10**5000}}, "params.a", "too large"),
        ({"params": {"a": nested(64)}}, "params", "more than 64 levels"),
        ({"params": {"a": nested(40, width=9)}}, "params", "larger than 1 MiB"),
        ({"params": {"a": "x" * 600_000}, "intent": "x" * 600_000}, "", "the limit is 1 MiB"),
        ({"trigger": {"cron": "0 3 * * *"}}, "trigger.cron", "its keys are schedule, timeZone, skipDates"),
        ({"params": []}, "params", "must be a map; found a list"),
        ({"trigger": {}}, "trigger", "exactly one of clock, cron, interval, fact, manual; found none"),
        ({"trigger": {**SIGNAL, "manual": {}}}, "trigger", "found fact and manual"),
        ({"trigger": {"manual": None}}, "trigger.manual", "write `manual: {}`"),
        ({"trigger": {"manual": {}}, "when": "true"}, "when", "needs a `fact` trigger"),
        ({**clock(every="day"), "policy": {"coalesce": {"window": "1s"}}}, "policy.coalesce", "needs a `fact` trigger"),
        ({"trigger": {"fact": {"signal": []}}}, "trigger.fact.signal", "empty list"),
        ({"trigger": {"fact": {"signal": ["a", 5]}}}, "trigger.fact.signal[1]", "must be text"),
        ({"trigger": {"fact": {"signal": "x" * 513}}}, "trigger.fact.signal", "513 bytes"),
        ({"trigger": {"fact": {"signal": 5}}}, "trigger.fact.signal", "must be text; found 5"),
        ({"trigger": {"fact": {"signal": "a", "op": "insert"}}}, "trigger.fact.op", "goes with `entity`"),
        ({"trigger": {"fact": {"entity": "a", "result": "Failed"}}}, "trigger.fact.result", "goes with `run`"),
        ({"trigger": {"interval": {"every": "500ms"}}}, "trigger.interval.every", "at least 1s"),
        ({"trigger": {"clock": {"every": "day", "at": "09:00"}}}, "trigger.clock.timeZone", "is required"),
        (clock(every="daily"), "trigger.clock.every", "must be 'day', 'week', 'month' or 'year'; found 'daily'"),
        (clock(every="week"), "trigger.clock.day", "is required with `every: week`"),
        (clock(every="day", day=1), "trigger.clock.day", "remove it"),
        (clock(every="month", day=32), "trigger.clock.day", "32 is not a day of the month"),
        (clock(every="month", day=True), "trigger.clock.day", "true is not a day of the month"),
        (clock(every="year", day="02-30"), "trigger.clock.day", "is not a day of the year"),
        (clock(every="day", at=750), "trigger.clock.at", "put it in quotes"),
        (clock(every="day", at="24:00"), "trigger.clock.at", "is not a time of day"),
        (clock(), "trigger.clock.at", "add `every` to repeat"),
        (clock(at="2026-09-14T09:00:00Z"), "trigger.clock.at", "with no offset"),
        (clock(at=datetime(2026, 9, 14, tzinfo=UTC), timeZone="Asia/Tokyo"), "trigger.clock.at", "another offset"),
        (clock(at="9999-12-31T23:59"), "trigger.clock.at", "does not exist"),
        (clock(every="day", timeZone="europe/viena"), "trigger.clock.timeZone", "did you mean 'Europe/Vienna'?"),
        (clock(every="day", timeZone="localtime"), "trigger.clock.timeZone", "is not a time zone"),
        (clock(every="day", skipDates=["2026-02-29"]), "trigger.clock.skipDates[0]", "is not a date"),
        ({"select": {"query": []}}, "select.unitKey", "is required"),
        ({"policy": {"timeout": 30}}, "policy.timeout", "30 is not a duration"),
        ({"policy": {"staleAfter": "0s"}}, "policy.staleAfter", "longer than 0s"),
        ({"policy": {"concurrency": 0}}, "policy.concurrency", "found 0"),
        ({"policy": {"retry": {"max": True}}}, "policy.retry.max", "must be a whole number; found true"),
        ({"effect": {"name": "send", "emits": ["tide.failed"]}}, "effect.emits", "reserved"),
        (emit(signal="tide.stale"), "effect.then[0].emit.signal", "reserved"),
        (emit(signal="order.${output.state}"), "effect.then[0].emit.signal", "cannot be a template"),
        (emit(signal="a", after="soon"), "effect.then[0].emit.after", "not a duration"),
        (emit(signal="a", row={}), "effect.then[0].emit.row", "does not go with `signal`"),
        (emit(entity="a", row={}), "effect.then[0].emit.op", "is required with `entity`"),
        (emit(entity="a", op="insert", row=[1]), "effect.then[0].emit.row", "must be a map"),
    ],
)
def test_a_mistake_is_named_with_its_field(changes, path, words):
    with pytest.raises(ValidationError) as raised:
        Reflex.model_validate(reflex(**changes))
    [(found, message)] = explain(raised.value)
    assert str(found) == path
    assert words in message


def test_any_value_in_any_field_is_accepted_or_explained():
    rng = random.Random(5)
    junk = [
        None,
        True,
        0,
        -1,
        1.5,
        10**5000,
        float("nan"),
        "",
        "x",
        "1s",
        "12-25",
        "\ud800",
        b"x",
        [],
        [[]],
        {},
        {1: 2},
    ]
    junk += [
        {"\ud800": 1},
        {"x"},
        date.min,
        datetime.max.replace(tzinfo=UTC),
        time(1, 2, 3, 4),
        timedelta.min,
        "${",
        "last",
    ]

    def spoiled(value):
        if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
            return rng.choice(junk)
        copy = value.copy()
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = spoiled(value[key])
        return copy

    documents = [Reflex.model_validate(reflex(**changes)).model_dump(mode="json") for changes in VALID]
    for _ in range(20_000):
        try:
            made = Reflex.model_validate(spoiled(rng.choice(documents)))
        except ValidationError as error:
            assert all(f"{path}: {message}".encode() for path, message in explain(error))
        else:
            assert Reflex.model_validate_json(made.model_dump_json()) == made
            assert version_of(made) and describe(made.trigger)
            next_occurrence(made.trigger, datetime(2026, 1, 1, tzinfo=UTC))


def test_a_reflex_keeps_its_own_copy_of_the_document():
    params = {"to": ["a"]}
    made = Reflex.model_validate(reflex(params=params))
    params["to"].append("b")
    assert made.params == {"to": ["a"]}


def test_retry_delays():
    assert [Retry().delay(n).total_seconds() for n in (1, 2, 3, 7, 10**6)] == [60, 120, 240, 3600, 3600]
    assert Retry(backoff="fixed", base="2h").delay(9) == timedelta(hours=2)


def test_the_schema_describes_every_field_and_its_defaults_are_valid():
    schema = Reflex.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        for key, field in model["properties"].items():
            assert field.get("description") or schema["$defs"][field["$ref"].split("/")[-1]]["description"]
            assert key not in ("on", "off", "y", "n", "yes", "no")
    defaults = {key: field["default"] for key, field in schema["$defs"]["Policy"]["properties"].items()}
    assert Policy.model_validate(defaults) == Policy()
