"""The ways in which senders prove who they are, and name their deliveries."""

import base64
import hmac
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from tide_operator.intakes.delivery import Refused
from tide_operator.resources.intake import Verify

Headers = Mapping[str, str]  # looked up in any case

REPLAY_SECONDS = 300  # as in the libraries of Stripe, Slack and Standard Webhooks

_SECONDS = re.compile(r"[0-9]{1,12}")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _header(headers: Headers, name: str) -> str:
    if not (value := headers.get(name)):
        raise Refused(401, f"the header {name} is missing")
    return value


def _recent(seconds: str) -> str:
    if not _SECONDS.fullmatch(seconds):
        raise Refused(401, "the signature's timestamp is not a number of seconds")
    if abs(time.time() - int(seconds)) > REPLAY_SECONDS:
        raise Refused(401, "the signature's timestamp is more than 5 minutes from now: a replay, or a clock is wrong")
    return seconds


def _match(expected: Iterable[bytes], given: Sequence[str], what: str = "signature") -> None:
    for right in expected:
        for text in given:
            if hmac.compare_digest(right, _bytes(text)):
                return
    raise Refused(401, f"the {what} does not match; the sender and the Intake's Secret must hold the same secret")


def _text_at(payload: Any, key: str) -> str | None:
    value = payload.get(key) if isinstance(payload, dict) else None
    return value if isinstance(value, str) else None


class Scheme:
    """`none`, and the base of the others. The first secret is the current one."""

    wraps_json: ClassVar[bool] = False  # it may send its JSON as a form's field `payload`
    shows_replies: ClassVar[bool] = False  # the body of an answer is shown to a person

    def __init__(self, verify: Verify, secrets: Sequence[str]) -> None:
        self.secrets = secrets
        self.header = verify.header.lower() if verify.header else None
        self._verify = verify
        self._keys = [secret.encode() for secret in secrets]

    def check(self, headers: Headers, body: bytes) -> None:
        """Raises Refused."""

    def delivery_id(self, headers: Headers, payload: Any) -> str | None:
        """What stays the same when the sender tries again."""
        return None

    def greet(self, headers: Headers) -> web.Response | None:
        """The answer to a sender's test of the address, if it needs no signature."""
        return None

    def handshake(self, payload: Any) -> web.Response | None:
        """The answer to a signed test of the address."""
        return None

    def _hex(self, content: bytes, algorithm: str = "sha256") -> list[bytes]:
        return [hmac.digest(key, content, algorithm).hex().encode() for key in self._keys]


class Bearer(Scheme):
    def check(self, headers: Headers, body: bytes) -> None:
        token = _header(headers, self._verify.header or "Authorization")
        word, _, rest = token.partition(" ")
        if word.lower() == "bearer":
            token = rest.strip(" ")
        elif not self.header:
            raise Refused(401, "the header Authorization must be `Bearer <token>`")
        _match(self._keys, [token], "token")


class Hmac(Scheme):
    def __init__(self, verify: Verify, secrets: Sequence[str]) -> None:
        super().__init__(verify, secrets)
        self._algorithm = verify.algorithm or "sha256"
        self._prefix = f"{self._algorithm}=" if verify.prefix is None else verify.prefix

    def check(self, headers: Headers, body: bytes) -> None:
        signature = _header(headers, self._verify.header or "X-Signature").removeprefix(self._prefix)
        if self._verify.encoding == "base64":
            _match((base64.b64encode(hmac.digest(key, body, self._algorithm)) for key in self._keys), [signature])
        else:
            _match(self._hex(body, self._algorithm), [signature.lower()])


class GitHub(Scheme):
    """It signs no time, and keeps a delivery's id when it sends it again."""

    wraps_json = True

    def check(self, headers: Headers, body: bytes) -> None:
        _match((b"sha256=" + digest for digest in self._hex(body)), [_header(headers, "X-Hub-Signature-256")])

    def delivery_id(self, headers: Headers, payload: Any) -> str | None:
        return headers.get("X-GitHub-Delivery")


class Stripe(Scheme):
    """While a secret is rolled it sends a `v1` for each. The test mode's `v0` proves nothing."""

    def check(self, headers: Headers, body: bytes) -> None:
        items = [item.strip(" ").partition("=") for item in _header(headers, "Stripe-Signature").split(",")]
        seconds = _recent(next((value for name, _, value in items if name == "t"), ""))
        _match(self._hex(f"{seconds}.".encode() + body), [value for name, _, value in items if name == "v1"])

    def delivery_id(self, headers: Headers, payload: Any) -> str | None:
        return _text_at(payload, "id")


class Slack(Scheme):
    wraps_json = True
    shows_replies = True

    def check(self, headers: Headers, body: bytes) -> None:
        signature = _header(headers, "X-Slack-Signature")
        seconds = _recent(_header(headers, "X-Slack-Request-Timestamp"))
        _match((b"v0=" + digest for digest in self._hex(f"v0:{seconds}:".encode() + body)), [signature])

    def delivery_id(self, headers: Headers, payload: Any) -> str | None:
        return _text_at(payload, "event_id") or _text_at(payload, "trigger_id")

    def handshake(self, payload: Any) -> web.Response | None:
        if _text_at(payload, "type") == "url_verification":
            return web.json_response({"challenge": _text_at(payload, "challenge")})
        return web.Response() if _text_at(payload, "ssl_check") else None


class StandardWebhooks(Scheme):
    """Svix sends the same headers under its own name."""

    def __init__(self, verify: Verify, secrets: Sequence[str]) -> None:
        super().__init__(verify, secrets)
        if not all(re.fullmatch(r"(whsec_)?([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}", key) for key in secrets):
            raise ValueError("is not a Standard Webhooks secret; store it as the sender shows it: whsec_ and base64")
        self._verifiers = [Webhook(secret) for secret in secrets]

    @staticmethod
    def _part(headers: Headers, part: str) -> str:
        return headers.get(f"svix-{part}") or _header(headers, f"webhook-{part}")

    def check(self, headers: Headers, body: bytes) -> None:
        signed = {f"webhook-{part}": self._part(headers, part) for part in ("id", "timestamp", "signature")}
        _recent(signed["webhook-timestamp"])
        for verifier in self._verifiers:
            try:
                verifier.verify(body, signed, json_parse=False)
            except (WebhookVerificationError, UnicodeError):
                continue
            return
        _match((), ())

    def delivery_id(self, headers: Headers, payload: Any) -> str | None:
        return self._part(headers, "id")

    def greet(self, headers: Headers) -> web.Response | None:
        challenge = headers.get("webhook-challenge")
        if not (challenge and challenge.isascii()):
            return None
        proof = self._verifiers[0].endpoint_verification_response(challenge)
        return web.Response(status=204, headers={"webhook-challenge-response": proof})


SCHEMES: dict[str, type[Scheme]] = {
    "none": Scheme,
    "bearer": Bearer,
    "hmac": Hmac,
    "github": GitHub,
    "stripe": Stripe,
    "slack": Slack,
    "standardWebhooks": StandardWebhooks,
}
