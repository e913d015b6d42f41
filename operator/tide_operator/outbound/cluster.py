"""Whose an address is, as far as the API server knows."""

from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from tide_operator.kube import POD, SERVICE, Kube, KubeError
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.rules import Address
from tide_operator.resources.base import Json, Kind

NODE = Kind("v1", "Node", "nodes", namespaced=False)
SERVICE_CIDR = Kind("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", namespaced=False)
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")

Network = IPv4Network | IPv6Network


class Cluster:
    def __init__(self, kube: Kube, cidrs: list[str]) -> None:
        self._kube = kube
        self._cidrs = cidrs
        self._ranges = Brief(self._find_ranges, 60)
        self.has = Brief(self._has, 60)

    async def service_named(self, namespace: str, name: str) -> Json | None:
        found = [each async for each in self._kube.items(SERVICE, namespace, fields=f"metadata.name={name}")]
        return found[0] if found else None

    async def service_at(self, namespace: str, address: Address, port: int) -> Json | None:
        # The port counts: with IPVS, any other port of a cluster IP leads to the node itself.
        for service in [each async for each in self._kube.items(SERVICE, namespace)]:
            spec = service["spec"]
            if str(address) in spec.get("clusterIPs", ()) and any(port == each["port"] for each in spec["ports"]):
                return service
        return None

    async def endpoints(self, namespace: str, service: str) -> list[Address]:
        slices = self._kube.items(ENDPOINT_SLICE, namespace, labels=f"kubernetes.io/service-name={service}")
        return [ip_address(text) async for each in slices for text in _addresses(each)]

    async def is_pod(self, namespace: str, address: Address) -> bool:
        pods = [each async for each in self._kube.items(POD, namespace, fields=f"status.podIP={address}")]
        return any(map(_holds_its_address, pods))

    async def _has(self, address: Address) -> bool:
        """Whether an address that looks public is one of the cluster's own."""
        if any(address in network for network in await self._ranges()):
            return True
        # Many network plugins ignore the nodes' pod ranges, and older clusters do not publish their Service range.
        return bool(
            any(map(_holds_its_address, await self._if_readable(POD, fields=f"status.podIP={address}")))
            or await self._if_readable(SERVICE, fields=f"spec.clusterIP={address}")
        )

    async def _find_ranges(self) -> list[Network]:
        texts = list(self._cidrs)
        for service_range in await self._if_readable(SERVICE_CIDR):
            texts += service_range["spec"]["cidrs"]
        for node in await self._if_readable(NODE):
            texts += node["spec"].get("podCIDRs", ())
            texts += (each["address"] for each in node["status"].get("addresses", ()))
        for api_server in await self._if_readable(
            ENDPOINT_SLICE, "default", labels="kubernetes.io/service-name=kubernetes"
        ):
            texts += _addresses(api_server)
        networks = []
        for text in texts:
            with suppress(ValueError):  # a node lists its names too
                networks.append(ip_network(text, strict=False))
        return networks

    async def _if_readable(self, kind: Kind, namespace: str | None = None, **selectors: str) -> list[Json]:
        """Nothing if the operator has Roles only, or the server is too old for the question."""
        try:
            return [each async for each in self._kube.items(kind, namespace, **selectors)]
        except KubeError as error:
            if error.passing:
                raise
            return []


def _addresses(endpoint_slice: Json) -> list[str]:
    endpoints = endpoint_slice.get("endpoints") if endpoint_slice["addressType"] != "FQDN" else None
    return [text for endpoint in endpoints or () for text in endpoint["addresses"]]


def _holds_its_address(pod: Json) -> bool:
    """A finished pod still shows an address that may be another's by now, and one on the host network the node's."""
    return not pod["spec"].get("hostNetwork") and pod["status"].get("phase") not in ("Succeeded", "Failed")
