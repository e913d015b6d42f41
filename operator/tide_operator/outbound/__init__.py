"""The one way out of the operator for a tenant's work: Secrets, the egress guard and pooled connections.

The parts are imported on first use, so that offline commands can hold an `Outbound` and start quickly.
"""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tide_core.effect import Context
from tide_core.errors import PermanentError
from tide_operator.outbound.rules import EgressRules

if TYPE_CHECKING:
    from tide_operator.kube import Kube
    from tide_operator.outbound.egress import Egress, Resolver
    from tide_operator.outbound.http import Http
    from tide_operator.outbound.postgres import Postgres
    from tide_operator.outbound.secrets import Secrets

T = TypeVar("T")


class Outbound:
    """One for each process. Without `kube` it is offline, and whatever would reach outside fails."""

    def __init__(
        self,
        kube: "Kube | None" = None,
        *,
        rules: EgressRules | None = None,
        ledger_dsn: str | None = None,
        resolver: "Resolver | None" = None,
    ) -> None:
        self._kube = kube
        self._rules = rules or EgressRules()
        self._ledger_dsn = ledger_dsn
        self._resolver = resolver
        self._shared: dict[Callable[..., Any], Any] = {}
        self.cleanup = AsyncExitStack()
        self.traceparent: Callable[[Context], Awaitable[str | None]] | None = None  # set when traces are on

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup.aclose()

    @property
    def online(self) -> bool:
        return self._kube is not None

    @property
    def kube(self) -> "Kube":
        if self._kube is None:
            raise PermanentError("this needs a cluster, and there is none here")
        return self._kube

    @cached_property
    def secrets(self) -> "Secrets":
        from tide_operator.outbound.secrets import Secrets

        return Secrets(self.kube)

    @cached_property
    def egress(self) -> "Egress":
        from tide_operator.outbound.egress import Egress

        return Egress(self.kube, self._rules, self._ledger_dsn, self._resolver)

    @cached_property
    def http(self) -> "Http":
        from tide_operator.outbound.http import Http

        http = Http(self.secrets, self.egress)
        self.cleanup.push_async_callback(http.close)
        return http

    @cached_property
    def postgres(self) -> "Postgres":
        from tide_operator.outbound.postgres import Postgres

        postgres = Postgres(self.secrets, self.egress)
        self.cleanup.push_async_callback(postgres.close)
        return postgres

    def shared(self, make: Callable[["Outbound"], T]) -> T:
        """The one `make(self)` of this process, for a kind that keeps state. It can register with `cleanup`."""
        if make not in self._shared:
            self._shared[make] = make(self)
        part: T = self._shared[make]
        return part
