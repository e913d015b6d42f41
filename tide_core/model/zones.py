"""Time zones by name."""

from functools import cache
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from tide_core.model.base import Text
from tide_core.model.problems import did_you_mean, shown


@cache
def zone_names() -> frozenset[str]:
    """From the tzdata package: the host's own list has names such as `localtime` that differ between machines."""
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


def zone(name: str) -> ZoneInfo:
    if name not in zone_names():
        hint = did_you_mean(name, sorted(zone_names())) or "; use an IANA name such as Europe/Vienna, or UTC"
        raise ValueError(f"{shown(name)} is not a time zone{hint}")
    return ZoneInfo(name)


ZoneName = Annotated[Text, AfterValidator(lambda name: zone(name).key)]
