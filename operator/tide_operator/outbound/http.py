"""Guarded, pooled HTTP calls."""

import socket
from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from tide_core.errors import PermanentError
from tide_operator.outbound.egress import Egress
from tide_operator.outbound.redact import SHORT, Redactor
from tide_operator.outbound.refs import SecretKeyRef
from tide_operator.outbound.reply import Reply
from tide_operator.outbound.request import Request
from tide_operator.outbound.secrets import Secrets
from tide_operator.outbound.values import MIB, Unavailable

CONNECT_SECONDS = 10
_IDLE_SECONDS = 4  # many servers close an idle connection after 5s, and a request sent just then fails
_AS_WRITTEN = "%/?:@!$&'()*+,;=[]"


class _Guarded(AbstractResolver):
    """aiohttp dials what its resolver returns, so a name cannot change between the check and the dial."""

    def __init__(self, egress: Egress, namespace: str) -> None:
        self._egress = egress
        self._namespace = namespace

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_UNSPEC) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._egress.resolve(self._namespace, host, port)
        ]

    async def close(self) -> None:
        pass


def _parse(text: str) -> URL:
    """yarl tidies the host. The rest stays as it is, since yarl would undo some of its percent-encoding."""
    try:
        if not text.isprintable():
            raise ValueError
        parts = urlsplit(text)
        origin = URL(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
        if origin.scheme not in ("http", "https") or not origin.raw_host or not origin.port:
            raise ValueError
        rest = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return URL(str(origin) + quote(rest, safe=_AS_WRITTEN), encoded=True)
    except ValueError:
        raise PermanentError("url: it is not an http:// or https:// URL with a host, on one line") from None


def _within(url: str) -> list[str]:
    """What a reply or an error may repeat of a URL that is a Secret."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    pieces = [parts.path, parts.query, *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    # Of single segments, only those that look like a token: `subscriptions` is not one.
    pieces += (segment for segment in parts.path.split("/") if len(segment) >= 20)
    return [unquote(parts.password or ""), *(form for p in pieces if len(p) >= SHORT for form in (p, unquote(p)))]


class Call:
    """A request of one namespace, with its Secrets filled in."""

    def __init__(self, http: "Http", namespace: str, input: Mapping[str, Any], method: str, values: list[str]) -> None:
        self._http = http
        self._namespace = namespace
        self.request = request = Request.of(input, method, values)
        self.url = _parse(request.full_url)
        places = [use["into"] for use in input.get("secrets", ())]
        self._secret_query = {into[6:]: request.query[into[6:]] for into in places if into.startswith("query.")}
        hidden = [*values, *(_within(request.url) if "url" in places else ())]
        if login := urlsplit(request.url).netloc.rpartition("@")[0]:
            login = unquote(login if ":" in login else f"{login}:")
            request.default_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
            hidden.append(login)
        self._redact = Redactor(hidden)
        self._name = f"{request.method} {self.url.host_port_subcomponent}"

    async def check_address(self) -> None:
        await self._http.egress.resolve(self._namespace, self.url.raw_host or "", self.url.port or 0)

    def move_to(self, target: URL) -> None:
        """Follow a link or a redirect. Headers go along, so it may not leave the origin."""
        target = _parse(str(target))
        if (target.scheme, target.raw_host, target.port) != (self.url.scheme, self.url.raw_host, self.url.port):
            elsewhere = self._redact.text(str(target.origin()))
            raise PermanentError(f"{self._name} points on to {elsewhere}, and Tide stays within the host and scheme")
        missing = {name: value for name, value in self._secret_query.items() if name not in target.query}
        self.url = target.extend_query(missing)

    async def send(self, limit: int, seconds: float | None = None) -> Reply:
        host = self.url.raw_host or ""
        if ":" in host or host.replace(".", "").isdigit():  # aiohttp asks no resolver about these
            await self.check_address()
        content = self.request.content()
        if content is not None:
            self.request.default_header("Content-Type", "application/json")
        try:
            async with self._http.session(self._namespace).request(
                self.request.method,
                self.url,
                headers=self.request.headers,
                data=content,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS),
            ) as response:
                received = bytearray()
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > limit:
                        break
                reply = Reply(self._name, response, bytes(received), self._redact)
        except TimeoutError:
            raise Unavailable(f"{self._name} did not answer in time") from None
        except aiohttp.ClientConnectorError as error:
            raise Unavailable(self._redact.text(f"{self._name} failed: {error}")) from None
        except ValueError as error:
            raise PermanentError(self._redact.text(f"{self._name} cannot be sent\n{error}")) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(self._redact.text(f"{self._name} failed ({type(error).__name__})\n{error}")) from None
        if len(received) > limit:
            if reply.passing:
                reply.check()
            raise PermanentError(
                f"{self._name} answered {reply.status} with more than {limit // MIB} MiB, which is the limit; "
                "the request was received, so ask for a smaller reply before you retry"
            )
        return reply


class Http:
    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self.egress = egress
        self._sessions: dict[str, aiohttp.ClientSession] = {}

    async def prepare(self, namespace: str, input: Mapping[str, Any], method: str) -> Call:
        """From a rendered `HttpCall`."""
        refs = [SecretKeyRef.model_validate(use["secretKeyRef"]) for use in input.get("secrets", ())]
        return Call(self, namespace, input, method, [await self._secrets.read(namespace, ref) for ref in refs])

    def session(self, namespace: str) -> aiohttp.ClientSession:
        """One for each namespace: a connection that was permitted to one must not serve another."""
        if namespace not in self._sessions:
            self._sessions[namespace] = aiohttp.ClientSession(
                # Policies bound the connections. A queue here would use up an attempt's time unseen.
                connector=aiohttp.TCPConnector(
                    resolver=_Guarded(self.egress, namespace),
                    use_dns_cache=False,
                    limit=0,
                    keepalive_timeout=_IDLE_SECONDS,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "tide"},
                trust_env=False,
                max_field_size=65_536,  # a Content-Security-Policy often passes the default of 8 kB
            )
        return self._sessions[namespace]

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
