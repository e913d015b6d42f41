"""Kubernetes' cron dialect, rewritten into the Debian one that cronsim reads."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cronsim import CronSim, CronSimError

from tide_core.model.base import parse_duration, shown

MAX_LENGTH = 1024

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "minute": "0-59",
    "hour": "0-23",
    "day of month": "1-31, L or LW",
    "month": "1-12 or JAN-DEC",
    "day of week": "0-7, SUN-SAT, 5L or FRI#2",
}
_TERM = re.compile(r"(\*|\w+(-\w+)?)(/\d+)?|\w+#\d", re.ASCII)
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@lru_cache(maxsize=16_384)
def parse_cron(schedule: str) -> CronSim | timedelta:
    """The parsed fields, which are shared and not to be iterated; for `@every`, the period."""
    if len(schedule) > MAX_LENGTH:
        raise ValueError(f"is {len(schedule)} characters long; shorten it to {MAX_LENGTH}")
    if schedule.startswith(("TZ=", "CRON_TZ=")):
        raise ValueError(f"{shown(schedule)} names a time zone; move the zone to `timeZone`")
    if schedule.startswith("@every "):
        seconds = parse_duration(schedule.removeprefix("@every ")) // timedelta(seconds=1)
        return timedelta(seconds=max(seconds, 1))
    if schedule.startswith("@") and schedule not in _MACROS:
        raise ValueError(f"{shown(schedule)} is not a macro; use {', '.join(_MACROS)} or @every 5m")
    fields = _MACROS.get(schedule, schedule).split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f"{shown(schedule)} has {len(fields)} fields; write 5 ({', '.join(_FIELDS)}), or use `interval` for seconds"
        )
    rewritten = " ".join(_field(index, name, fields[index]) for index, name in enumerate(_FIELDS))
    try:
        return CronSim(rewritten, _ANY_TIME)
    except CronSimError:  # each field is right by itself
        raise ValueError(
            f"{shown(schedule)} can never fire, since no such date exists; "
            "for a reflex that runs only by hand, use `manual: {}`"
        ) from None


def _field(index: int, name: str, text: str) -> str:
    terms = [term for term in text.upper().replace("?", "*").split(",") if term]
    if not terms or not all(_is_valid(index, term) for term in terms):
        raise ValueError(
            f"{shown(text)} is not a valid {name}; use {_FIELDS[name]}, a rising range (a-b), a step (*/n), "
            "a list of those, or *"
        )
    if any(re.fullmatch(r"\*(/0*1)?", term) for term in terms):
        return "*"
    # Kubernetes joins the day fields with OR unless one is a plain star; for cronsim, any leading star means AND.
    if name == "day of month":
        terms = [term.replace("*", "1-31") for term in terms]
    elif name == "day of week":
        # Kubernetes' week ends at 6, so `1/2` must not reach 7, which is Sunday again.
        terms = [re.sub(r"^(?!0*7/)(\w+)/", r"\1-6/", term.replace("*", "0-6")) for term in terms]
    return ",".join(terms)


def _is_valid(index: int, term: str) -> bool:
    if not _TERM.fullmatch(term) or re.match(r"\d*LW?/", term):
        return False
    try:
        CronSim(" ".join(term if place == index else "*" for place in range(len(_FIELDS))), _ANY_TIME)
    except CronSimError:
        return False
    return True
