"""Kubernetes Events about Reflexes: transitions and failures, sparingly."""

import asyncio
import logging
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from tide_core.graph import spell
from tide_operator.controller.loading import Parsed
from tide_operator.kube import EVENT, Kube, KubeError
from tide_operator.resources.base import GROUP, REFLEX, Json, brief, timestamp
from tide_operator.watching import Entry

log = logging.getLogger(__name__)

_PER_SECOND = 20
_BACKLOG = 1000  # of warnings; good news is dropped as soon as a tenth of this is waiting


@dataclass(frozen=True, slots=True)
class Notice:
    reason: str
    message: str
    warning: bool = False


def transitions(old: Json, new: Json) -> Iterator[Notice]:
    """What is worth telling about a change of status."""
    was, now = ({each["type"]: each for each in status.get("conditions", ())} for status in (old, new))
    ready, was_ready = now["Ready"], was.get("Ready", {})
    if ready["status"] == "False":
        if ready["message"] != was_ready.get("message"):
            yield Notice(ready["reason"], ready["message"], warning=True)
    elif was_ready.get("status") != "True" or old.get("version") != new.get("version"):
        yield Notice("Loaded", f"version {new.get('version')} is loaded")
    if old.get("suspended", False) != new["suspended"]:
        yield Notice("Suspended", "it opens no runs") if new["suspended"] else Notice("Resumed", "it opens runs again")
    live, was_stale = now["Live"], was.get("Live", {}).get("reason") == "Stale"
    if live["reason"] == "Stale" and not was_stale:
        yield Notice("Stale", live["message"], warning=True)
    elif live["reason"] != "Stale" and was_stale:
        yield Notice("Live", "it is no longer stale")
    if new.get("cycles") and not old.get("cycles"):
        yield Notice("Cycle", f"it lies on a guarded loop: {spell(new['cycles'][0])}", warning=True)


class Events:
    """Posts in the background. Events are a courtesy: one that cannot be posted is dropped."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._queue: asyncio.Queue[Json] = asyncio.Queue()

    def post(self, entry: Entry[Parsed], notice: Notice) -> None:
        about = {"namespace": entry.namespace, "reflex": entry.name, "reason": notice.reason}
        log.log(logging.WARNING if notice.warning else logging.INFO, "%s: %s", entry.key, notice.message, extra=about)
        if self._queue.qsize() >= (_BACKLOG if notice.warning else _BACKLOG // 10):
            return
        now = timestamp(datetime.now(UTC))
        involved = {"namespace": entry.namespace, "name": entry.name, "uid": entry.uid}
        self._queue.put_nowait(
            {
                "metadata": {
                    "namespace": entry.namespace,
                    "name": f"{entry.name[:230].rstrip('.-')}.{time.time_ns():x}",
                },
                "involvedObject": {"apiVersion": REFLEX.api_version, "kind": REFLEX.kind, **involved},
                "type": "Warning" if notice.warning else "Normal",
                "reason": notice.reason,
                "message": brief(notice.message, 1000),
                "source": {"component": "tide"},
                "reportingComponent": f"{GROUP}/operator",
                "reportingInstance": socket.gethostname(),
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._kube.create(EVENT, event)
            except KubeError as error:
                log.info("cannot post an Event: %s", error)
            await asyncio.sleep(1 / _PER_SECOND)
