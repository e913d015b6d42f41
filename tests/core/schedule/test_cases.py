"""Known schedules and their right results; many are faults that other schedulers have had."""

import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from tide_core.errors import TideError
from tide_core.model.base import parse_instant as utc
from tide_core.schedule import (
    describe,
    is_scheduled,
    is_skip_date,
    newest_between,
    next_occurrence,
    occurrences_between,
    previous_occurrence,
    same_schedule,
    slot_of,
)

VIENNA = "Europe/Vienna"
FIRST, LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def clock(every, at, zone="UTC", **more):
    return {"clock": {"every": every, "at": at, "timeZone": zone, **more}}


def cron(schedule, zone="UTC", **more):
    return {"cron": {"schedule": schedule, "timeZone": zone, **more}}


def interval(every, **more):
    return {"interval": {"every": every, **more}}


def between(trigger, after, through):
    return occurrences_between(trigger, utc(after), utc(through))


@pytest.mark.parametrize(
    ("trigger", "after", "through", "expected"),
    [
        (clock("day", "02:30", VIENNA), "2026-03-29", "2026-03-30", {"2026-03-29": "2026-03-29T01:30Z"}),
        (clock("day", "02:30", VIENNA), "2026-10-25", "2026-10-26", {"2026-10-25": "2026-10-25T00:30Z"}),
        (
            clock("day", "02:00", "America/Los_Angeles"),
            "2022-03-12",
            "2022-03-15",
            {"2022-03-12": "2022-03-12T10:00Z", "2022-03-13": "2022-03-13T10:00Z", "2022-03-14": "2022-03-14T09:00Z"},
        ),
        (clock("day", "01:45", "Australia/Lord_Howe"), "2026-04-04", "2026-04-05", {"2026-04-05": "2026-04-04T14:45Z"}),
        (clock("day", "00:00", "Africa/Cairo"), "2025-04-24", "2025-04-25", {"2025-04-25": "2025-04-24T22:00Z"}),
        (clock("week", "09:00", day="mon"), "2026-03-03", "2026-03-15", {"2026-03-09": "2026-03-09T09:00Z"}),
        (clock("week", "09:00", day="Sunday"), "2026-03-03", "2026-03-15", {"2026-03-08": "2026-03-08T09:00Z"}),
        (clock("month", "03:00", day=31), "2026-02-01", "2026-03-01", {"2026-02": "2026-02-28T03:00Z"}),
        (clock("month", "03:00", day="last"), "2028-02-01", "2028-03-01", {"2028-02": "2028-02-29T03:00Z"}),
        (clock("month", "00:00", "Asia/Tokyo", day=1), "2026-02-01", "2026-03-01", {"2026-03": "2026-02-28T15:00Z"}),
        (
            clock("year", "00:00", day="02-29"),
            "2027-01-01",
            "2029-01-01",
            {"2027": "2027-02-28T00:00Z", "2028": "2028-02-29T00:00Z"},
        ),
        (clock(None, "2026-09-14T09:00", VIENNA), FIRST, LAST, {"2026-09-14T09:00": "2026-09-14T07:00Z"}),
        (clock(None, "2026-03-29T02:30:05", VIENNA), FIRST, LAST, {"2026-03-29T02:30:05": "2026-03-29T01:30:05Z"}),
        # Samoa left out 30 December 2011; that day's run still happens.
        (
            clock("day", "09:00", "Pacific/Apia"),
            "2011-12-30",
            "2011-12-31",
            {"2011-12-30": "2011-12-30T19:00Z", "2011-12-31": "2011-12-30T19:00Z"},
        ),
    ],
)
def test_clock(trigger, after, through, expected):
    assert [(o.key, o.at) for o in between(trigger, after, through)] == [(k, utc(at)) for k, at in expected.items()]


