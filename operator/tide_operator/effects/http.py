"""The `http` effect."""

import hashlib
import string
from types import MappingProxyType
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from tide_core.effect import Context, SelectContext
from tide_core.model.base import FieldError, Json
from tide_operator.kinds import EffectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.request import HttpCall, Request
from tide_operator.outbound.url import join_url
from tide_operator.outbound.values import MIB, namespace_of

MAX_REPLY = MIB
_MAX_KEY = 255  # what Stripe takes
_KEY_SAFE = string.punctuation.replace("%", "")


def idempotency_key(task_key: str) -> str:
    """The task's key as a header can carry it. Different keys stay different."""
    key = quote(task_key, safe=_KEY_SAFE)
    if len(key) <= _MAX_KEY:
        return key
    digest = hashlib.sha256(task_key.encode()).hexdigest()
    return key[: _MAX_KEY - len(digest)] + digest


class HttpEffect(EffectKind, HttpCall):
    """Sends one HTTP request. Its output is `{status, body}`."""

    templates = frozenset({"headers", "query", "body"})
    # A fan-out should not open a connection for each of its rows at once.
    policy_defaults = MappingProxyType({"concurrency": 256})

    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "POST"
    """Default: POST."""
    body: Json = None
    """A template. It is sent as JSON, unless `headers` has another Content-Type."""
    accept_status: tuple[Annotated[int, Field(strict=True, ge=200, le=599)], ...] = ()
    """Statuses that count as done, besides 2xx."""

    @model_validator(mode="after")
    def _room_for_secrets(self) -> Self:
        in_body = any(use.into.startswith("body.") for use in self.secrets)
        if in_body and not (isinstance(self.body, dict | None) or str(self.body).startswith("${")):
            raise FieldError("body", "must be a map, since a Secret goes into one of its fields")
        return self

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> Any:
        call = await outbound.http.prepare(namespace_of(ctx.identity), input, "POST")
        call.request.default_header("Idempotency-Key", idempotency_key(ctx.task_key))
        if outbound.traceparent and (parent := await outbound.traceparent(ctx)):
            call.request.default_header("traceparent", parent)
        reply = await call.send(limit=MAX_REPLY)
        if reply.status not in input.get("acceptStatus", ()):
            reply.check()
        return {"status": reply.status, "body": reply.body()}

    @classmethod
    def shown(cls, input: Any) -> Any:
        return {**input, "url": join_url(input["url"])} if "url" in input else input

    @classmethod
    async def preview(cls, outbound: Outbound, input: Any, ctx: SelectContext) -> Any:
        names = ["[secret {name}/{key}]".format_map(use["secretKeyRef"]) for use in input.get("secrets", ())]
        request = Request.of(input, "POST", names)
        request.content()
        if outbound.online:  # a missing Secret or a refused address shows now, not on the night
            call = await outbound.http.prepare(namespace_of(ctx.identity), input, "POST")
            await call.check_address()
        return {"method": request.method, "url": request.full_url, "headers": request.headers, "body": request.body}
