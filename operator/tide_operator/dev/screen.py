"""What `tide dev` prints."""

import asyncio
import logging
import os
import shlex
import sysconfig
import time
from contextlib import suppress

from rich.console import Console

from tide_core.model.reports import Event
from tide_operator.dev.servers import Servers
from tide_operator.kube import Kube, KubeError
from tide_operator.local import program
from tide_operator.local.kubectl import Kubectl
from tide_operator.resources.base import REFLEX, Json
from tide_operator.review.findings import count, printable
from tide_operator.settings import Settings
from tide_operator.telemetry.logs import configure

_LINES_PER_SECOND = 50
_STATUS_SECONDS = 2.5
_STYLES = {"Succeeded": "green", "Failed": "red"}


class Screen(logging.Handler):
    def __init__(self, *, has_nodes: bool) -> None:
        super().__init__()
        self._has_nodes = has_nodes
        self._warned: set[str] = set()
        self._console = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)
        self._second, self._lines = 0, 0
        self._looked_at = 0.0
        self._seen: dict[str, tuple[str, bool]] = {}
        self._shown: dict[str, tuple[str, bool]] = {}

    def say(self, line: str, style: str | None = None) -> None:
        self._console.print(printable(line), style=style)

    def welcome(self, servers: Servers, settings: Settings) -> None:
        """Say where everything is, and take over the log."""
        configure("warning", "text")
        logging.getLogger("tide").setLevel(logging.INFO)  # what effects log
        logging.getLogger().handlers = [self]
        logging.getLogger("tide_operator.runs").disabled = True  # `hear` says more
        # Where `tide` and `kubectl` are, unless they are the system's own.
        folders = [sysconfig.get_path("scripts"), str(program("kubectl").parent)]
        added = os.pathsep.join(folder for folder in folders if folder not in os.defpath.split(os.pathsep))
        path = f' PATH={shlex.quote(added)}:"$PATH"' if added else ""
        lines = [
            "",
            "Tide is running. To look at it from another terminal:",
            "",
            f"  export KUBECONFIG={shlex.quote(str(servers.kubeconfig))}{path}",
            "  kubectl get reflexes",
            "",
            f"Intakes   http://127.0.0.1:{settings.intake_port}/intake/<namespace>/<name>",
            f"Metrics   http://127.0.0.1:{settings.metrics_port}/metrics",
            f"Ledger    {servers.ledger}",
            f"Your SQL  {servers.scratch}",
            "",
        ]
        self._console.print("\n".join(lines))

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else "dim"
        about = f"{vars(record)['reflex']}  " if record.name == "tide.effect.log" else ""
        self._happened(about + record.getMessage(), style)
        if record.exc_info:
            self._console.print(logging.Formatter().formatException(record.exc_info))

    def hear(self, event: Event) -> None:
        run, task, fact = event.run, event.task, event.fact
        if run and event.kind in ("run.settled", "run.skipped"):
            detail = run.note or f"{run.done} of {count(run.total, 'task')} done"
            self._happened(f"{run.reflex_id}  {run.result}  {detail}  ({run.cause})", _STYLES.get(run.result, "yellow"))
        elif run and event.kind == "run.deferred":
            self._happened(f"{run.reflex_id}  Waiting  {run.note}", "yellow")
        elif task and event.kind in ("task.retrying", "task.failed"):
            what = f"attempt {task.attempt}" + (f" for unit {task.unit}" if task.unit else "")
            then = ", and will be retried" if event.kind == "task.retrying" else ""
            self._happened(f"{task.reflex_id}  {what} failed{then}: {' '.join(str(task.error).split())}", "red")
        elif fact and event.kind == "fact.parked":
            self._happened(f"fact {fact.id} is parked: {fact.note}", "red")

    def _happened(self, line: str, style: str) -> None:
        """Printing blocks the engine, so a flood is cut short."""
        second = int(time.time())
        self._lines = self._lines + 1 if second == self._second else 1
        self._second = second
        if self._lines <= _LINES_PER_SECOND:
            self.say(f"{time.strftime('%H:%M:%S', time.localtime(second))}  {line}", style)
        elif self._lines == _LINES_PER_SECOND + 1:
            self.say("… more in this second than can be shown; `tide runs` has every run", "dim")

    async def follow_statuses(self, kube: Kube, kubectl: Kubectl) -> None:
        """Show the table when Reflexes come, go, are refused or first run, once that has settled."""
        if time.monotonic() - self._looked_at < _STATUS_SECONDS:
            return
        self._looked_at = time.monotonic()
        with suppress(KubeError):  # the operator tells of an outage
            reflexes = [reflex async for reflex in kube.items(REFLEX)]
            self._point_out_jobs(reflexes)
            before, self._seen = self._seen, {_id(reflex): _standing(reflex) for reflex in reflexes}
            if self._seen == before != self._shown:
                self._shown = self._seen
                await asyncio.to_thread(self.table, kubectl)
                for id, (refusal, _) in self._seen.items():
                    if refusal:
                        self.say(f"{id} is not ready: {refusal}", "red")

    def _point_out_jobs(self, reflexes: list[Json]) -> None:
        for reflex in reflexes:
            match reflex:
                case {"spec": {"effect": {"job": _}}} if not self._has_nodes and _id(reflex) not in self._warned:
                    self._warned.add(_id(reflex))
                    self.say(f"{_id(reflex)} runs Jobs, which cannot start here: use --context", "yellow")

    def table(self, kubectl: Kubectl) -> None:
        if rows := kubectl.run("get", "reflexes", "--all-namespaces").stdout:
            self._console.print(f"\n$ kubectl get reflexes --all-namespaces\n{rows}")


def _id(reflex: Json) -> str:
    return "{namespace}/{name}".format_map(reflex["metadata"])


def _standing(reflex: Json) -> tuple[str, bool]:
    """Why it is not ready, and whether it has ever succeeded."""
    status = reflex.get("status", {})
    unmet = [each for each in status.get("conditions", []) if each["type"] == "Ready" and each["status"] == "False"]
    return (unmet[0]["message"] if unmet else ""), bool(status.get("lastSuccessTime"))
