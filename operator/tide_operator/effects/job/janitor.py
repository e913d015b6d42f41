"""Holds Jobs to the ledger: once an attempt is recorded as over, its Job stops, and in time it goes.

It decides from the ledger and the cluster alone, so a new leader finishes whatever the last one left undone.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NoReturn

from tide_core import Tide
from tide_core.model.ledger import Task
from tide_operator.effects.job.verdict import Failed, Succeeded, judge, working
from tide_operator.effects.job.views import Job, Pod, TaskKey
from tide_operator.kube import JOB, Kube, KubeError
from tide_operator.tasks import persist

log = logging.getLogger(__name__)

KEPT = 3  # of a Reflex's finished Jobs, this many that succeeded and as many that failed

_PERIOD = 0.5
_SIDECAR_GRACE = 10  # for an injected container to end by itself, which keeps the pod and its log
_CONTROLLER_GRACE = 600  # for Kubernetes to mark a Job as finished after its pods have
_STRANGER_GRACE = 3600  # for a Job that the ledger does not know: another ledger may still want its result
_RETRY_DELETE = 5


def is_over(task: Task, attempt: int) -> bool:
    """Whether the ledger has the end of that attempt. One that is handed over stays claimed."""
    if task.attempt < attempt:  # the ledger was restored, and may yet come to this attempt and adopt its Job
        return task.state in ("done", "failed", "cancelled")
    return task.attempt > attempt or task.state != "claimed"


class Janitor:
    def __init__(
        self,
        kube: Kube,
        tide: Tide,
        look: Callable[[TaskKey], tuple[list[Job], list[Pod]] | None],
        attended: Callable[[Job], bool],
    ) -> None:
        self._kube = kube
        self._tide = tide
        self._look = look
        self._attended = attended
        self._unchecked: set[TaskKey] = set()
        self._history: dict[tuple[str, str, bool], dict[str, Job]] = {}  # by namespace, Reflex and outcome
        self._due: dict[str, tuple[float, Job]] = {}  # deletions, by uid

    def check(self, key: TaskKey) -> None:
        self._unchecked.add(key)

    def forget(self, job: Job) -> None:
        """The Job is gone."""
        self._due.pop(job.uid, None)
        shelf = (job.namespace, job.reflex, job.complete)
        if self._history.get(shelf, {}).pop(job.uid, None) and not self._history[shelf]:
            del self._history[shelf]

    async def run(self) -> NoReturn:
        while True:
            await persist(self._pass, "hold Jobs to the ledger")
            await asyncio.sleep(_PERIOD)

    async def _pass(self) -> None:
        for key in list(self._unchecked):
            self._unchecked.discard(key)
            settled = False
            try:
                settled = await self._check(key)
            finally:
                if not settled:
                    self._unchecked.add(key)
        now = time.time()
        due = sorted((job for at, job in self._due.values() if at <= now), key=lambda job: job.finished_at is not None)
        for job in due[:100]:  # those that still run come first, and a long history does not hold up the next pass
            await self._delete(job)

    async def _check(self, key: TaskKey) -> bool:
        """False if the ledger has to be asked again."""
        if (seen := self._look(key)) is None:
            return False
        # A Job that has a handler is its business, and the task is checked again when the handler ends.
        if all(map(self._attended, seen[0])):
            return True
        task = await self._tide.ledger.task(key[1])
        if task and not task.reflex_id.startswith(f"{key[0]}/"):
            task = None
        jobs, pods = self._look(key) or seen
        settled = True
        for job in jobs:
            if task is None:
                if job.finished_at:
                    self._shelve(job, not_before=job.finished_at.timestamp() + _STRANGER_GRACE)
            elif not is_over(task, job.attempt):
                settled = settled and self._attended(job)
            elif job.finished_at:
                self._shelve(job)
            else:
                self._stop(job, [pod for pod in pods if pod.attempt == job.attempt])
        return settled

    def _stop(self, job: Job, pods: list[Pod]) -> None:
        if not isinstance(judge(job, pods), Succeeded | Failed) or any(working(job, pod) for pod in pods):
            wait = 0
        else:
            wait = _SIDECAR_GRACE if any(pod.live and pod.running for pod in pods) else _CONTROLLER_GRACE
        if not job.deleting:
            self._due[job.uid] = (time.time() + wait, job)

    def _shelve(self, job: Job, not_before: float = 0) -> None:
        """A finished Job stays until its own time is up, or until it is no longer among the last few."""
        self._due.pop(job.uid, None)
        if job.deleting:
            return
        if job.ttl is not None and job.finished_at:
            self._due[job.uid] = (max(job.finished_at.timestamp() + job.ttl, not_before), job)
        if not_before > time.time():
            self._due.setdefault(job.uid, (not_before, job))
            return
        shelf = self._history.setdefault((job.namespace, job.reflex, job.complete), {})
        shelf[job.uid] = job
        if len(shelf) > KEPT:
            oldest = min(shelf.values(), key=lambda each: (each.finished_at, each.task, each.attempt))
            self._due[oldest.uid] = (0, shelf.pop(oldest.uid))

    async def _delete(self, job: Job) -> None:
        if self._due.pop(job.uid, None) is None:
            return
        try:
            deleted = await self._kube.delete(JOB, job.namespace, job.name, uid=job.uid)
        except KubeError as error:
            self._due[job.uid] = (time.time() + _RETRY_DELETE, job)
            if error.passing:
                raise
            log.warning("cannot delete Job %s/%s, and will keep trying: %s", job.namespace, job.name, error)
        else:
            if deleted and not job.finished_at:
                log.info("stopped Job %s/%s, whose attempt is over", job.namespace, job.name)
