"""What the installer says about egress."""

from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tide_core.model.base import Model

Address = IPv4Address | IPv6Address
Cidr = Annotated[str, AfterValidator(lambda text: str(ip_network(text, strict=False)))]


class Allow(Model):
    """An exception to the default egress rule."""

    host: str | None = Field(None, pattern=r"^(\*\.)?[-.:\w]+$")
    """A host name, or `*.example.com` for every name below it."""
    cidr: Cidr | None = None
    """A range of addresses."""
    ports: list[Annotated[int, Field(ge=1, le=65535)]] | None = None
    """Only these ports. Default: all."""
    namespaces: list[str] | None = None
    """Only for these namespaces. Default: all."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.host is None) == (self.cidr is None):
            raise ValueError("give either host or cidr")
        return self

    def covers(self, namespace: str, host: str, address: Address, port: int) -> bool:
        if self.ports is not None and port not in self.ports:
            return False
        if self.namespaces is not None and namespace not in self.namespaces:
            return False
        if self.cidr is not None:
            return address in ip_network(self.cidr)
        name = (self.host or "").lower().rstrip(".")
        return host.endswith(name[1:]) if name.startswith("*.") else host == name


class EgressRules(Model):
    """Where `http` and `sql` may connect, beyond public addresses and their own namespace."""

    allow: list[Allow] = Field(default_factory=list)
    """Exceptions to the default rule."""
    cluster_cidrs: list[Cidr] = Field(default_factory=list)
    """Ranges that belong to the cluster although they look public, where the operator cannot find that out."""


LOOPBACK = [Allow(cidr="127.0.0.0/8"), Allow(cidr="::1/128")]
