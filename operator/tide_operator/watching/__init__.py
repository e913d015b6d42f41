"""A live copy of every object of one kind, kept small."""

import asyncio
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from tide_operator.kube import Kube, KubeError
from tide_operator.resources.base import Json, Kind
from tide_operator.resources.nulls import last_applied
from tide_operator.tasks import background, persist
from tide_operator.watching.stream import stream

T = TypeVar("T")

log = logging.getLogger(__name__)

# When the periodic LIST finds more changes than this, a full LIST is cheaper than a GET for each.
_FEW = 50


@dataclass(slots=True, eq=False)
class Entry(Generic[T]):
    """One object. An edit of its spec makes a new entry; a change of status updates this one."""

    namespace: str
    name: str
    uid: str
    generation: int
    value: T
    resource_version: int = 0
    status_json: str = "{}"
    applied: int = 0  # a hash of kubectl's record, where a null can change without a new generation

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def status(self) -> Json:
        status: Json = json.loads(self.status_json)
        return status


def _canonical(status: Json | None) -> str:
    return json.dumps(status or {}, sort_keys=True, separators=(",", ":"))


def _key(metadata: Json) -> str:
    return f"{metadata['namespace']}/{metadata['name']}"


class Watched(Generic[T]):
    """The objects of a kind, by `<namespace>/<name>`, from entering the context until leaving it.

    The watch brings changes quickly. It can miss some, so a LIST at the start and every `period` seconds decides.
    `parse` turns an object into what is kept of it, once per generation, and must not raise.
    """

    def __init__(
        self, kube: Kube, kind: Kind, namespaces: Sequence[str], parse: Callable[[Json], T], period: float = 30
    ) -> None:
        self.kube = kube
        self.kind = kind
        self.entries: dict[str, Entry[T]] = {}
        self.listed = asyncio.Event()  # set once `entries` is complete, but for `unread`
        self.unread = set(namespaces)  # once `listed`, those that have been forbidden from the start
        self._namespaces = namespaces
        self._parse = parse
        self._period = period
        self._listeners: list[tuple[Callable[[str], object], bool]] = []
        self._listed_at: dict[str | None, int] = {}  # the resourceVersion of the last LIST, by scope
        self._heard: dict[str, int] = {}  # what is newer than the last LIST, deletions included
        self._watched_from: set[str | None] = set()
        self._listing = asyncio.Lock()
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(background(self._run(), f"watch {self.kind.plural}"))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @contextmanager
    def listening(self, listener: Callable[[str], object], *, status: bool = False) -> Iterator[None]:
        """Call `listener(key)` when an object comes, goes or has its spec edited; with `status`, when that changes."""
        self._listeners.append((listener, status))
        try:
            yield
        finally:
            self._listeners.remove((listener, status))

    async def write_status(self, entry: Entry[T], status: Json) -> bool:
        """Replace an object's status, unless it is the same or the object is gone. True if it wrote."""
        if _canonical(status) == entry.status_json:
            return False
        written = await self.kube.write_status(self.kind, entry.namespace, entry.name, entry.uid, status)
        if written is not None and entry.key in self.entries:
            self._hear(written, deleted=False, own=True)
        return written is not None

    async def relist(self) -> None:
        """Bring `entries` up to date with the API server. Raises KubeError."""
        forbidden: dict[str, KubeError] = {}
        for scope in self._namespaces or (None,):
            try:
                await self._relist(scope)
            except KubeError as error:
                # A deleted namespace takes our Role with it, and must not stop the others.
                if error.status != 403 or scope is None:
                    raise
                forbidden[scope] = error
        for scope, refusal in forbidden.items():
            if not self._listed_at:
                raise refusal
            log.warning("keeping what is known of %s in %s: %s", self.kind.plural, scope, refusal)
        self.listed.set()

    async def _relist(self, scope: str | None) -> None:
        async with self._listing:
            if scope not in self._listed_at or not await self._list(scope, whole=False):
                await self._list(scope, whole=True)
            self._watched_from.discard(scope)
            if scope in self.unread:
                self.unread.remove(scope)
                self._tell(f"{scope}/", status_only=False)  # even if it is empty, that is news

    async def _starting_point(self, scope: str | None) -> int:
        """Where a new watch begins. If one has already begun at the last LIST, that may be too old by now."""
        if scope in self._watched_from or scope in self.unread:
            await self._relist(scope)
        self._watched_from.add(scope)
        return self._listed_at[scope]

    async def _run(self) -> None:
        what = f"list {self.kind.plural}"
        # kopf looks for a kind only when it starts, so it waits until a LIST has shown that the CRD is there.
        await persist(self.relist, what)
        async with stream(self.kube, self.kind, self._namespaces, self._starting_point, self._hear):
            while True:
                await asyncio.sleep(self._period)
                await persist(self.relist, what)

    async def _list(self, scope: str | None, *, whole: bool) -> bool:
        """Apply one LIST. One of metadata alone fetches what differs, or returns False if too much does."""
        # A restored API server counts from an older version, so what was heard before this LIST must not outrank it.
        self._heard.clear()
        present: set[str] = set()
        differing: list[Json] = []
        version = 0
        async for page in self.kube.pages(self.kind, scope, metadata_only=not whole):
            version = int(page["metadata"]["resourceVersion"])
            for item in page["items"]:
                metadata = item["metadata"]
                present.add(key := _key(metadata))
                entry = self.entries.get(key)
                same = entry and (entry.uid, entry.resource_version) == (metadata["uid"], _version(item))
                if same or self._heard.get(key, 0) > version:
                    continue
                if whole:
                    self._put(item)
                else:
                    differing.append(metadata)
            if len(differing) > _FEW:
                return False
        for metadata in differing:
            found = await self.kube.get(self.kind, metadata["namespace"], metadata["name"])
            if found is None:
                present.discard(_key(metadata))
            elif self._heard.get(_key(metadata), 0) < _version(found):
                self._heard[_key(metadata)] = _version(found)
                self._put(found)
        for key in self.entries.keys() - present:
            if scope in (None, self.entries[key].namespace) and self._heard.get(key, 0) <= version:
                self._drop(key)
        self._listed_at[scope] = version
        return True

    def _hear(self, body: Json, deleted: bool, own: bool = False) -> None:
        """Take in one object, unless something newer is known of it."""
        key, version = _key(body["metadata"]), _version(body)
        entry = self.entries.get(key)
        listed_at = self._listed_at.get(body["metadata"]["namespace"] if self._namespaces else None, 0)
        if version <= max(listed_at, self._heard.get(key, 0), entry.resource_version if entry else 0):
            return
        self._heard[key] = version
        if not deleted:
            self._put(body, own)
        elif entry:
            self._drop(key)

    def _put(self, body: Json, own: bool = False) -> None:
        metadata = body["metadata"]
        key, status = _key(metadata), _canonical(body.get("status"))
        entry = self.entries.get(key)
        edited = False
        uid, generation, applied = metadata["uid"], metadata["generation"], hash(last_applied(body))
        if entry is None or (entry.uid, entry.generation, entry.applied) != (uid, generation, applied):
            entry = Entry(metadata["namespace"], metadata["name"], uid, generation, self._parse(body), applied=applied)
            self.entries[key] = entry
            edited = True
        changed = status != entry.status_json and not own
        entry.resource_version, entry.status_json = _version(body), status
        if edited or changed:
            self._tell(key, status_only=not edited)

    def _drop(self, key: str) -> None:
        del self.entries[key]
        self._tell(key, status_only=False)

    def _tell(self, key: str, *, status_only: bool) -> None:
        for listener, wants_status in self._listeners:
            if wants_status or not status_only:
                listener(key)


def _version(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])
