"""The egress guard: the addresses that a namespace may dial. Callers dial what it returns, never a name."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from weakref import WeakValueDictionary

from tide_core.errors import PermanentError
from tide_operator.kube import Kube
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.cluster import Cluster
from tide_operator.outbound.dsn import servers_of
from tide_operator.outbound.rules import Address, EgressRules
from tide_operator.outbound.values import Unavailable

Resolver = Callable[[str], Awaitable[Sequence[str]]]

_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_SERVICE_NAME = re.compile(r"(?:.*\.)?([-a-z0-9]+)\.([-a-z0-9]+)\.svc(?:\.cluster\.local)?")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_V6 = ip_network("2000::/3")
# Not public, whatever this Python says: Azure's host agent, IETF assignments, Teredo and 6to4.
_SPECIAL = [ip_network(text) for text in ("168.63.129.16/32", "192.0.0.0/24", "2001::/23", "2002::/16")]

# A name server that never answers holds a thread for many seconds. The loop's own few threads find the ledger and the
# API server, so tenants get others, and each namespace only some of those.
_RESOLVING = ThreadPoolExecutor(64, "resolver")
_LOOKUPS_AT_ONCE = 8


class Refused(PermanentError):
    """The guard said no."""


def is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_V6:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


def _meant(text: str) -> Address:
    """The address at which a connection to this one arrives."""
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped is not None or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


async def system_resolver(host: str) -> list[str]:
    ask = partial(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    found = await asyncio.get_running_loop().run_in_executor(_RESOLVING, ask)
    return [str(info[4][0]) for info in found]


class Egress:
    def __init__(self, kube: Kube, rules: EgressRules, ledger_dsn: str | None, resolver: Resolver | None) -> None:
        self._cluster = Cluster(kube, rules.cluster_cidrs)
        self._rules = rules
        self._ledger = servers_of(ledger_dsn) if ledger_dsn else []
        self._resolver = resolver or system_resolver
        self._permitted = Brief(self._decide, 2)
        self._lookups: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def resolve(self, namespace: str, host: str, port: int) -> list[str]:
        """Those of the host's addresses that the namespace may dial. Raises `Refused` if there are none."""
        return await self._permitted(namespace, host.lower(), port)

    async def _decide(self, namespace: str, host: str, port: int) -> list[str]:
        # A bare name means a Service of the Reflex's namespace, as it would in its pods, not one of the operator's.
        if host != "localhost" and _LABEL.fullmatch(host) and await self._cluster.service_named(namespace, host):
            host = f"{host}.{namespace}.svc"
        name = host.rstrip(".")
        async with self._lookups.setdefault(namespace, asyncio.Semaphore(_LOOKUPS_AT_ONCE)):
            addresses = await self._look_up(host)
        verdicts = {text: await self._objection(namespace, name, _meant(text), port) for text in addresses}
        if permitted := [text for text, objection in verdicts.items() if objection is None]:
            return permitted
        address, objection = next(iter(verdicts.items()))
        target = f"{name} port {port}" if address == name else f"{name} ({address}) port {port}"
        if await self._is_headless(namespace, name):  # its DNS records outlive its pods
            raise Unavailable(f"{target} is not a running pod of {namespace}; if it is elsewhere, see egress.allow")
        raise Refused(f"{namespace} may not reach {target}: {objection}. To permit it, add it to Tide's egress.allow")

    async def _look_up(self, host: str) -> Sequence[str]:
        try:
            return [str(ip_address(host))]
        except ValueError:
            pass
        try:
            if addresses := await self._resolver(host):
                return addresses
            reason = "it has no address"
        except (OSError, UnicodeError) as error:
            reason = str(error)
        raise Unavailable(f"cannot resolve {host}: {reason}")

    async def _objection(self, namespace: str, name: str, address: Address, port: int) -> str | None:
        if self._allowed(namespace, name, address, port):
            return None
        for ledger_host, ledger_port in self._ledger:
            if port == ledger_port and address in map(_meant, await self._look_up(ledger_host)):
                return "it is the server of Tide's ledger"
        in_cluster = _SERVICE_NAME.fullmatch(name)
        if in_cluster and in_cluster[2] != namespace:
            return "it is a Service of another namespace"
        if await self._is_outside(address):
            return None
        if service := await self._cluster.service_at(namespace, address, port):
            if service["spec"].get("selector"):
                return None
            # Without a selector, its endpoints are written by hand and can point anywhere.
            for endpoint in await self._cluster.endpoints(namespace, service["metadata"]["name"]):
                if not (
                    self._allowed(namespace, "", endpoint, port)
                    or await self._is_outside(endpoint)
                    or await self._cluster.is_pod(namespace, endpoint)
                ):
                    return f"that Service leads to {endpoint}, which is neither public nor a pod of this namespace"
            return None
        if await self._cluster.is_pod(namespace, address):
            return None
        return "it is neither public nor a Service of this namespace"

    def _allowed(self, namespace: str, name: str, address: Address, port: int) -> bool:
        return any(entry.covers(namespace, name, address, port) for entry in self._rules.allow)

    async def _is_outside(self, address: Address) -> bool:
        return is_public(address) and not await self._cluster.has(address)

    async def _is_headless(self, namespace: str, name: str) -> bool:
        match = _SERVICE_NAME.fullmatch(name if ".svc" in name else f"{name}.svc")
        service = match and match[2] == namespace and await self._cluster.service_named(namespace, match[1])
        return bool(service and service["spec"].get("clusterIP") == "None")
