"""A tenant's Postgres connection string.

It is read here, not by asyncpg, which would open the files that it names and fill its gaps from the operator's
environment. No message repeats any part of it.
"""

import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

_URI = re.compile(r"postgres(?:ql)?://(?:([^/]*)@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?", re.DOTALL)
_PAIR = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*+)'|((?:[^\s'\\]|\\.)*+))\s*")
_SERVER = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::(.*))?", re.DOTALL)
_HOST = re.compile(r"[-.:\w]{1,253}")
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_ROLES = ("any", "primary", "standby", "prefer-standby", "read-write", "read-only")
_SETTINGS = {"application_name", "options", "search_path"}
_KNOWN = _SETTINGS | {"host", "port", "user", "password", "dbname", "sslmode", "target_session_attrs"}
_FILES = {"passfile", "service", "servicefile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir"}
# Hosted databases print these, and they tune only libpq.
_IGNORED = {"connect_timeout", "channel_binding", "gssencmode", "sslnegotiation", "client_encoding", "pgbouncer"}
_IGNORED |= {"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"}


class DsnError(ValueError):
    """The message goes after "the connection string"."""


@dataclass(frozen=True, slots=True)
class Dsn:
    servers: list[tuple[str, int]]
    user: str
    password: str = field(repr=False)
    database: str
    sslmode: str | None
    target: str
    settings: dict[str, str]


def parse_dsn(text: str) -> Dsn:
    """A URI, or `key=value` pairs."""
    fields = _fields(text)
    if fields.get("sslrootcert") == "system":
        del fields["sslrootcert"]
        fields.setdefault("sslmode", "verify-full")
    if files := sorted(fields.keys() & _FILES):
        raise DsnError(f"has {files[0]}, which would read a file of the operator; remove it (a CA goes in `ca`)")
    if fields.keys() - _KNOWN - _IGNORED:
        raise DsnError(f"has an unknown parameter; Tide reads {', '.join(sorted(_KNOWN))}")
    servers = _servers(fields)
    if not all(_HOST.fullmatch(host) for host, _ in servers):
        raise DsnError("needs a host name or an address; sockets cannot be used")
    if not fields.get("user"):
        raise DsnError("names no user; add one")
    for key, choices in (("sslmode", _MODES), ("target_session_attrs", _ROLES)):
        if fields.get(key, choices[0]) not in choices:
            raise DsnError(f"has an unknown {key}; write one of {', '.join(choices)}")
    return Dsn(
        servers,
        fields["user"],
        fields.get("password", ""),
        fields.get("dbname") or fields["user"],
        fields.get("sslmode"),
        fields.get("target_session_attrs", "any"),
        {key: fields[key] for key in fields.keys() & _SETTINGS},
    )


def servers_of(text: str) -> list[tuple[str, int]]:
    """The TCP servers that any connection string names."""
    return [(host, port) for host, port in _servers(_fields(text)) if _HOST.fullmatch(host)]


def _fields(text: str) -> dict[str, str]:
    text = text.strip()
    if "\0" in unquote(text):
        raise DsnError("holds a NUL character; remove it")
    if uri := _URI.fullmatch(text):
        login, authority, database, query = (part or "" for part in uri.groups())
        user, _, password = login.partition(":")
        servers = [match for each in authority.split(",") if (match := _SERVER.fullmatch(each))]
        hosts = ",".join(server[1] or server[2] or "" for server in servers)
        ports = ",".join(server[3] or "" for server in servers)
        pairs = [("user", user), ("password", password), ("host", hosts), ("port", ports), ("dbname", database)]
        pairs += (pair.partition("=")[::2] for pair in query.split("&") if pair)
        return {unquote(key): unquote(value) for key, value in pairs}
    fields, at = {}, 0
    while pair := _PAIR.match(text, at):
        fields[pair[1]], at = re.sub(r"\\(.)", r"\1", pair[2] or pair[3] or ""), pair.end()
    if at < len(text):
        raise DsnError("must look like postgresql://user:password@host:5432/database")
    return fields


def _servers(fields: dict[str, str]) -> list[tuple[str, int]]:
    hosts = fields.get("host", "").split(",")
    ports = [port or "5432" for port in fields.get("port", "").split(",")]
    if len(ports) == 1:
        ports *= len(hosts)
    if len(ports) != len(hosts) or not all(
        re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536 for port in ports
    ):
        raise DsnError("has a wrong port; if its password holds a slash, write that as %2F")
    return list(zip(hosts, map(int, ports), strict=True))


class _ForHost(ssl.SSLContext):
    """asyncpg is given an address to dial, but SNI and the certificate go by the name."""

    host: str

    def wrap_bio(
        self, incoming: Any, outgoing: Any, server_side: bool = False, server_hostname: Any = None, session: Any = None
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.host, session)


def tls_for(host: str, mode: str, ca: str | None) -> ssl.SSLContext:
    """As in libpq, a CA is checked whenever there is one. Raises ssl.SSLError if it is not PEM."""
    context = _ForHost(ssl.PROTOCOL_TLS_CLIENT)
    context.host = host
    context.check_hostname = mode == "verify-full"
    if ca is not None:
        context.load_verify_locations(cadata=ca.encode("ascii", "ignore").decode())
    elif mode.startswith("verify"):
        context.load_default_certs()
    else:
        context.verify_mode = ssl.CERT_NONE
    return context
