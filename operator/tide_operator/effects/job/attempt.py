"""One attempt of the `job` effect: make its Job or adopt it, and see it to its end."""

import asyncio
import time
from contextlib import suppress
from typing import Any, TypeVar

from tide_core.effect import Context
from tide_core.errors import PermanentError
from tide_core.model.base import format_duration, parse_duration
from tide_operator.effects.job import START_TIMEOUT, names
from tide_operator.effects.job.jobs import Jobs, Scope
from tide_operator.effects.job.manifest import job_for
from tide_operator.effects.job.verdict import Failed, Stalled, Succeeded, Verdict, judge, output_of
from tide_operator.effects.job.views import Job, View, job_of
from tide_operator.kube import EVENT, JOB, Kube, KubeError, path_of
from tide_operator.resources.base import Json

V = TypeVar("V", bound=View)

_WATCH_LAG = 5  # seconds after which the API server is asked what the watch has not shown
_LOG_LINES = 30
_LOG_CHARACTERS = 2000


class JobError(Exception):
    """The attempt failed; another may do better."""


class Attempt:
    def __init__(self, kube: Kube, jobs: Jobs, call: Json, ctx: Context) -> None:
        self._kube = kube
        self._jobs = jobs
        self._call = call
        self._ctx = ctx
        self._namespace, reflex = ctx.reflex_id.split("/")
        self._name = names.job_name(reflex, ctx.task_id, ctx.attempt)
        self._key = (self._namespace, ctx.task_id)
        self._limit = parse_duration(call.get("startTimeout", START_TIMEOUT))

    async def run(self) -> Any:
        with self._jobs.attending(self._key, self._ctx.attempt) as self._changed:
            try:
                scope = await self._jobs.scope(self._namespace)
                adopted = self._job_among(scope.jobs.of(self._key))
                return await self._follow(scope, adopted or await self._start(scope), adopting=bool(adopted))
            except asyncio.CancelledError:
                if self._ctx.stopped and not self._ctx.handing_over:
                    # Should this fail, the janitor does it once the ledger has the attempt's end.
                    with suppress(KubeError, TimeoutError):
                        async with asyncio.timeout(4), self._jobs.calls:
                            await self._kube.delete(JOB, self._namespace, self._name)
                raise

    async def _start(self, scope: Scope) -> Job:
        if self._own(scope.pods.of(self._key)):  # pods with no Job: the last leader's, and not to be doubled
            if job := self._job_among(await scope.jobs.fetch(self._key)):
                return job
            raise self._error("it was deleted")
        if (owner := self._jobs.uid_of(self._ctx.reflex_id)) is None:
            raise self._error("its Reflex was deleted")
        body = job_for(self._call, self._ctx, owner)
        if self._ctx.attempt > 1:
            await self._outwait_earlier_attempts(scope)

        path, deadline, wait = path_of(JOB, self._namespace), self._deadline(), 0.2
        while True:
            try:
                async with self._jobs.calls:
                    # Strict, since a misspelt key would otherwise be dropped, and the Job would run without it.
                    made = await self._kube.call("POST", path, body, query={"fieldValidation": "Strict"})
                return job_of(made)
            except KubeError as error:
                # Validation and quotas come before the check for the name, so any refusal may hide that it exists.
                if job := self._job_among(await scope.jobs.fetch(self._key)):
                    return job
                if error.status in (400, 413, 422):
                    raise PermanentError(f"the API server refused the Job; mend effect.job: {error}") from None
                passing = error.passing or error.status == 409 or "exceeded quota" in error.message
                if not passing or time.monotonic() >= deadline:
                    raise self._error(f"it could not be created: {error}") from None
            await asyncio.sleep(wait)
            wait = min(wait * 2, 5)

    async def _outwait_earlier_attempts(self, scope: Scope) -> None:
        """The janitor stops what is left of them."""
        deadline = self._deadline()
        fresh = False
        while True:
            jobs = await scope.jobs.fetch(self._key) if fresh else scope.jobs.of(self._key)
            pods = await scope.pods.fetch(self._key) if fresh else scope.pods.of(self._key)
            left = [f"pod {pod.name}" for pod in pods if pod.live and pod.attempt < self._ctx.attempt] or [
                f"Job {job.name}" for job in jobs if not job.finished_at and job.attempt < self._ctx.attempt
            ]
            late = time.monotonic() >= deadline
            if fresh and not left:
                return
            if fresh and late:
                raise PermanentError(
                    f"an earlier attempt has not stopped after {format_duration(self._limit)}: {', '.join(left[:10])}; "
                    "make sure that it has, delete it, and retry the task"
                )
            if left and not late:
                await self._change(min(deadline - time.monotonic(), _WATCH_LAG))
            fresh = not left or late

    async def _follow(self, scope: Scope, job: Job, adopting: bool) -> Any:
        unseen_until = time.monotonic() + _WATCH_LAG
        stall: tuple[int, float] | None = None  # how many pods had ended when it began, and when it is a failure
        while True:
            seen = self._job_among(scope.jobs.of(self._key))
            if seen:
                job, unseen_until = seen, 0
            verdict = judge(job, self._own(scope.pods.of(self._key)))
            if isinstance(verdict, Succeeded) and verdict.pod:
                return output_of(job, verdict.pod)
            if not isinstance(verdict, Stalled):
                stall = None
            elif stall is None or stall[0] != verdict.ended:
                # The time that it stood still under the last leader counts too.
                since = verdict.subject.idle_since if adopting else None
                stall = (verdict.ended, self._deadline() - (max(0, time.time() - since.timestamp()) if since else 0))
            adopting = False

            now = time.monotonic()
            due = min(stall[1] if stall else float("inf"), float("inf") if seen else unseen_until)
            if now < due and not isinstance(verdict, Succeeded | Failed):
                await self._change(None if due == float("inf") else due - now)
                continue

            # Two watches can disagree, and both are stale in an outage: the API server has the last word on bad news.
            verdict = await self._confirmed(scope, job)
            if isinstance(verdict, Succeeded):
                return output_of(job, verdict.pod)
            if isinstance(verdict, Failed):
                raise self._error(verdict.why + await self._last_words(verdict))
            if isinstance(verdict, Stalled) and stall and stall[0] == verdict.ended and now >= stall[1]:
                waited = f"for {format_duration(self._limit)}, {verdict.why}"
                raise self._error(waited + await self._last_warning(verdict))
            await self._change(_WATCH_LAG)

    async def _confirmed(self, scope: Scope, job: Job) -> Verdict:
        async with self._jobs.calls:
            found = self._job_among(await scope.jobs.fetch(self._key))
            pods = self._own(await scope.pods.fetch(self._key))
        if found is None or found.uid != job.uid:
            return Succeeded(None) if job.complete else Failed("it was deleted")
        return judge(found, pods)

    async def _last_words(self, failed: Failed) -> str:
        """What the container itself said. It may hold data, and only the ledger gets a task's error."""
        if failed.pod is None or failed.container is None:
            return ""
        end = failed.pod.exits.get(failed.container)
        said = (
            f"\nits termination message:\n{end.message[-_LOG_CHARACTERS // 2 :].strip()}" if end and end.message else ""
        )
        try:
            async with asyncio.timeout(10):
                tail = await self._kube.log(
                    self._namespace,
                    failed.pod.name,
                    container=failed.container,
                    tailLines=_LOG_LINES,
                    limitBytes=1 << 20,
                )
        except (KubeError, TimeoutError) as error:
            return f"{said}\nits log could not be read: {str(error) or 'no answer'}"
        return said + (f"\nthe end of its log:\n{tail[-_LOG_CHARACTERS:].rstrip()}" if tail.strip() else "")

    async def _last_warning(self, stalled: Stalled) -> str:
        """A quota, a refused pod and a volume that cannot be mounted show in Events alone."""
        fields = f"involvedObject.uid={stalled.subject.uid},type=Warning"
        try:
            events = [event async for event in self._kube.items(EVENT, self._namespace, fields=fields)]
        except KubeError as error:
            return f"; its Events could not be read: {error}"
        events.sort(key=lambda event: event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
        messages = [event["message"] for event in events if event.get("message")]
        # The kubelet follows each real cause with a bare `Error: ImagePullBackOff` or the like.
        told = next((message for message in reversed(messages) if not message.startswith("Error: ")), "")
        return f": {told}" if told and told not in stalled.why else ""

    async def _change(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._changed.clear()

    def _deadline(self) -> float:
        return time.monotonic() + self._limit.total_seconds()

    def _own(self, views: list[V]) -> list[V]:
        return [view for view in views if view.attempt == self._ctx.attempt]

    def _job_among(self, jobs: list[Job]) -> Job | None:
        return next((job for job in jobs if job.name == self._name), None)

    def _error(self, why: str) -> JobError:
        return JobError(f"Job {self._name} failed: {why}")