@pytest.mark.parametrize(
    ("trigger", "after", "expected"),
    [
        (cron("30 * * * *", "Europe/Helsinki"), "2017-10-29T01:45Z", "02:30"),
        (cron("30 * * * *", "Europe/Helsinki"), "2017-10-28T23:45Z", "00:30 01:30 02:30"),
        (cron("30 0-23 * * *", VIENNA), "2026-10-24T23:45Z", "00:30 01:30 02:30"),
        (cron("30 * * * *", VIENNA), "2026-03-29T00:00Z", "00:30 01:30 02:30"),
        (cron("30 2,3 * * *", VIENNA), "2026-03-29T00:00Z", "01:30 00:30"),
        (cron("15,45 1-3 * * *", VIENNA), "2026-10-25T00:00Z", "00:15 00:45 02:15"),
        (cron("10,35 2 * * *", "Australia/Lord_Howe"), "2026-10-03T15:00Z", "15:35 15:40"),
        (cron("0 9 * * MON-FRI", VIENNA), "2026-03-07T00:00Z", "08:00"),
        (cron("@every 90m"), "2026-03-07T00:00Z", "01:30 03:00"),
        (interval("5m", epoch="2026-01-01T00:02:00+01:00"), "2026-03-07T10:02Z", "10:07 10:12"),
    ],
)
def test_instants_and_their_keys(trigger, after, expected):
    found = occurrences_between(trigger, utc(after), LAST, limit=len(expected.split()))
    assert " ".join(f"{o.at:%H:%M}" for o in found) == expected
    assert [o.key for o in found] == [f"{o.at:%Y-%m-%dT%H:%M:%SZ}" for o in found]


def test_the_day_fields_are_joined_with_or():
    assert len(between(cron("0 18 1-7,15-21 * TUE"), "2024-07-01", "2024-08-01")) == 17


@pytest.mark.parametrize(
    ("trigger", "reason"),
    [
        (cron("0 0 31 2 *"), "can never fire.*`manual"),
        (clock(None, "2026-02-30T09:00"), "clock.at: '2026-02-30T09:00' does not exist"),
        (clock("day", "09:00", "Mars/Base"), "clock.timeZone: 'Mars/Base' is not a time zone"),
    ],
)
def test_an_impossible_schedule_is_refused(trigger, reason):
    with pytest.raises(TideError, match=reason) as raised:
        next_occurrence(trigger, FIRST)
    assert raised.value.code == "invalid_reflex"


def test_a_naive_instant_is_refused():
    with pytest.raises(ValueError, match="no time zone"):
        occurrences_between(interval("1m"), FIRST.replace(tzinfo=None), LAST, limit=1)


def test_an_interval_counts_slots_from_its_epoch():
    trigger = interval("14d", epoch="2026-01-02T09:00:00Z")
    found = between(trigger, "2025-01-01", "2026-01-31")
    assert [(o.at.day, slot_of(trigger, o)) for o in found] == [(2, 0), (16, 1), (30, 2)]
    assert previous_occurrence(trigger, found[0].at) is None
    assert slot_of(cron("@daily"), found[0]) is None


def test_a_century_of_seconds_is_settled_by_arithmetic():
    start = utc("2026-01-01")
    older, newest = newest_between(interval("1s"), start, start + timedelta(days=36_500), 60)
    assert older.count == 36_500 * 86_400 - 60
    assert older.first.at == start + timedelta(seconds=1)
    assert [o.at - older.last.at for o in newest] == [timedelta(seconds=n) for n in range(1, 61)]


