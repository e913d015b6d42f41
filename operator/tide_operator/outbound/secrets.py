"""Secrets of one namespace, read when they are needed."""

from base64 import b64decode

from tide_operator.kube import SECRET, Kube, KubeError
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.refs import SecretKeyRef

FRESH_SECONDS = 2


class SecretError(Exception):
    """Never permanent: the Secret may be applied a moment after the object that names it."""


class Secrets:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._data = Brief(self._fetch, FRESH_SECONDS)

    async def read(self, namespace: str, ref: SecretKeyRef) -> str:
        """The value, without the line break that `echo` or an editor put at its end."""
        where = f"Secret {namespace}/{ref.name}"
        try:
            data = await self._data(namespace, ref.name)
        except KubeError as error:
            raise SecretError(f"cannot read {where}: {error.message}") from error
        if ref.key not in data:
            raise SecretError(f"{where} has no key {ref.key}; it has {', '.join(sorted(data)) or 'none'}")
        try:
            value = b64decode(data[ref.key]).decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise SecretError(f"{where}: {ref.key} is not UTF-8 text; store it as text") from None
        if not value:
            raise SecretError(f"{where}: {ref.key} is empty; give it a value")
        return value

    async def _fetch(self, namespace: str, name: str) -> dict[str, str]:
        secret = await self._kube.get(SECRET, namespace, name)
        if secret is None:
            raise SecretError(f"there is no Secret {name} in the namespace {namespace}; create it")
        return secret.get("data") or {}
