"""`tide next`."""

from itertools import islice
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from tide_core.model.base import format_instant
from tide_core.schedule import is_skip_date
from tide_operator.cli.offline import (
    OUTPUT,
    At,
    Handlers,
    Namespace,
    Paths,
    left_out,
    open_catalog,
    present,
    print_data,
)
from tide_operator.review.coming import coming, local_time
from tide_operator.review.offsets import zone_of


def next_(
    *paths: Paths,
    at: At = None,
    count: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100_000))] = 5,
    output: Annotated[Literal["text", "json", "yaml"], OUTPUT] = "text",
    namespace: Namespace = "default",
    handlers: Handlers = (),
) -> int:
    """List the coming occurrences, soonest first, in local time and UTC.

    Parameters
    ----------
    count
        How many to list for each Reflex.
    """
    now, found = present(at), open_catalog(paths, namespace, handlers)
    listed = sorted(
        (occurrence.at, id, occurrence.key, is_skip_date(compiled.reflex.trigger, occurrence))
        for id, compiled in found.admitted.reflexes.items()
        for occurrence in islice(coming(compiled.reflex.trigger, now), count)
    )
    entries, rows = [], [("REFLEX", "LOCAL TIME", "UTC", "KEY", "")]
    for instant, id, key, skip_date in listed:
        reflex = found.reflexes[id]
        skipped = "suspended" if not reflex.enabled else "skip date" if skip_date else ""
        entries.append(
            {"reflex": id, "key": key, "at": format_instant(instant)} | ({"skipped": skipped} if skipped else {})
        )
        local = local_time(instant, zone_of(reflex.trigger))
        rows.append((id, local, format_instant(instant), key, skipped and f"({skipped})"))
    if output != "text":
        print_data(entries, output)
    elif not entries:
        print("No Reflex here has a coming occurrence.")
    else:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("   ".join(map(str.ljust, row, widths)).rstrip())
    # A listener has no occurrences, so one file of a larger set is fine here.
    return left_out(error for error in found.errors if error.rule != "unknown-reflex")