def test_a_year_of_minutes_is_counted_without_being_listed():
    trigger = cron("* * * * *", VIENNA)
    next_occurrence(trigger, FIRST)
    tracemalloc.start()
    older, newest = newest_between(trigger, utc("2026-01-01"), utc("2027-01-01"), 60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (older.count, len(newest)) == (365 * 1440 - 60, 60)
    assert peak < 5_000_000


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12", VIENNA])
def test_the_ends_of_time_end_a_schedule(zone):
    skips = {"skipDates": ["06-15"]}
    for trigger in (
        clock("day", "23:59", zone, **skips),
        clock("week", "00:00", zone, day="sun", **skips),
        clock("month", "00:00", zone, day=1, **skips),
        clock("year", "23:59", zone, day="12-31", **skips),
        cron("* * * * *", zone, **skips),
        cron("0 0 1 1 *", zone, **skips),
        cron("@every 1s", zone, **skips),
        interval("36500d", epoch="9999-01-01T00:00:00Z"),
    ):
        first, last = next_occurrence(trigger, FIRST), previous_occurrence(trigger, LAST)
        assert (previous_occurrence(trigger, first.at), next_occurrence(trigger, last.at)) == (None, None)
        assert (previous_occurrence(trigger, FIRST), next_occurrence(trigger, LAST)) == (None, None)
        assert last.at.year >= 9997
        assert not is_skip_date(trigger, first) and not is_skip_date(trigger, last)


@pytest.mark.parametrize(
    ("trigger", "skipped"),
    [
        (clock("day", "00:30", VIENNA, skipDates=["2026-12-25"]), ["2026-12-25"]),
        (clock("month", "00:30", VIENNA, day=25, skipDates=["12-25"]), ["2026-12", "2027-12"]),
        (clock("month", "00:30", VIENNA, day=31, skipDates=["2026-02-28"]), ["2026-02"]),
        (clock("year", "00:30", VIENNA, day="12-25", skipDates=["2027-12-25"]), ["2027"]),
        (clock(None, "2026-12-25T00:30", VIENNA, skipDates=["12-25"]), ["2026-12-25T00:30"]),
        (cron("30 0 * * *", VIENNA, skipDates=["12-25"]), ["2026-12-24T23:30:00Z", "2027-12-24T23:30:00Z"]),
        # In Nuuk the gap runs up to midnight, so this Saturday's run falls on Sunday.
        (clock("day", "23:30", "America/Nuuk", skipDates=["2026-03-28"]), ["2026-03-28"]),
        (cron("30 23 * * *", "America/Nuuk", skipDates=["2026-03-28"]), ["2026-03-29T01:30:00Z"]),
    ],
)
def test_skip_dates_are_local(trigger, skipped):
    assert [o.key for o in between(trigger, "2026-01-01", "2028-01-01") if is_skip_date(trigger, o)] == skipped


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (cron("@daily"), cron("0  0 ? * *", skipDates=["12-25"]), True),
        (cron("0 9 * * MON-FRI"), cron("0 9 * jan-dec 1,2,3,4,5"), True),
        (cron("0 9 * * 7"), cron("0 9 * * SUN"), True),
        (cron("0 9 1-31 * MON"), cron("0 9 * * *"), True),
        (cron("0 9 1-31 * MON"), cron("0 9 * * MON"), False),
        (cron("0 9 1 * *"), cron("0 9 * * 1"), False),
        (cron("0 9 * * *"), cron("0 9 * * *", VIENNA), False),
        (cron("0 9 * * *"), clock("day", "09:00"), False),
        (clock("month", "9:00", day=31), clock("month", "09:00:00", day="last"), True),
        (clock("day", "14:00"), clock("day", "15:00"), False),
        (clock("week", "14:00", day="tue"), clock("week", "14:00", day="wed"), False),
        (clock(None, "2026-09-14T09:00"), clock(None, "2026-09-14T09:00:00"), True),
        (interval("60s"), interval("1m", epoch="1970-01-01T01:00:00+01:00"), True),
        (interval("1m"), interval("2m"), False),
        (interval("1m"), {"manual": {}}, False),
        ({"fact": {"signal": "paid"}}, {"manual": {}}, True),
    ],
)
def test_same_schedule(a, b, same):
    assert same_schedule(a, b) is same_schedule(b, a) is same


@pytest.mark.parametrize("trigger", [{"manual": {}}, {"fact": {"signal": "paid"}}])
def test_other_triggers_have_no_occurrences(trigger):
    assert not is_scheduled(trigger)
    assert occurrences_between(trigger, FIRST, LAST) == []
    assert newest_between(trigger, FIRST, LAST, 5) == (None, [])
    assert next_occurrence(trigger, FIRST) is previous_occurrence(trigger, LAST) is None


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        (clock("day", "3:00", VIENNA, skipDates=["12-25"]), "every day at 03:00 Europe/Vienna, except on 12-25"),
        (clock("week", "09:00", day="wed"), "every Wednesday at 09:00 UTC"),
        (clock("month", "09:00", day="last"), "every month on the last day at 09:00 UTC"),
        (clock("year", "09:00", day="02-29"), "every year on 02-29 at 09:00 UTC"),
        (clock(None, "2026-09-14T09:00"), "once on 2026-09-14 at 09:00 UTC"),
        (cron("0 9 * * MON-FRI", VIENNA), "at 09:00 on Monday through Friday (Europe/Vienna)"),
        (interval("300s"), "every 5m"),
        ({"fact": {"entity": "payments", "op": "insert"}}, "on insert in payments"),
        ({"fact": {"signal": ["paid", "refunded"]}}, "on signal paid or refunded"),
        ({"fact": {"run": "charge-due", "result": "Failed"}}, "when charge-due fails"),
        ({"manual": {}}, "manual"),
    ],
)
def test_in_words(trigger, words):
    assert describe(trigger) == words
