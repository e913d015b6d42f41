import random
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from tide_core.model.base import MAX_DURATION, format_duration, format_instant, parse_duration, parse_instant


@pytest.mark.parametrize(
    ("text", "seconds", "written"),
    [
        ("90s", 90, "1m30s"),
        ("1h30m", 5400, "1h30m"),
        (" 1h 30m\n", 5400, "1h30m"),
        ("1.5h", 5400, "1h30m"),
        ("72h", 259_200, "3d"),
        ("250ms", 0.25, "250ms"),
        ("0", 0, "0s"),
        ("0s", 0, "0s"),
    ],
)
def test_durations(text, seconds, written):
    assert parse_duration(text) == timedelta(seconds=seconds)
    assert format_duration(parse_duration(text)) == written


@pytest.mark.parametrize("value", ["", "30", 30, True, None, "-5m", "5M", "1mo", "PT5M", "1e3s", "٣s", "1s" * 10**6])
def test_what_is_not_a_duration(value):
    with pytest.raises(ValueError, match="is not a duration; write a number and a unit") as raised:
        parse_duration(value)
    assert len(str(raised.value)) < 200


@pytest.mark.parametrize("value", ["36526d", "9" * 20 + "d", timedelta(seconds=-1), timedelta.max])
def test_a_duration_is_at_most_a_century(value):
    with pytest.raises(ValueError, match="between 0s and 100 years"):
        parse_duration(value)


def test_any_duration_survives_being_written():
    rng = random.Random(1)
    for _ in range(3000):
        duration = timedelta(microseconds=rng.randrange(10 ** rng.randint(1, 15)))
        assert parse_duration(format_duration(duration)) == duration


def test_any_text_is_a_duration_or_is_refused():
    rng = random.Random(2)
    pieces = [*"0011259ddhhmmss.- +e_\0²", "ms", "us", "9" * 19, "\ud800"]
    accepted = 0
    for _ in range(30_000):
        try:
            duration = parse_duration("".join(rng.choices(pieces, k=rng.randint(0, 6))))
        except ValueError as error:
            assert "duration" in str(error).encode().decode()
        else:
            assert timedelta() <= duration <= MAX_DURATION
            accepted += 1
    assert accepted > 300


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("2026-03-07T09:00:00+01:00", "2026-03-07T08:00:00Z"),
        ("2026-03-07t09:00:00.250z", "2026-03-07T09:00:00.250000Z"),
        ("2026-03-07", "2026-03-07T00:00:00Z"),
        (date(2026, 3, 7), "2026-03-07T00:00:00Z"),
        (datetime(2026, 3, 7, 9, tzinfo=timezone(timedelta(hours=-5))), "2026-03-07T14:00:00Z"),
    ],
)
def test_instants(value, written):
    assert parse_instant(value).tzinfo is UTC
    assert format_instant(parse_instant(value)) == written


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("2026-03-07T09:00:00", "has no time zone"),
        (datetime.fromisoformat("2026-03-07T09:00"), "has no time zone"),
        ("2026-02-30T09:00:00Z", "is not an instant"),
        (1772874000, "is not an instant"),
        ("0001-01-01T00:00:00+01:00", "outside the years"),
    ],
)
def test_what_is_not_an_instant(value, reason):
    with pytest.raises(ValueError, match=reason):
        parse_instant(value)
