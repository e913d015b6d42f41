"""The `kubernetes` selection."""

from collections.abc import AsyncIterator
from typing import Any

from pydantic import Field, field_validator

from tide_core.effect import SelectContext
from tide_core.errors import PermanentError
from tide_core.model.base import Text
from tide_core.templates import as_text
from tide_operator.kinds import Row, SelectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.values import Unavailable, namespace_of
from tide_operator.resources.base import Kind, ObjectName

PAGE = 50  # an object can hold over a MiB, and a page is read whole


class KubernetesSelection(SelectKind):
    """Lists objects of this namespace as a ServiceAccount. A row is the object, with its `name` at the top too."""

    templates = frozenset({"labelSelector"})

    api_version: str = Field(pattern=r"^([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*$", max_length=320)
    """Such as `v1` or `apps/v1`."""
    kind: str = Field(pattern=r"^[A-Za-z][-A-Za-z0-9]*$", max_length=63)
    """Such as `Deployment`. Never `Secret`."""
    label_selector: Text | None = None
    """A template for a selector such as `tier=web`. Default: all objects."""
    service_account_name: ObjectName = "default"
    """The ServiceAccount of this namespace that reads; it needs `list` on the kind. Default: `default`."""

    @field_validator("kind")
    @classmethod
    def _never_secrets(cls, kind: str) -> str:
        if kind.lower() in ("secret", "secrets"):
            raise ValueError("Secrets cannot be selected, since rows are kept in the ledger; use a secretKeyRef")
        return kind

    @classmethod
    async def rows(cls, outbound: Outbound, query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        from tide_operator.kube import KubeError

        kube, namespace = outbound.kube, namespace_of(ctx.identity)
        account = query.get("serviceAccountName", "default")
        # An empty selector matches everything, which is not what a missing value should do.
        if "labelSelector" in query and not query["labelSelector"]:
            raise PermanentError("select.kubernetes.labelSelector: it is empty; leave it out to select all objects")
        labels = as_text(query.get("labelSelector", "")) or None
        # Impersonation works for an account that does not exist, but a pod could not use one.
        if await kube.get(Kind("v1", "ServiceAccount", "serviceaccounts"), namespace, account) is None:
            raise Unavailable(f"select.kubernetes: there is no ServiceAccount {account} in {namespace}; create it")
        reader = kube.impersonating(namespace, account)
        try:
            kind = await reader.discover(query["apiVersion"], query["kind"])
            if not kind.namespaced or (kind.api_version, kind.plural) == ("v1", "secrets"):
                raise PermanentError(f"select.kubernetes.kind: {kind.kind} is not a namespace's to read")
            async for item in reader.items(kind, namespace, labels=labels, limit=PAGE):
                item["metadata"].pop("managedFields", None)
                yield {**item, "name": item["metadata"]["name"]}
        except KubeError as error:
            # A missing grant or CRD may be in the same apply as the Reflex, so those are tried again.
            problem = PermanentError if error.status == 400 else Unavailable
            hint = f"; give {account} a Role that can list them" if error.status == 403 else ""
            raise problem(f"select.kubernetes: cannot list {query['kind']}: {error.message}{hint}") from None
