"""The one way to the API server. Objects go in and out as plain dicts."""

import asyncio
import copy
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
from aiohttp.http import HttpProcessingError
from kubernetes.aio.client.rest import RESTClientObject
from multidict import CIMultiDict

from tide_operator import credentials, nesting
from tide_operator.resources.base import Json, Kind

SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
POD = Kind("v1", "Pod", "pods")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
JOB = Kind("batch/v1", "Job", "jobs")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_MANAGER = "tide"
_THROTTLED_RETRIES = 3


class KubeError(Exception):
    """The API server refused, with an HTTP `status`, or could not be reached (`status` 0)."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.reason = reason  # the API's own word: NotFound, AlreadyExists, Conflict, Invalid...

    @property
    def passing(self) -> bool:
        """Whether the same call may well succeed later."""
        return self.status in (0, 401, 408, 410, 429) or self.status >= 500


def path_of(kind: Kind, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
    scope = ("namespaces", namespace) if namespace is not None and kind.namespaced else ()
    segments = [part for part in (*scope, kind.plural, name, subresource) if part is not None]
    return _root(kind.api_version) + "".join(map(_segment, segments))


def _root(api_version: str) -> str:
    return ("/apis" if "/" in api_version else "/api") + "".join(map(_segment, api_version.split("/", 1)))


def _segment(text: str) -> str:
    # The server decodes a path before it routes it, so quoting alone would let a name reach another object.
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise KubeError(400, f"{text!r} is not a name that Kubernetes allows", "BadRequest")
    return "/" + quote(text, safe="")


class Kube:
    """A connection: `async with await Kube.connect() as kube`. Every failure is a `KubeError`."""

    def __init__(self, found: credentials.Credentials) -> None:
        self.configuration = configuration = found.configuration
        self.namespace = found.namespace  # the context's, or the pod's own
        self._rest = RESTClientObject(configuration)
        # Watches and the Lease do not queue behind a burst of calls, or hold its connections.
        self._unqueued = RESTClientObject(configuration)
        self._unqueued.maxsize = 0
        self._impersonation = found.impersonation
        self._timeout = 30.0

    @classmethod
    async def connect(cls, kubeconfig: str | Path | None = None, context: str | None = None) -> Self:
        """Find the cluster as kubectl does: the argument, KUBECONFIG, ~/.kube/config, then the pod's own account."""
        try:
            return cls(await credentials.find(kubeconfig, context))
        except credentials.NoCredentials as error:
            raise KubeError(0, str(error)) from error
        except OSError as error:
            raise KubeError(0, f"cannot use the kubeconfig's certificates: {error}") from error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._rest.close()
        await self._unqueued.close()

    @property
    def ssl_context(self) -> ssl.SSLContext:
        return self._rest.ssl_context

    async def headers(self) -> CIMultiDict[str]:
        """Those that say who calls."""
        headers = CIMultiDict([("User-Agent", _MANAGER), *self._impersonation])
        if token := await self.configuration.get_api_key_with_prefix("BearerToken"):
            headers["Authorization"] = token
        return headers

    def impersonating(self, namespace: str, service_account: str) -> Self:
        """The same connection, acting as a ServiceAccount. Do not close it."""
        other = copy.copy(self)
        other._impersonation = [("Impersonate-User", f"system:serviceaccount:{namespace}:{service_account}")]
        return other

    def urgent(self, seconds: float) -> Self:
        """The same connection, for calls that wait for no other and have this time limit. Do not close it."""
        other = copy.copy(self)
        other._rest, other._timeout = self._unqueued, seconds
        return other

    async def raw(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> bytes:
        """Any call, and the bytes of its answer. Query values of None are left out."""
        url, timeout = self._url(path, query or {}), timeout or self._timeout
        try:
            sent = await self.headers()
            sent.update(headers or {})
            async with asyncio.timeout(timeout):
                for retries_left in range(_THROTTLED_RETRIES, -1, -1):
                    reply = await self._rest.request(method, url, sent, body)  # type: ignore[no-untyped-call]
                    data: bytes = await reply.read()
                    if reply.status != 429 or not retries_left:
                        break
                    await asyncio.sleep(1)
        except (aiohttp.ClientError, OSError) as error:
            why = str(error) or f"no answer in {timeout:g}s"
            raise KubeError(0, f"cannot reach the API server at {self.configuration.host}: {why}") from error
        if reply.status >= 300:
            raise _refusal(reply.status, data)
        return data

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> Json:
        """Any call that answers in JSON; the options are those of `raw`."""
        data = await self.raw(method, path, body, **options)
        try:
            answer: Json = nesting.loads(data)
        except (ValueError, RecursionError) as error:
            raise KubeError(502, f"cannot read the answer from {self.configuration.host}{path}: {error}") from error
        return answer

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Json | None:
        """The object, or None if there is none."""
        try:
            return await self.call("GET", path_of(kind, namespace, name))
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self,
        kind: Kind,
        namespace: str | None = None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        metadata_only: bool = False,
        limit: int = 500,
    ) -> AsyncIterator[Json]:
        """One consistent LIST, a page at a time. Without a namespace, of all of them."""
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": limit}
        headers = {"Accept": _METADATA_ONLY} if metadata_only else None
        while True:
            page = await self.call("GET", path_of(kind, namespace), query=query, headers=headers)
            page["items"] = page.get("items") or []
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def items(self, kind: Kind, namespace: str | None = None, **options: Any) -> AsyncIterator[Json]:
        """The objects of `pages`, each with its apiVersion and kind, which a list of a built-in kind leaves out."""
        async for page in self.pages(kind, namespace, **options):
            for item in page["items"]:
                yield {**item, "apiVersion": kind.api_version, "kind": kind.kind}

    async def watch(
        self,
        kind: Kind,
        namespace: str | None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        seconds: int = 60,
        after: str | None = None,
    ) -> AsyncIterator[tuple[str, Json]]:
        """`(ADDED | MODIFIED | DELETED, object)` for some seconds, beginning with ADDED for each that exists.

        Given a resourceVersion, it begins `after` that instead, and now and then tells a newer one as a BOOKMARK.
        """
        query = {"watch": True, "labelSelector": labels, "fieldSelector": fields, "timeoutSeconds": seconds}
        if after:
            query |= {"resourceVersion": after, "allowWatchBookmarks": True}
        async with aclosing(self.lines(path_of(kind, namespace), query, seconds + 10)) as lines:
            async for line in lines:
                try:
                    event = nesting.loads(line)
                except ValueError as error:
                    raise KubeError(0, f"the watch on {kind.plural} was cut short") from error
                if event["type"] == "ERROR":
                    raise KubeError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    async def lines(
        self, path: str, query: Mapping[str, Any], timeout: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The lines of an answer as they come, such as a log that is followed."""
        limits = aiohttp.ClientTimeout(total=timeout, connect=self._timeout)
        url = self._url(path, query)
        try:
            reply = await self._unqueued.request("GET", url, await self.headers(), _request_timeout=limits)  # type: ignore[no-untyped-call]
            async with reply.response as stream:
                if reply.status >= 300:
                    raise _refusal(reply.status, await stream.read())
                async for line in stream.content:
                    yield line
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            raise KubeError(0, f"the stream from {self.configuration.host}{path} broke: {error!r}") from error

    async def create(self, kind: Kind, body: Json) -> Json:
        return await self.call("POST", path_of(kind, self._namespace_of(body)), body)

    async def replace(self, kind: Kind, body: Json) -> Json:
        """Write a whole object; 409 if its `resourceVersion` is not the latest."""
        return await self.call("PUT", path_of(kind, self._namespace_of(body), body["metadata"]["name"]), body)

    async def apply(self, kind: Kind, body: Json, manager: str = _MANAGER) -> Json:
        """Server-side apply, taking over any field that `body` sets."""
        path = path_of(kind, self._namespace_of(body), body["metadata"]["name"])
        query = {"fieldManager": manager, "force": True, "fieldValidation": "Strict"}
        return await self.call(
            "PATCH", path, body, query=query, headers={"Content-Type": "application/apply-patch+yaml"}
        )

    async def patch(
        self, kind: Kind, namespace: str | None, name: str, patch: Json | Sequence[Json], subresource: str | None = None
    ) -> Json:
        """A merge patch if `patch` is a dict (where null removes a key), or a JSON patch if it is a list."""
        merge = isinstance(patch, dict)
        headers = {"Content-Type": f"application/{'merge' if merge else 'json'}-patch+json"}
        path = path_of(kind, namespace, name, subresource)
        return await self.call("PATCH", path, patch if merge else list(patch), headers=headers)

    async def write_status(self, kind: Kind, namespace: str, name: str, uid: str, status: Json) -> Json | None:
        """Replace the whole status, nulls included. None if the object of that uid is gone."""
        steps: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        try:
            return await self.patch(kind, namespace, name, steps, "status")
        except KubeError as error:
            # A failed test and an invalid status are both 422.
            if error.status in (404, 422):
                found = await self.get(kind, namespace, name)
                if found is None or found["metadata"]["uid"] != uid:
                    return None
            raise

    async def delete(
        self, kind: Kind, namespace: str | None, name: str, *, propagation: str = "Background", uid: str | None = None
    ) -> bool:
        """Whether there was such an object (and of that `uid`, if one is given)."""
        options = {"propagationPolicy": propagation, "preconditions": {"uid": uid} if uid else None}
        try:
            await self.raw("DELETE", path_of(kind, namespace, name), options)
        except KubeError as error:
            if error.status == 404 or (uid and error.status == 409):
                return False
            raise
        return True

    async def log(self, namespace: str, pod: str, **query: Any) -> str:
        """A pod's log. The keywords are the API's: container, tailLines, limitBytes..."""
        return (await self.raw("GET", path_of(POD, namespace, pod, "log"), query=query)).decode(errors="replace")

    async def discover(self, api_version: str, kind: str) -> Kind:
        """Where the server keeps a kind; 404 if it has no such kind."""
        for found in (await self.call("GET", _root(api_version)))["resources"]:
            if found["kind"] == kind and "/" not in found["name"]:
                return Kind(api_version, kind, found["name"], found["namespaced"])
        raise KubeError(404, f"the cluster has no kind {kind} in {api_version}", "NotFound")

    def _namespace_of(self, body: Json) -> str:
        return str(body.get("metadata", {}).get("namespace") or self.namespace)

    def _url(self, path: str, query: Mapping[str, Any]) -> str:
        pairs = {key: str(value).lower() if isinstance(value, bool) else value for key, value in query.items()}
        encoded = urlencode({key: value for key, value in pairs.items() if value is not None})
        return self.configuration.host + path + (f"?{encoded}" if encoded else "")


def _refusal(status: int, data: bytes) -> KubeError:
    try:
        answer = json.loads(data)
        return KubeError(status, answer["message"], answer.get("reason", ""))
    except (ValueError, KeyError, TypeError):
        return KubeError(status, f"the API server answered {status}: {data[:200].decode(errors='replace').strip()}")
