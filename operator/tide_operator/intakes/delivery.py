"""A webhook's request, and how its headers and its body become JSON."""

import re
from base64 import b64encode
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from pydantic_core import from_json

MAX_BATCH = 1000
_MAX_FORM_FIELDS = 10_000

_CREDENTIAL = re.compile(
    r"authoriz|authentic|cookie|token|secret|signature|hmac|passw|credential|session|jwt|oidc|assertion|cert\b"
    r"|apikey|(?<!idempotency)(?<!event)(?<!partition)[-_]key\b|(^|[-_])(auth|sig|sign)($|[-_])"
)
_FORM = "application/x-www-form-urlencoded"
_STRUCTURED = "application/cloudevents+json"
_BATCH = "application/cloudevents-batch+json"


class Refused(Exception):
    """The delivery is turned away. `message` holds nothing of it, and `detail` goes to the sender alone."""

    def __init__(self, code: int, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.detail = detail


@lru_cache(maxsize=512)
def _stored_name(name: str) -> str | None:
    name = name.lower()
    return None if _CREDENTIAL.search(name) else name


def stored_headers(headers: Mapping[str, str], own: str | None, secrets: Iterable[str]) -> dict[str, str]:
    """Lower-cased, and without any that is named like a credential, is the scheme's `own`, or repeats a secret."""
    kept: dict[str, str] = {}
    for written, value in headers.items():
        name = _stored_name(written)
        if name is None or name == own:
            continue
        text = value if value.isascii() else value.encode(errors="surrogateescape").decode(errors="replace")
        kept[name] = f"{kept[name]}, {text}" if name in kept else text
    everything = "\n".join(kept.values())
    for secret in secrets:
        if secret in everything:
            kept = {name: value for name, value in kept.items() if secret not in value}
    return kept


def parse_json(text: bytes | str, what: str = "the body") -> Any:
    try:
        return from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise Refused(400, f"{what} is not JSON; send JSON, a form or a CloudEvent", str(error)) from None


def _form(body: bytes) -> dict[str, Any]:
    """A field that is repeated becomes a list."""
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FORM_FIELDS)
    except ValueError:
        raise Refused(400, f"the form is not UTF-8, or has more than {_MAX_FORM_FIELDS:,} fields") from None
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _event(event: Any) -> dict[str, Any]:
    if not isinstance(event, dict):
        raise Refused(400, "a CloudEvent must be a JSON object")
    for name in ("specversion", "id", "source", "type"):
        if not (isinstance(event.get(name), str) and event[name]):
            raise Refused(400, f"the CloudEvent has no `{name}`; it needs specversion, id, source and type, as text")
    if event["specversion"] not in ("1.0", "0.3"):
        raise Refused(400, "the CloudEvent's specversion is neither 1.0 nor 0.3")
    return event


def _binary_event(headers: Mapping[str, str], media_type: str, body: bytes) -> dict[str, Any]:
    """The same document that structured mode would have sent."""
    event: dict[str, Any] = {name[3:]: unquote(value) for name, value in headers.items() if name.startswith("ce-")}
    if media_type:
        event["datacontenttype"] = headers.get("content-type", media_type)
    if not body:
        return event
    if media_type.endswith(("/json", "+json")):
        return event | {"data": parse_json(body.removeprefix(BOM_UTF8))}
    if not media_type:  # JSON is the specification's default, and the SDKs send text with no type too
        with suppress(Refused):
            return event | {"data": parse_json(body)}
    if not media_type or media_type.startswith("text/") or media_type.endswith(("/xml", "+xml")):
        with suppress(UnicodeDecodeError):
            return event | {"data": body.decode()}
    return event | {"data_base64": b64encode(body).decode()}


def payloads_of(headers: Mapping[str, str], body: bytes, wrapped: bool) -> tuple[list[Any], str | None]:
    """The payloads, and the CloudEvents mode if there is one. A `wrapped` form has its JSON in a field `payload`."""
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if "ce-specversion" in headers and media_type not in (_STRUCTURED, _BATCH):
        return [_event(_binary_event(headers, media_type, body))], "binary"
    body = body.removeprefix(BOM_UTF8)
    if media_type == _STRUCTURED:
        return [_event(parse_json(body))], "structured"
    if media_type == _BATCH:
        events = parse_json(body)
        if not isinstance(events, list):
            raise Refused(400, "a batch of CloudEvents must be a JSON array")
        if len(events) > MAX_BATCH:
            raise Refused(413, f"the batch has more than {MAX_BATCH:,} events; split it")
        return [_event(event) for event in events], "batch"
    if not body:
        return [{}], None
    if media_type.startswith("multipart/"):
        raise Refused(400, "multipart bodies are not read; send JSON, a URL-encoded form or a CloudEvent")
    # `curl -d '{...}'` calls its JSON a form.
    if media_type != _FORM or body.lstrip().startswith((b"{", b"[")):
        return [parse_json(body)], None
    form = _form(body)
    if wrapped and isinstance(form.get("payload"), str):
        return [parse_json(form["payload"], "the form's field `payload`")], None
    return [form], None
