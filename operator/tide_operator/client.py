"""The asking side of ReflexRequests, for the commands and the viewer."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from tide_core.model.problems import did_you_mean
from tide_operator.errors import Failure
from tide_operator.kube import Kube, KubeError
from tide_operator.resources.base import API_VERSION, REFLEX, REQUEST, Json
from tide_operator.resources.request import MAX_PAGE, PREVIEW_SECONDS, TRANSIENT_LABEL, WRITES

T = TypeVar("T")


class Refused(Failure):
    """The leader answered no. `answer` may tell of a part that was done."""

    def __init__(self, message: str, reason: str, answer: Json) -> None:
        super().__init__(message)
        self.reason = reason
        self.answer = answer
        self.passing = reason == "Store"


class Unanswered(Failure):
    """No leader answered in time."""

    passing = True


class Client:
    """Raises Refused, Unanswered or KubeError."""

    def __init__(self, kube: Kube, timeout: float = 30) -> None:
        self.kube = kube
        self.timeout = timeout
        self._user: str | None = None

    async def ask(self, namespace: str, verb: str, arguments: Json, reflex: str | None = None) -> Json:
        """Create a request, wait for its answer, and delete it. Arguments of None are left out."""
        name = f"tide-{verb}-{secrets.token_hex(6)}"
        spec = {"reflex": reflex, "by": await self.user() if verb in WRITES else None, verb: _given(arguments)}
        metadata = {"name": name, "namespace": namespace, "labels": {TRANSIENT_LABEL: "true"}}
        body = {"apiVersion": API_VERSION, "kind": REQUEST.kind, "metadata": metadata, "spec": _given(spec)}
        exists = True
        try:
            try:
                await self.kube.create(REQUEST, body)
            except KubeError as error:
                exists = error.passing  # with no clear refusal, it may have been stored
                raise
            status = await self._answer(namespace, name, verb)
        finally:
            if exists:
                with suppress(KubeError, TimeoutError):  # the leader deletes it later
                    await asyncio.wait_for(self.kube.delete(REQUEST, namespace, name), 5)
        answer: Json = json.loads(status["answer"])
        if status["result"] == "Failed":
            raise Refused(status["message"], status["conditions"][0]["reason"], answer)
        return answer

    async def read(self, namespace: str, view: str, reflex: str | None = None, **filters: Any) -> Json:
        return await self.ask(namespace, "read", {"view": view, **filters}, reflex)

    async def pages(
        self, namespace: str, view: str, reflex: str | None = None, limit: int | None = None, **filters: Any
    ) -> AsyncIterator[Json]:
        """The pages of a view, with `limit` rows in all at most. The last one's `next` says whether there are more."""
        cursor = None
        while limit != 0:
            page = await self.read(
                namespace, view, reflex, limit=min(limit or MAX_PAGE, MAX_PAGE), cursor=cursor, **filters
            )
            yield page
            if not (cursor := page["next"]):
                return
            limit = limit and limit - len(page["items"])

    async def all(self, namespace: str, view: str, reflex: str | None = None, **filters: Any) -> list[Json]:
        return [item async for page in self.pages(namespace, view, reflex, **filters) for item in page["items"]]

    async def each(self, namespaces: Iterable[str], work: Callable[[str], Awaitable[T]]) -> list[T]:
        """Work on several namespaces, a few at a time. It lets all end, so that each deletes its request."""
        few = asyncio.Semaphore(8)
        errors: list[Exception] = []

        async def one(namespace: str) -> list[T]:
            async with few:
                try:
                    return [] if errors else [await work(namespace)]
                except Exception as error:
                    errors.append(error)
                    return []

        results = await asyncio.gather(*map(one, namespaces))
        if errors:
            raise errors[0]
        return [result for (result,) in results]

    async def reflex(self, namespace: str, name: str) -> Json:
        if found := await self.kube.get(REFLEX, namespace, name):
            return found
        hint = did_you_mean(name, [each for _, each in await self.names(namespace)])
        raise Failure(f"there is no Reflex {name} in namespace {namespace}{hint}")

    async def names(self, namespace: str | None, selector: str | None = None) -> list[tuple[str, str]]:
        """The namespace and name of each Reflex that the label selector picks."""
        found = self.kube.items(REFLEX, namespace, labels=selector, metadata_only=True)
        return [(item["metadata"]["namespace"], item["metadata"]["name"]) async for item in found]

    async def user(self) -> str:
        if self._user is None:
            review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            found = await self.kube.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
            self._user = str(found["status"]["userInfo"]["username"])
        return self._user

    async def _answer(self, namespace: str, name: str, verb: str) -> Json:
        # Polling needs no right to watch, and nothing to recover from when a connection breaks.
        seconds = self.timeout + (PREVIEW_SECONDS if verb == "preview" else 0)
        started = time.monotonic()
        why = f"is the Tide operator running, and does it watch namespace {namespace}?"
        while (waited := time.monotonic() - started) < seconds:
            await asyncio.sleep(min(max(waited / 5, 0.01), 0.5))
            try:
                found = await self.kube.get(REQUEST, namespace, name)
            except KubeError as error:
                if not error.passing:
                    raise
                why = f"{error}."
                continue
            if found is None:
                why = "it was deleted."
                break
            status: Json = found.get("status", {})
            if "result" in status:
                return status
            why = f"the operator is {status['message']}." if "message" in status else why
        doubt = " It may have been carried out all the same, so look at `tide runs` before you try again."
        raise Unanswered(f"no answer to the request in {waited:.0f}s; {why}{doubt if verb in WRITES else ''}")


def in_words(error: KubeError) -> str:
    """What the API server said, and what to do about it."""
    if error.status == 403 and "cannot create" in error.message and REQUEST.plural in error.message:
        return f"{error}\nThe ledger is reached through ReflexRequests, which need the `edit` role in the namespace."
    if error.status == 404 and ("page not found" in error.message or "could not find the requested" in error.message):
        return "this cluster has no Tide resources; install the chart, or pick another cluster with --context"
    if error.status == 401:
        return "the cluster does not accept your credentials; log in again, or pick another --context"
    return error.message


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
