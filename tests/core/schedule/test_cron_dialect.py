"""Kubernetes parses a schedule with robfig/cron v3. These hold Tide to the rules in its parser.go and spec.go."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from tide_core.errors import TideError
from tide_core.schedule import describe, next_occurrence, occurrences_between, same_schedule

START = datetime(2026, 1, 1, tzinfo=UTC)
MONTHS = dict(enumerate(["jan", "FEB", "Mar", "apr", "may", "jun", "JUL", "aug", "sep", "oct", "nov", "dec"], 1))
WEEKDAYS = dict(enumerate(["sun", "MON", "Tue", "WED", "thu", "fri", "sat"]))


def cron(schedule):
    return {"cron": {"schedule": schedule}}


def days(schedule, span=31):
    found = occurrences_between(cron(schedule), START - timedelta(seconds=1), START + timedelta(days=span, seconds=-1))
    return [o.at.date() for o in found]


def field(rng, low, high, names=None):
    """A random field, the values that it stands for, and whether it counts as a star."""

    def written(value):
        return names[value] if names and rng.random() < 0.5 else rng.choice(["", "", "0"]) + str(value)

    texts, values, star = [], set(), False
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        first, last = sorted([rng.randint(low, high), rng.randint(low, high)])
        step = rng.choice([None, None, 1, 2, 3, 7, 40])
        form = rng.choice(["*", "?", "one", "one", "range"])
        if form == "one":
            text, last = written(first), high if step else first
        elif form == "range":
            text = f"{written(first)}-{written(last)}"
        else:
            text, first, last, star = form, low, high, star or step in (None, 1)
        texts.append(f"{text}/{step}" if step else text)
        values.update(range(first, last + 1, step or 1))
    return ",".join(texts), values, star


def test_random_day_fields_mean_what_they_mean_to_kubernetes():
    rng = random.Random(1)
    year = [date(2026, 1, 1) + timedelta(days=n) for n in range(365)]
    for _ in range(600):
        dom_text, dom, dom_star = field(rng, 1, 31)
        month_text, months, _ = field(rng, 1, 12, MONTHS)
        dow_text, dow, dow_star = field(rng, 0, 6, WEEKDAYS)
        join = all if dom_star or dow_star else any
        expected = [d for d in year if d.month in months and join([d.day in dom, d.isoweekday() % 7 in dow])]
        schedule = f"0 0 {dom_text} {month_text} {dow_text}"
        try:
            assert days(schedule, 365) == expected, schedule
        except TideError as error:
            assert "can never fire" in str(error) and not expected, schedule


def test_random_time_fields_mean_what_they_mean_to_kubernetes():
    rng = random.Random(2)
    for _ in range(150):
        (minute_text, minutes, _), (hour_text, hours, _) = field(rng, 0, 59), field(rng, 0, 23)
        trigger = cron(f"{minute_text} {hour_text} 2 1 *")
        found = [(o.at.hour, o.at.minute) for o in occurrences_between(trigger, START, START + timedelta(days=3))]
        assert found == sorted((hour, minute) for hour in hours for minute in minutes), trigger


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 0 */10 * MON", [1, 5, 11, 12, 19, 21, 26, 31]),  # Debian's cron would join these with AND
        ("0 0 */1 * MON", [5, 12, 19, 26]),
        ("0 0 3,* * MON", [5, 12, 19, 26]),
        ("0 0 3 * ?", [3]),
        ("0 0 * * 5/2", [2, 9, 16, 23, 30]),  # the week ends on Saturday
        ("0 0 31 2 MON", []),
        ("0 0 1,,3, * *", [1, 3]),
        ("0 0 * * 7", [4, 11, 18, 25]),
        ("0 0 L * *", [31]),
        ("0 0 LW * *", [30]),
        ("0 0 * * 5L", [30]),
        ("0 0 * * tue#2", [13]),
    ],
)
def test_days_of_january_2026(schedule, expected):
    assert [day.day for day in days(schedule)] == expected


@pytest.mark.parametrize(
    ("macro", "key"),
    [
        ("@yearly", "2027-01-01T00:00:00Z"),
        ("@annually", "2027-01-01T00:00:00Z"),
        ("@monthly", "2026-02-01T00:00:00Z"),
        ("@weekly", "2026-01-04T00:00:00Z"),
        ("@daily", "2026-01-02T00:00:00Z"),
        ("@midnight", "2026-01-02T00:00:00Z"),
        (" @hourly\n", "2026-01-01T01:00:00Z"),
        ("@every 1h30m", "2026-01-01T01:30:00Z"),
        ("@every 10ms", "2026-01-01T00:00:01Z"),
        ("0 0 * 2 MON#5", "2044-02-29T00:00:00Z"),
    ],
)
def test_next(macro, key):
    assert next_occurrence(cron(macro), START).key == key


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ("", "has 0 fields"),
        ("0 0 9 * * *", "has 6 fields.*`interval`"),
        ("60 * * * *", "'60' is not a valid minute; use 0-59"),
        ("0 22-2 * * *", "'22-2' is not a valid hour"),
        ("*/0 * * * *", "not a valid minute"),
        ("1/2/3 * * * *", "not a valid minute"),
        ("0 0 0 * *", "not a valid day of month"),
        ("0 0 L/2 * *", "not a valid day of month"),
        ("0 0 * 13 *", "not a valid month"),
        ("0 0 * * MONDAY", "not a valid day of week"),
        ("0 0 * * 1#6", "not a valid day of week"),
        ("0 0 30,31 FEB ?", "can never fire"),
        ("@reboot", "not a macro"),
        ("@every day", "not a duration"),
        ("CRON_TZ=Europe/Vienna 0 9 * * *", "move the zone to `timeZone`"),
        ("1," * 600 + " * * * *", "shorten it"),
    ],
)
def test_refusals(schedule, reason):
    with pytest.raises(TideError, match=f"cron.schedule: .*{reason}"):
        describe(cron(schedule))


def test_any_text_fires_or_is_refused_with_a_reason():
    rng = random.Random(4)
    pieces = [
        *"**??,,--//##LLW0123457",
        "29",
        "31",
        "60",
        "JUL",
        "feb",
        "MON",
        "sat",
        "@",
        "_",
        "٣",
        "²",
        "\0",
        "9" * 30,
    ]
    accepted = 0
    for _ in range(12_000):
        fields = rng.choices(["*", "1", "*/2", "2-4"], k=5)
        for place in rng.sample(range(5), rng.choice([1, 1, 2])):
            fields[place] = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        trigger = cron(" ".join(fields))
        try:
            assert next_occurrence(trigger, START).at > START
        except TideError as error:
            assert any(reason in error.message for reason in ("not a valid", "never fire", "NUL", "not a macro")), error
        else:
            assert describe(trigger) and same_schedule(trigger, trigger)
            accepted += 1
    assert accepted > 500
