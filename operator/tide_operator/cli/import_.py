"""`tide import`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from tide_core.model.zones import zone
from tide_operator.cli.offline import At, Paths, present, required
from tide_operator.errors import Failure, Misuse
from tide_operator.review.cronjobs import convert, is_cronjob
from tide_operator.review.manifests import read
from tide_operator.review.writer import dump


def import_(
    *paths: Paths,
    namespace: Annotated[str | None, Parameter(name=("--namespace", "-n"))] = None,
    time_zone: str | None = None,
    at: At = None,
) -> int:
    """Print a Reflex for each CronJob, and a warning for each difference in behaviour.

    Parameters
    ----------
    namespace
        The namespace to write into those that name none.
    time_zone
        The controller manager's zone, for CronJobs that name none. Default: UTC.
    """
    try:
        if time_zone is not None:
            zone(time_zone)
    except ValueError as error:
        raise Misuse(f"--time-zone: {error}") from None
    now, reading = present(at), read(required(paths), namespace or "", [b"CronJob"])
    results = [convert(manifest, now, time_zone) for manifest in reading.manifests if is_cronjob(manifest)]
    findings = reading.problems + [finding for _, found in results for finding in found]
    if not results and not findings:
        raise Failure("no CronJobs found; to take them from a cluster: kubectl get cronjobs -o yaml | tide import -")
    print(dump(reflex for reflex, _ in results if reflex), end="", flush=True)
    for finding in findings:
        print(finding, file=sys.stderr)
    return int(any(finding.severity == "error" for finding in findings))
