"""One webhook Intake: from a delivery to facts in the ledger."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aiohttp import web
from pydantic_core import to_json

from tide_core.errors import TideError
from tide_core.model.base import MAX_NAME_BYTES
from tide_core.templates import TemplateError, as_text
from tide_operator.intakes.delivery import Refused, payloads_of, stored_headers
from tide_operator.intakes.schemes import SCHEMES, Headers, Scheme
from tide_operator.intakes.source import Ledger, Source
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.secrets import SecretError, Secrets
from tide_operator.resources.intake import Webhook, compile_dedupe_key

COMMIT_SECONDS = 10  # GitHub, for one, has given up by then

_CHECK_SECONDS = 10
_RECHECK_SECONDS = 2


class Door(Source):
    def __init__(self, namespace: str, name: str, spec: Webhook, secrets: Secrets, ledger: Ledger) -> None:
        super().__init__(namespace, name)
        self.kind = f"webhook ({spec.verify.scheme})"
        self.path = f"/intake/{namespace}/{name}"
        self.held = 0  # the memory that its requests in flight are charged for
        self.scheme = Brief(self._read_secrets, seconds=1)
        self._verify = spec.verify
        self._signal = spec.signal or name
        self._dedupe_key = compile_dedupe_key(spec.dedupe_key) if spec.dedupe_key else None
        self._secrets = secrets
        self._ledger = ledger

    async def tend(self) -> None:
        while True:
            try:
                await self.scheme()
            except SecretError as error:
                self.report("SecretUnavailable", f"spec.webhook.verify: {error}")
                await asyncio.sleep(_RECHECK_SECONDS)
            else:
                self.report("Ready", f"takes deliveries at {self.path}")
                await asyncio.sleep(_CHECK_SECONDS)

    async def receive(self, scheme: Scheme, sent: Headers, body: bytes) -> web.Response:
        """Answer a delivery that `scheme` has checked. Raises Refused."""
        headers = stored_headers(sent, scheme.header, scheme.secrets)
        payloads, mode = payloads_of(headers, body, scheme.wraps_json)
        if mode is None and (answer := scheme.handshake(payloads[0])) is not None:
            return answer
        now = datetime.now(UTC)
        facts = [
            {
                "kind": "signal",
                "name": self._signal,
                "payload": payload,
                "headers": headers,
                "at": now,
                "dedupeKey": _fitted(self._key(scheme, sent, headers, payload, mode)),
            }
            for payload in payloads
        ]
        try:
            async with asyncio.timeout(COMMIT_SECONDS):
                stored = await self._ledger.ingest_many(facts, identity=self.namespace)
        except TideError as error:
            if error.code != "invalid_fact":
                raise Refused(503, "the ledger is down; send it again") from None
            code = 413 if "larger than" in error.message else 400
            raise Refused(code, "the ledger cannot hold this as a fact", error.message) from None
        except TimeoutError:
            raise Refused(503, "the ledger did not answer in time; send it again") from None

        ids = [fact.id for fact in stored if fact]
        if ids:
            self.took_in(now)
        if scheme.shows_replies:
            return web.Response(status=202 if ids else 200)
        answered = to_json({"facts": ids, "repeats": len(stored) - len(ids)})
        return web.Response(status=202 if ids else 200, body=answered, content_type="application/json")

    def _key(self, scheme: Scheme, sent: Headers, headers: Mapping[str, str], payload: Any, mode: str | None) -> Any:
        if self._dedupe_key:
            try:
                return self._dedupe_key({"payload": payload, "headers": headers})
            except TemplateError as error:
                raise Refused(
                    400, "spec.webhook.dedupeKey cannot be worked out for this delivery", str(error)
                ) from None
        if mode != "batch" and (key := scheme.delivery_id(sent, payload)):
            return key
        return [payload["source"], payload["id"]] if mode else sent.get("Idempotency-Key")

    async def _read_secrets(self) -> Scheme:
        verify = self._verify
        secrets = []
        if verify.secret_key_ref:
            secrets.append(await self._secrets.read(self.namespace, verify.secret_key_ref))
        if verify.previous_secret_key_ref:
            with suppress(SecretError):  # removing it is how a change of secrets ends
                secrets.append(await self._secrets.read(self.namespace, verify.previous_secret_key_ref))
        try:
            return SCHEMES[verify.scheme](verify, secrets)
        except ValueError as error:
            raise SecretError(f"the secret {error}") from None


def _fitted(key: Any) -> str | None:
    """The key as the ledger can hold it. A delivery with an empty one is never a repeat."""
    if key is None or not (text := as_text(key)).strip():
        return None
    if text.isprintable() and len(text.encode()) <= MAX_NAME_BYTES:
        return text
    return "sha256:" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
