"""What all attempts share: one watch on Jobs, one on their pods, and the janitor."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from tide_core import Tide
from tide_operator.effects.job.janitor import Janitor
from tide_operator.effects.job.mirror import Mirror
from tide_operator.effects.job.views import Job, Pod, TaskKey, View, job_of, pod_of
from tide_operator.kube import JOB, POD, Kube
from tide_operator.outbound import Outbound
from tide_operator.tasks import background

# Enough to keep the API server busy, and few enough that a burst neither queues the Lease's renewal behind it
# nor spends its time on TLS handshakes.
_CALLS_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class Scope:
    """The Jobs and pods of one namespace, or of all."""

    jobs: Mirror[Job]
    pods: Mirror[Pod]


class Jobs:
    def __init__(self, outbound: Outbound) -> None:
        self.calls = asyncio.Semaphore(_CALLS_AT_ONCE)
        self.uid_of: Callable[[str], str | None] = lambda _: None
        self._kube: Kube = outbound.kube
        self._scopes: dict[str | None, Scope] = {}
        self._attending: dict[TaskKey, dict[asyncio.Event, int]] = {}  # each handler's attempt
        self._janitor: Janitor | None = None

    @asynccontextmanager
    async def supervise(
        self, tide: Tide, namespaces: Sequence[str], uid_of: Callable[[str], str | None]
    ) -> AsyncIterator[None]:
        """Watch and tidy Jobs for one term as leader. `uid_of` gives the uid of a Reflex, by its id."""
        kube, self.uid_of = self._kube, uid_of
        self._janitor = Janitor(kube, tide, self._look, self._attended)
        self._scopes = {
            name: Scope(Mirror(kube, JOB, name, job_of, self._changed), Mirror(kube, POD, name, pod_of, self._changed))
            for name in [*namespaces] or (None,)
        }
        async with AsyncExitStack() as stack:
            for scope in self._scopes.values():
                await stack.enter_async_context(background(scope.jobs.follow(), "watch jobs"))
                await stack.enter_async_context(background(scope.pods.follow(), "watch pods"))
            await stack.enter_async_context(background(self._janitor.run(), "job janitor"))
            yield

    async def scope(self, namespace: str) -> Scope:
        """The watch that covers a namespace, once it is complete."""
        scope = self._scope(namespace)
        await scope.jobs.listed.wait()
        await scope.pods.listed.wait()
        return scope

    @contextmanager
    def attending(self, key: TaskKey, attempt: int) -> Iterator[asyncio.Event]:
        """An event that is set whenever a Job or a pod of the task changes."""
        changed = asyncio.Event()
        self._attending.setdefault(key, {})[changed] = attempt
        try:
            yield changed
        finally:
            del self._attending[key][changed]
            if not self._attending[key]:
                del self._attending[key]
            self._check(key)

    def _check(self, key: TaskKey) -> None:
        if self._janitor:
            self._janitor.check(key)

    def _attended(self, job: Job) -> bool:
        return job.attempt in self._attending.get(job.key, {}).values()

    def _scope(self, namespace: str) -> Scope:
        scope = self._scopes.get(None) or self._scopes.get(namespace)
        if scope is None:
            raise RuntimeError(f"this operator does not watch Jobs in the namespace {namespace}")
        return scope

    def _look(self, key: TaskKey) -> tuple[list[Job], list[Pod]] | None:
        scope = self._scope(key[0])
        return (scope.jobs.of(key), scope.pods.of(key)) if scope.pods.listed.is_set() else None

    def _changed(self, old: View | None, new: View | None) -> None:
        for key in {view.key for view in (old, new) if view}:
            for changed in self._attending.get(key, ()):
                changed.set()
            self._check(key)
        if isinstance(old, Job) and new is None and self._janitor:
            self._janitor.forget(old)
