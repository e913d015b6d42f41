"""A live copy of the Jobs, or the pods, that carry Tide's label."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Generic, NoReturn, TypeVar

from tide_operator.effects.job import names
from tide_operator.effects.job.views import TaskKey, View
from tide_operator.kube import Kube, KubeError
from tide_operator.resources.base import Json, Kind
from tide_operator.tasks import persist

V = TypeVar("V", bound=View)

log = logging.getLogger(__name__)

# A watch is renewed this often, from where it was, so that one that has gone silent is soon replaced.
_WATCH_SECONDS = 30


class Mirror(Generic[V]):
    """One kind, in one namespace or (with None) in all. It calls `changed(old, new)` for each change."""

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        scope: str | None,
        parse: Callable[[Json], V],
        changed: Callable[[V | None, V | None], None],
    ) -> None:
        self.listed = asyncio.Event()
        self._kube = kube
        self._kind = kind
        self._scope = scope
        self._parse = parse
        self._changed = changed
        self._by_uid: dict[str, V] = {}
        self._by_task: dict[TaskKey, dict[str, V]] = {}

    def of(self, key: TaskKey) -> list[V]:
        return list(self._by_task.get(key, {}).values())

    async def fetch(self, key: TaskKey) -> list[V]:
        """The same from the API server, for a decision that must not rest on a copy that lags."""

        async def read() -> list[V]:
            found = self._kube.items(self._kind, key[0], labels=f"{names.TASK}={key[1]}")
            return [self._parse(item) async for item in found]

        return await persist(read, f"list the {self._kind.plural} of task {key[1]}")

    async def follow(self) -> NoReturn:
        while True:
            version = await persist(self._list, f"list {self._kind.plural}")
            self.listed.set()
            watch = partial(self._kube.watch, self._kind, self._scope, labels=names.TASK, seconds=_WATCH_SECONDS)
            try:
                while True:
                    async for event, body in watch(after=version):
                        version = body["metadata"]["resourceVersion"]
                        if event != "BOOKMARK":
                            self._set(body["metadata"]["uid"], None if event == "DELETED" else self._parse(body))
                    await asyncio.sleep(0.1)  # a server that is shutting down ends each watch at once
            except KubeError as error:
                log.info("the watch on %s will start again: %s", self._kind.plural, error)
                await asyncio.sleep(1)

    async def _list(self) -> str:
        gone = set(self._by_uid)
        async for page in self._kube.pages(self._kind, self._scope, labels=names.TASK, limit=250):
            version: str = page["metadata"]["resourceVersion"]
            for view in map(self._parse, page["items"]):
                gone.discard(view.uid)
                self._set(view.uid, view)
        for uid in gone:
            self._set(uid, None)
        return version

    def _set(self, uid: str, new: V | None) -> None:
        old = self._by_uid.get(uid)
        if old == new:
            return
        if old:
            del self._by_uid[uid], self._by_task[old.key][uid]
            if not self._by_task[old.key]:
                del self._by_task[old.key]
        if new:
            self._by_uid[uid] = self._by_task.setdefault(new.key, {})[uid] = new
        self._changed(old, new)
