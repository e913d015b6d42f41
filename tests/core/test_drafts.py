from datetime import timedelta

import pytest

from tide_core.drafts import Draft, Offer, anchor_draft
from tide_core.errors import TideError
from tide_core.model.base import parse_instant as utc
from tide_core.model.reflex import Reflex
from tide_core.schedule import next_occurrence, occurrences_between

VIENNA = "Europe/Vienna"
NOW = utc("2026-03-07T09:00:00Z")


def draft(trigger, **more):
    return {"id": "tea", "intent": "Say that tea is ready.", "trigger": trigger, "effect": {"name": "say"}, **more}


@pytest.mark.parametrize(
    ("at", "timer", "due", "written"),
    [
        ("2026-03-07T09:00:00Z", {"hours": 1, "minutes": 30}, "2026-03-07T10:30:00Z", "2026-03-07T11:30:00 " + VIENNA),
        ("2026-03-07T09:00:00.001Z", {"seconds": 5}, "2026-03-07T09:00:06Z", "2026-03-07T10:00:06 " + VIENNA),
        ("2026-03-07T09:00:00Z", {"minutes": 0.01}, "2026-03-07T09:00:01Z", "2026-03-07T10:00:01 " + VIENNA),
        ("2026-03-29T01:55:00+01:00", {"minutes": 10}, "2026-03-29T01:05:00Z", "2026-03-29T03:05:00 " + VIENNA),
        ("2026-10-25T00:55:00Z", {"minutes": 10}, "2026-10-25T01:05:00Z", "2026-10-25T01:05:00 UTC"),
    ],
)
def test_a_timer_becomes_a_one_shot(at, timer, due, written):
    trigger = anchor_draft(draft({"timer": timer}), at=utc(at), time_zone=VIENNA).trigger
    assert [o.at for o in occurrences_between(trigger, utc(at), utc("2030-01-01"))] == [utc(due)]
    assert f"{trigger.clock.at} {trigger.clock.time_zone}" == written


@pytest.mark.parametrize(
    ("zone", "start"), [(VIENNA, "2026-10-24T23:00Z"), ("Australia/Lord_Howe", "2026-04-04T13:00Z")]
)
def test_a_timer_keeps_its_length_all_through_a_repeated_hour(zone, start):
    for minute in range(240):
        at = utc(start) + timedelta(minutes=minute)
        reflex = anchor_draft(draft({"timer": {"minutes": 10}}), at=at, time_zone=zone)
        assert next_occurrence(reflex.trigger, at).at - at == timedelta(minutes=10)


@pytest.mark.parametrize(
    ("trigger", "hour"),
    [
        ({"clock": {"every": "day", "at": "12:00"}}, 11),
        ({"cron": {"schedule": "0 12 * * *"}}, 11),
        ({"cron": {"schedule": "0 12 * * *", "timeZone": "UTC"}}, 12),
    ],
)
def test_a_schedule_is_in_the_users_zone_unless_it_names_one(trigger, hour):
    stored = Draft.model_validate(draft(trigger)).model_dump_json()
    reflex = anchor_draft(Draft.model_validate_json(stored), at=NOW, time_zone=VIENNA)
    assert next_occurrence(reflex.trigger, NOW).at == NOW.replace(hour=hour)


@pytest.mark.parametrize("trigger", [{"manual": {}}, {"fact": {"signal": "paid"}}])
def test_the_rest_of_a_draft_is_kept(trigger):
    effect = {"name": "say", "input": {"a": None}, "then": [{"emit": {"signal": "said"}}]}
    document = draft(trigger, effect=effect, params={"b": None}, select={"query": None, "mode": "batch"})
    assert anchor_draft(document, at=NOW, time_zone=VIENNA) == Reflex.model_validate(document)


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (draft({"timer": {}}), "trigger.timer: must be longer than 0 seconds"),
        (draft({"timer": {"hours": -1}}), "trigger.timer.hours"),
        (draft({"timer": {"hours": 10**9}}), "at most 100 years"),
        (draft({"timer": {"hours": 1}, "manual": {}}), "exactly one"),
        (draft({"timer": {"hours": 1}}, when="true"), "when: needs a `fact` trigger"),
        (draft({"manual": {}}, identity="another-tenant"), "identity: unknown key"),
        (draft({"manual": {}}, policy={}), "policy: unknown key"),
    ],
)
def test_a_wrong_draft_is_refused(document, reason):
    with pytest.raises(TideError, match=reason):
        anchor_draft(document, at=NOW, time_zone=VIENNA)


@pytest.mark.parametrize(
    ("at", "zone"), [(NOW.replace(tzinfo=None), VIENNA), (NOW, "Mars/Base"), (utc("9999-12-31T23:30Z"), VIENNA)]
)
def test_a_wrong_anchor_is_refused(at, zone):
    with pytest.raises(TideError, match="cannot anchor draft tea"):
        anchor_draft(draft({"timer": {"hours": 1}}), at=at, time_zone=zone)


def test_only_a_draft_may_have_a_timer():
    document = draft({"timer": {"hours": 1}})
    for trigger in (document["trigger"], Draft.model_validate(document).trigger):
        with pytest.raises(ValueError, match="timer"):
            Reflex.model_validate({**document, "trigger": trigger})


def test_a_draft_keeps_to_the_offer():
    offer = Offer(triggers=["timer", "fact"], fields=["when"])
    assert offer.read(draft({"fact": {"signal": "paid"}}, when="true")).when == "true"
    with pytest.raises(TideError, match="manual: is not offered; use timer, fact"):
        offer.read(draft({"manual": {}}))
    with pytest.raises(TideError, match="params: is not offered"):
        offer.read(draft({"timer": {"hours": 1}}, params={"a": 1}))
    schema = offer.schema()
    assert set(schema["properties"]) == {"id", "intent", "trigger", "when", "effect"}
    assert set(schema["$defs"]["DraftTrigger"]["properties"]) == {"timer", "fact"}


@pytest.mark.parametrize("arguments", [{"triggers": []}, {"triggers": "timer"}, {"fields": ["policy"]}])
def test_a_wrong_offer_is_refused(arguments):
    with pytest.raises(ValueError, match="offer"):
        Offer(**arguments)
