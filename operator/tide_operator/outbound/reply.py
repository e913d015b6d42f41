"""What an HTTP reply means."""

import codecs
import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from tide_core.errors import PermanentError, RetryAfter
from tide_core.templates import as_text
from tide_operator.outbound.redact import Redactor
from tide_operator.outbound.values import Unavailable, exact_json

MAX_WAIT = timedelta(days=1)
_EXCERPT = 1000
_NO_CHARSETS = ("punycode", "idna")  # Python would decode these, in quadratic time
_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^"<])*)')
_REL = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)


def wait_asked(header: str, now: datetime) -> timedelta | None:
    """Retry-After, which is a number of seconds or a date."""
    try:
        if header.strip().replace(".", "", 1).isdigit():
            seconds = float(header)
        else:
            until = parsedate_to_datetime(header)
            seconds = (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return None
    return timedelta(seconds=max(0, min(seconds, MAX_WAIT.total_seconds())))


class Reply:
    """All that it gives out is redacted, but for the links, which go back to the same server."""

    def __init__(self, name: str, response: aiohttp.ClientResponse, content: bytes, redact: Redactor) -> None:
        self.status = response.status
        self._name = name
        self._response = response
        self._redact = redact
        try:
            charset = codecs.lookup(response.charset or "utf-8").name
            text = content.decode("utf-8" if charset in _NO_CHARSETS else charset, "replace")
        except (LookupError, ValueError):  # not a charset
            text = content.decode("utf-8", "replace")
        self._text = text.removeprefix("\ufeff")

    @property
    def passing(self) -> bool:
        return self.status in (408, 429) or self.status >= 500

    def check(self) -> None:
        """Raise, unless it is 2xx."""
        if 200 <= self.status < 300:
            return
        message = f"{self._name} answered {self.status}"
        if self.redirect is not None:
            message += f", a redirect; put the final address in `url`\nLocation: {self._response.headers['Location']}"
        # Parsed first, since JSON has many ways to escape a Secret.
        message = f"{self._redact.text(message)}\n{as_text(self.body() or '')}"[:_EXCERPT].rstrip()
        if not self.passing:
            raise PermanentError(message)
        wait = wait_asked(self._response.headers.get("Retry-After", ""), datetime.now(UTC))
        raise Unavailable(message) if wait is None else RetryAfter(wait, message)

    def json(self) -> Any:
        try:
            return self._redact.data(exact_json(self._text))
        except (ValueError, RecursionError):
            media = self._redact.text(self._response.content_type)
            raise PermanentError(f"{self._name} answered with {media} that is not JSON; check the URL") from None

    def body(self) -> Any:
        """A value if it is JSON, null if it is empty, and otherwise text."""
        if not self._text:
            return None
        # Many servers label JSON as text. A bare `007` or `true` in a text reply stays text.
        if self._response.content_type.endswith("json") or self._text.lstrip().startswith(("{", "[")):
            try:
                return self.json()
            except PermanentError:
                pass
        return self._redact.text(self._text)

    @property
    def redirect(self) -> URL | None:
        location = self._response.headers.get("Location")
        return self._join(location) if location and self.status in (301, 302, 303, 307, 308) else None

    @property
    def next_page(self) -> URL | None:
        # Not `response.links`, which re-encodes the URL and so can spoil a cursor.
        for target, parameters in _LINK.findall(", ".join(self._response.headers.getall("Link", ()))):
            if (rel := _REL.search(parameters)) and "next" in (rel[1] or rel[2] or "").lower().split():
                return self._join(target)
        return None

    def _join(self, target: str) -> URL:
        try:
            return self._response.url.join(URL(target, encoded=True))
        except ValueError:
            raise PermanentError(f"{self._name} points on to something that is not a URL") from None
