"""The schedules against a second reading of zoneinfo, which only ever converts from UTC to local time."""

import random
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tide_core.model.trigger import Trigger
from tide_core.model.zones import zone_names
from tide_core.schedule import newest_between, next_occurrence, occurrences_between, previous_occurrence

ZONES = sorted(zone_names())
STEP = timedelta(minutes=15)  # since 1980, every offset is a multiple of this
DAY = timedelta(days=1)
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def offset(zone, instant):
    return instant.astimezone(zone).utcoffset()


def changes_in(zone, year):
    """The first step after each change of offset."""
    weeks = [datetime(year, 1, 1, tzinfo=UTC) + 7 * n * DAY for n in range(54)]
    for low, high in pairwise(weeks):
        if offset(zone, low) != offset(zone, high):
            while high - low > STEP:
                middle = low + (high - low) // STEP // 2 * STEP
                low, high = (middle, high) if offset(zone, middle) == offset(zone, low) else (low, middle)
            yield high


def watch_the_clock(zone, middle):
    """Step through real time. Returns what the wall clock showed, and the instant that each local time stands for."""
    shown, meant = [], {}
    for n in range(-4 * 96, 4 * 96):
        instant = middle + n * STEP
        local = (instant + offset(zone, instant)).replace(tzinfo=None)
        if shown:
            expected = shown[-1][0] + STEP
            for passed_over in range((local - expected) // STEP):
                meant[expected + passed_over * STEP] = instant + passed_over * STEP
        shown.append((local, instant))
        meant.setdefault(local, instant)
    return shown, meant


def check(document, expected, middle, rng):
    trigger = Trigger.model_validate(document)
    after, through = middle - 2 * DAY, middle + 2 * DAY
    found = occurrences_between(trigger, after, through)
    assert [(o.at, o.key) for o in found] == sorted(o for o in expected if after < o[0] <= through), (document, middle)

    edges = [o.at + timedelta(microseconds=rng.choice([-1, 0, 1])) for o in rng.sample(found, min(3, len(found)))]
    cuts = sorted([after, through, middle, after + rng.random() * 4 * DAY, *(min(edge, through) for edge in edges)])
    assert [o for a, b in pairwise(cuts) for o in occurrences_between(trigger, a, b)] == found, (document, cuts)
    for cut in cuts:
        if later := [o for o in found if o.at > cut]:
            assert next_occurrence(trigger, cut) == later[0], (document, cut)
        if earlier := [o for o in found if o.at < cut]:
            assert previous_occurrence(trigger, cut) == earlier[-1], (document, cut)

    count = rng.randrange(5)
    older, newest = newest_between(trigger, after, through, count)
    rest = found[: max(len(found) - count, 0)]
    assert rest + newest == found
    assert (older and (older.count, older.first, older.last)) == ((len(rest), rest[0], rest[-1]) if rest else None)


def check_around(name, middle, rng):
    zone = ZoneInfo(name)
    shown, meant = watch_the_clock(zone, middle)
    # A local time at or near the change, by the offset that held before it.
    near = (middle + offset(zone, middle - STEP) + rng.randint(-4, 4) * STEP).replace(tzinfo=None)

    for every, day, key, same in (
        ("day", None, "%Y-%m-%d", "%H:%M"),
        ("week", WEEKDAYS[near.weekday()], "%Y-%m-%d", "%w %H:%M"),
        ("month", near.day, "%Y-%m", "%d %H:%M"),
        ("year", f"{near:%m-%d}", "%Y", "%m-%d %H:%M"),
    ):
        days = [datetime.combine(near.date() + n * DAY, time(near.hour, near.minute)) for n in range(-4, 5)]
        hits = [local for local in days if local in meant and format(local, same) == format(near, same)]
        trigger = {"clock": {"every": every, "day": day, "at": f"{near:%H:%M}", "timeZone": name}}
        check(trigger, [(meant[local], format(local, key)) for local in hits], middle, rng)

    for hours in (range(24), {near.hour, (near.hour + 1) % 24, rng.randrange(24)}):
        minutes = {near.minute, rng.choice([0, 15, 30, 45])}
        weekdays = {near.isoweekday() % 7, *rng.sample(range(7), rng.randrange(7))}
        instants = {
            instant
            for local, instant in (shown if len(hours) == 24 else meant.items())
            if local.minute in minutes and local.hour in hours and local.isoweekday() % 7 in weekdays
        }
        schedule = "{} {} * * {}".format(*(",".join(map(str, field)) for field in (minutes, hours, weekdays)))
        expected = [(instant, f"{instant:%Y-%m-%dT%H:%M:%SZ}") for instant in instants]
        check({"cron": {"schedule": schedule, "timeZone": name}}, expected, middle, rng)


@pytest.mark.parametrize("part", range(8))
def test_every_zone(part):
    for name in ZONES[part::8]:
        rng = random.Random(name)
        years = 2026, rng.randint(1980, 2025), rng.randint(2027, 2060)
        changes = [change for year in years for change in changes_in(ZoneInfo(name), year)]
        for middle in [datetime(2026, 1, 1, tzinfo=UTC) + rng.randrange(365 * 96) * STEP, *changes]:
            check_around(name, middle, rng)


@pytest.mark.parametrize(
    ("name", "year"),
    [
        ("Pacific/Apia", 2011),  # left out a whole day
        ("Pacific/Kwajalein", 1993),
        ("Pacific/Kiritimati", 1994),
        ("America/St_Johns", 1988),  # two hours at once, a minute after midnight
        ("America/Sao_Paulo", 2018),  # at midnight
        ("America/Nuuk", 2026),  # up to midnight
        ("Australia/Lord_Howe", 2026),  # half an hour
        ("Antarctica/Troll", 2026),  # two hours
        ("Antarctica/Casey", 2010),  # three hours back, across midnight
        ("Europe/Dublin", 2026),  # winter time is the exception
    ],
)
def test_the_odd_zones_many_times(name, year):
    rng = random.Random(name)
    changes = list(changes_in(ZoneInfo(name), year))
    assert changes
    for middle in changes * 15:
        check_around(name, middle, rng)


def test_an_interval_is_the_same_grid_wherever_it_is_cut():
    rng = random.Random(3)
    for _ in range(200):
        every = timedelta(milliseconds=rng.randint(3_600_000, 200_000_000))
        epoch = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**7))
        slots = [epoch + n * every for n in range(250)]
        expected = [(at, at.isoformat().replace("+00:00", "Z")) for at in slots]
        check({"interval": {"every": every, "epoch": epoch}}, expected, epoch + rng.uniform(-1, 5) * DAY, rng)
