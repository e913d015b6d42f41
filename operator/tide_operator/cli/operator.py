"""`tide operator`."""

import asyncio
import gc
import signal
from pathlib import Path
from typing import Annotated, Any

import uvloop
import yaml
from cyclopts import Parameter
from pydantic import ValidationError

from tide_core.model.base import summarize
from tide_operator.controller.main import run
from tide_operator.errors import Failure, Misuse
from tide_operator.kube import Kube, KubeError
from tide_operator.settings import Settings
from tide_operator.tasks import exit_within
from tide_operator.telemetry import logs


def operator(
    *,
    config: Annotated[Path | None, Parameter(env_var="TIDE_CONFIG")] = None,
    database_url: Annotated[str | None, Parameter(env_var="TIDE_DATABASE_URL")] = None,
    handlers: list[str] | None = None,
    watch_namespace: list[str] | None = None,
    paused: bool = False,
    skip_before: str | None = None,
    kubeconfig: Path | None = None,
    context: str | None = None,
) -> None:
    """Run the operator, as its pod does. Options take the place of the same settings in the file.

    Parameters
    ----------
    config
        A YAML file of settings.
    database_url
        The Postgres connection string of the ledger.
    handlers
        A Python module whose handlers Reflexes may call. Repeat it for more.
    watch_namespace
        Serve this namespace, and not all of them. Repeat it for more.
    paused
        Take in facts and start nothing.
    skip_before
        Record occurrences before this instant as skipped.
    kubeconfig
        The kubeconfig file. By default KUBECONFIG, ~/.kube/config, or the pod's own account.
    context
        The kubeconfig's context.
    """
    options = {"handlers": handlers, "watchNamespaces": watch_namespace, "paused": paused, "skipBefore": skip_before}
    document = _read(config) | {key: value for key, value in options.items() if value}
    if database_url and isinstance(database := document.get("database", {}), dict):
        document["database"] = {**database, "url": database_url.strip()}
    try:
        settings = Settings.model_validate(document, by_name=False)
    except ValidationError as error:
        raise Misuse(f"{config or 'settings'}: {summarize(error)}") from None
    logs.configure(settings.log_level, settings.log_format)
    # With the default of 700, a busy engine spends much of its time in the collector.
    gc.set_threshold(50_000)
    uvloop.run(_serve(settings, kubeconfig, context))


def _read(config: Path | None) -> dict[str, Any]:
    try:
        document = (yaml.safe_load(config.read_bytes()) if config else None) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise Misuse(f"{config} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise Misuse(f"{config} must be a map of settings")
    return document


async def _serve(settings: Settings, kubeconfig: Path | None, context: str | None) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        kube = await Kube.connect(kubeconfig, context)
    except KubeError as error:
        raise Failure(error.message) from error
    async with kube:
        await run(settings, kube, stop)
    exit_within(2)
