"""How a spec points at Secrets of its own namespace."""

from tide_core.model.base import Model
from tide_operator.resources.base import SecretKeyRef

__all__ = ["Connection", "FromSecret", "SecretKeyRef"]


class FromSecret(Model):
    """A value that is kept in a Secret."""

    secret_key_ref: SecretKeyRef
    """Where the value is."""


class Connection(Model):
    """A Postgres database."""

    secret_key_ref: SecretKeyRef
    """The connection string, as in postgresql://user:password@host:5432/database?sslmode=require."""
    ca: FromSecret | None = None
    """The PEM certificates that the server's certificate must chain to."""

    def secret_refs(self) -> list[SecretKeyRef]:
        return [self.secret_key_ref, *([self.ca.secret_key_ref] if self.ca else [])]
