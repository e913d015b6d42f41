"""A trigger in words."""

from datetime import timedelta

from tide_core.model.base import format_duration, format_instant
from tide_core.model.cron import parse_cron
from tide_core.model.trigger import UNIX_EPOCH, WEEKDAYS, ClockTrigger, FactTrigger, Trigger


def in_words(trigger: Trigger) -> str:
    if trigger.clock:
        return f"{_clock(trigger.clock)} {trigger.clock.time_zone}{_skips(trigger.clock.skip_dates)}"
    if trigger.cron:
        fields = parse_cron(trigger.cron.schedule)
        if isinstance(fields, timedelta):
            return f"every {format_duration(fields)}{_skips(trigger.cron.skip_dates)}"
        text = fields.explain()
        return f"{text[0].lower()}{text[1:]} ({trigger.cron.time_zone}){_skips(trigger.cron.skip_dates)}"
    if trigger.interval:
        start = "" if trigger.interval.epoch == UNIX_EPOCH else f" from {format_instant(trigger.interval.epoch)}"
        return f"every {format_duration(trigger.interval.every)}{start}"
    return _fact(trigger.fact) if trigger.fact else "manual"


def _clock(clock: ClockTrigger) -> str:
    if clock.every is None:
        return f"once on {clock.at.replace('T', ' at ')}"
    if clock.every == "week":
        period = next(name.title() for name in WEEKDAYS if name[:3] == clock.day)
    elif clock.every == "month":
        period = "month on the last day" if clock.day == "last" else f"month on day {clock.day}"
    else:
        period = "day" if clock.every == "day" else f"year on {clock.day}"
    return f"every {period} at {clock.at}"


def _skips(dates: tuple[str, ...]) -> str:
    if len(dates) > 2:
        return f", except on {len(dates)} dates"
    return f", except on {' and '.join(dates)}" if dates else ""


def _fact(fact: FactTrigger) -> str:
    if fact.entity:
        return f"on {fact.op or 'any write'} in {fact.entity}"
    if fact.run:
        outcome = {"Succeeded": "succeeds", "Failed": "fails", None: "settles"}[fact.result]
        return f"when {fact.run} {outcome}"
    return f"on signal {' or '.join(fact.signals)}"
