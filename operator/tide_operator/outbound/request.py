"""What the `http` effect and selection share: their fields, and the request that those describe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self
from urllib.parse import quote, urlencode

from pydantic import Field, field_validator, model_validator
from pydantic_core import to_json

from tide_core.errors import PermanentError
from tide_core.model.base import FieldError, JsonMap, Model, Text, shown
from tide_core.templates import TemplateError, as_text
from tide_operator.kinds import Kind
from tide_operator.outbound.refs import SecretKeyRef
from tide_operator.outbound.url import join_url, url_template
from tide_operator.outbound.values import type_name

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = {"content-length", "transfer-encoding", "connection", "upgrade"}
_FORM = "application/x-www-form-urlencoded"


def _check_header(name: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"{shown(name)} is not a header name; use letters, digits and dashes, and no template")
    if name.lower() in _FRAMING:
        raise ValueError(f"Tide sets {name} itself; remove it")


class SecretUse(Model):
    """A part of the request that comes from a Secret."""

    secret_key_ref: SecretKeyRef
    """Where the value is."""
    into: Text
    """Where it goes: `url`, `headers.NAME`, `query.NAME` or `body.FIELD`."""
    prefix: Text = ""
    """Text to put before the value, such as "Bearer ". Not a template."""

    @field_validator("into")
    @classmethod
    def _a_place(cls, into: str) -> str:
        place, _, name = into.partition(".")
        if into != "url" and not (place in ("headers", "query", "body") and name):
            raise ValueError(f"{shown(into)} is not a place; write url, headers.NAME, query.NAME or body.FIELD")
        if place == "headers":
            _check_header(name)
        return into


class HttpCall(Kind):
    url: Text | None = None
    """A template. An expression at the very start is taken as it is, and every later one is percent-encoded.
    Leave it out if a Secret goes into `url`."""
    headers: dict[str, Text] = Field(default_factory=dict)
    """Header names, each with a template for its value. One that gives null is left out."""
    query: JsonMap = Field(default_factory=dict)
    """Query parameters, each with a template for its value. A list repeats the parameter; null leaves it out."""
    secrets: Annotated[tuple[SecretUse, ...], Field(max_length=16)] = ()
    """Parts of the request that come from Secrets of this namespace, read at each attempt."""

    @field_validator("url")
    @classmethod
    def _a_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        url = url.strip()  # a YAML block scalar ends in a line break
        if not url.lower().startswith(("http://", "https://", "${")):
            raise ValueError(f"{shown(url)} must start with http://, https:// or an expression")
        try:
            url_template(url)
        except TemplateError as error:
            raise ValueError(str(error)) from None
        return url

    @field_validator("headers")
    @classmethod
    def _header_names(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            _check_header(name)
        if len({name.lower() for name in headers}) < len(headers):
            raise ValueError("two names differ only in case; keep one")
        return headers

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        sources = (self.url is not None) + sum(use.into == "url" for use in self.secrets)
        if sources != 1:
            found = "is given twice" if sources else "is required"
            raise FieldError("url", f"{found}; write it here, or take it from one Secret with `into: url`")
        return self

    def template(self) -> Any:
        template = super().template()
        return {**template, "url": url_template(self.url)} if self.url else template

    def secret_refs(self) -> list[SecretKeyRef]:
        return [use.secret_key_ref for use in self.secrets]


@dataclass(slots=True)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None

    @classmethod
    def of(cls, input: Mapping[str, Any], method: str, secrets: Sequence[str]) -> Self:
        """From a rendered `HttpCall`, and a value for each of its `secrets`."""
        url = join_url(input["url"]) if "url" in input else ""
        request = cls(input.get("method", method), url, query=dict(input.get("query", {})), body=input.get("body"))
        for name, value in input.get("headers", {}).items():
            if value is not None:
                request.set_header(name, as_text(value))
        for use, secret in zip(input.get("secrets", ()), secrets, strict=True):
            request._put(use["into"], use.get("prefix", "") + secret)
        return request

    def _put(self, into: str, value: str) -> None:
        place, _, name = into.partition(".")
        if place == "url":
            self.url = value
        elif place == "headers":
            self.set_header(name, value)
        elif place == "query":
            self.query[name] = value
        else:
            self.body = _with(self.body, name.split("."), value)

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers.items() if key.lower() == name.lower()), None)

    def set_header(self, name: str, value: str) -> None:
        if _CONTROL.search(value):
            raise PermanentError(f"headers.{name}: the value holds a line break or a control character; use the body")
        self.headers = {key: old for key, old in self.headers.items() if key.lower() != name.lower()} | {name: value}

    def default_header(self, name: str, value: str) -> None:
        if self.header(name) is None:
            self.headers[name] = value

    @property
    def full_url(self) -> str:
        url = self.url.partition("#")[0]
        query = urlencode(_pairs(self.query), quote_via=quote)
        return f"{url}{'&' if '?' in url else '?'}{query}" if query else url

    def content(self) -> bytes | None:
        """The body in the form that Content-Type names."""
        if self.body is None:
            return None
        media = (self.header("Content-Type") or "json").partition(";")[0].strip().lower()
        if media == _FORM:
            if not isinstance(self.body, dict):
                raise PermanentError(f"body: a form needs a map of fields, but this is {type_name(self.body)}")
            return urlencode(_pairs(self.body)).encode()
        return (
            to_json(self.body) if media.endswith(("/json", "+json")) or media == "json" else as_text(self.body).encode()
        )


def _pairs(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [
        (name, as_text(item))
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def _with(body: Any, path: list[str], value: str) -> Any:
    if not path:
        return value
    if not isinstance(body, dict | None):
        raise PermanentError(f"body: a Secret goes into the field {path[0]}, but its place is {type_name(body)}")
    fields = body or {}
    return {**fields, path[0]: _with(fields.get(path[0]), path[1:], value)}
