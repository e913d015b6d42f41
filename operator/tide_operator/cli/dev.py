"""`tide dev`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from tide_core.model.base import parse_duration
from tide_operator.errors import Misuse


def dev(
    *paths: Annotated[Path, Parameter(name="PATH")],
    directory: Annotated[Path, Parameter(name="--dir")] = Path(".tide"),
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8080,
    duration: Annotated[str | None, Parameter(name="--for")] = None,
    context: str | None = None,
    handlers: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
) -> None:
    """Run Postgres, a Kubernetes API server and the operator on loopback, and show runs as they happen.

    Parameters
    ----------
    paths
        Files and folders to apply, now and on each save.
    directory
        Where the ledger, the cluster's objects and the kubeconfig are kept.
    port
        The port for intakes; 0 takes any free one.
    duration
        Stop after this long, such as 30s.
    context
        Use this context of your kubeconfig instead of a local API server. Jobs can run there.
    handlers
        A Python module whose handlers are offered. May be repeated.
    """
    try:
        seconds = None if duration is None else parse_duration(duration).total_seconds()
    except ValueError as error:
        raise Misuse(f"--for: {error}") from error

    # Imported late, since help and completion load every command.
    from tide_operator.dev import Options, develop

    develop(Options(paths, directory.absolute(), port, seconds, context, handlers))
