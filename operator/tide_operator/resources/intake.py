"""The Intake kind: a named door for facts."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from tide_core.model.base import FieldError, FieldPath, Model, Name, Text, exactly_one, shown
from tide_core.model.reflex import ENGINE_SIGNALS
from tide_core.templates import CelTransform, Template, TemplateError
from tide_operator.outbound.refs import Connection
from tide_operator.resources.base import (
    INTAKE,
    Column,
    Condition,
    Definition,
    Invalid,
    SecretKeyRef,
    Timestamp,
    read_manifest,
)

OUTBOX_SCHEMA = "tide_outbox"
SCHEMA_NAME = r"^[a-z_][a-z0-9_]{0,62}$"

Scheme = Literal["bearer", "hmac", "github", "stripe", "slack", "standardWebhooks", "none"]

# The schemes that each optional field of `verify` applies to.
_OPTIONS = {"header": ("bearer", "hmac"), "algorithm": ("hmac",), "encoding": ("hmac",), "prefix": ("hmac",)}


class Verify(Model):
    """How a delivery proves who sent it."""

    scheme: Scheme
    """The sender's way of signing. `none` lets in anyone who can reach the address."""
    secret_key_ref: SecretKeyRef | None = None
    """The token or signing secret. Every scheme but `none` needs it."""
    previous_secret_key_ref: SecretKeyRef | None = None
    """A second secret that is accepted too, for as long as it exists, while the sender changes over."""
    header: Annotated[str, Field(pattern=r"^[-A-Za-z0-9_]+$", max_length=128)] | None = None
    """For `hmac`, the header with the signature (X-Signature). For `bearer`, one that holds the bare token."""
    algorithm: Literal["sha1", "sha256", "sha512"] | None = None
    """For `hmac`, the hash function (sha256)."""
    encoding: Literal["hex", "base64"] | None = None
    """For `hmac`, how the signature is written (hex)."""
    prefix: Annotated[Text, Field(max_length=64)] | None = None
    """For `hmac`, text that may come before the signature (the algorithm and `=`, as in `sha256=`)."""

    @model_validator(mode="after")
    def _fits_the_scheme(self) -> Self:
        if self.scheme != "none" and self.secret_key_ref is None:
            raise FieldError("secretKeyRef", f"the scheme {self.scheme} needs a secret; add {{name: ..., key: ...}}")
        for field in ("secret_key_ref", "previous_secret_key_ref"):
            if self.scheme == "none" and getattr(self, field):
                raise FieldError(to_camel(field), "the scheme none checks nothing; remove this, or choose a scheme")
        for field, schemes in _OPTIONS.items():
            if getattr(self, field) is not None and self.scheme not in schemes:
                raise FieldError(field, f"applies to {' and '.join(schemes)} only, not to {self.scheme}; remove it")
        return self


def compile_dedupe_key(text: str) -> Template:
    return CelTransform().compile(text, frozenset({"payload", "headers"}))


class Webhook(Model):
    """Makes a signal of each POST to /intake/<namespace>/<name>."""

    verify: Verify
    """How a delivery proves who sent it."""
    signal: Name | None = None
    """The signal's name. The Intake's own by default."""
    dedupe_key: Text | None = None
    """A template over `payload` and `headers` that names a delivery, so that a repeat makes no second fact.
    By default, the id that the sender gives it."""

    @field_validator("signal")
    @classmethod
    def _plain_name(cls, signal: str | None) -> str | None:
        if signal and signal.startswith(ENGINE_SIGNALS):
            raise ValueError(f"{shown(signal)} starts with `tide.`, which is kept for Tide's own signals; rename it")
        if signal and "${" in signal:
            raise ValueError(f"{shown(signal)} is not a template; write a name, and tell events apart with `when`")
        return signal

    @field_validator("dedupe_key")
    @classmethod
    def _varies(cls, text: str | None) -> str | None:
        try:
            if text is None or compile_dedupe_key(text).uses:
                return text
        except TemplateError as error:
            raise ValueError(str(error)) from None
        raise ValueError(
            f"{shown(text)} is the same for every delivery, so all but the first would be dropped as repeats; "
            "use an expression, as in ${payload.id}"
        )


class Outbox(Model):
    """Makes a fact of each row in an application's outbox, which `tide outbox-sql` sets up."""

    connection: Connection
    """The application's database."""
    schema_: str = Field(default=OUTBOX_SCHEMA, alias="schema", pattern=SCHEMA_NAME)
    """The schema that holds the outbox (tide_outbox)."""


class IntakeSpec(Model):
    """Where facts come from: exactly one of `webhook` and `postgres`."""

    webhook: Webhook | None = None
    """Take in HTTP deliveries."""
    postgres: Outbox | None = None
    """Take in the writes of an application's database."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        exactly_one(self, "webhook", "postgres")
        return self

    def signal_of(self, name: str) -> str | None:
        """The signal that the webhook of an Intake of this name makes."""
        return (self.webhook.signal or name) if self.webhook else None

    def secret_refs(self) -> list[SecretKeyRef]:
        if self.webhook:
            verify = self.webhook.verify
            return [ref for ref in (verify.secret_key_ref, verify.previous_secret_key_ref) if ref]
        return self.postgres.connection.secret_refs() if self.postgres else []


def read_intake(manifest: Mapping[str, Any], namespace: str = "default") -> IntakeSpec:
    """Raises `Invalid`."""
    metadata, spec = read_manifest(manifest, IntakeSpec, namespace)
    if (spec.signal_of(metadata.name) or "").startswith(ENGINE_SIGNALS):
        why = "signals that start with `tide.` are Tide's own, so this one cannot be named after the Intake; set it"
        raise Invalid([(FieldPath(("spec", "webhook", "signal")), why)])
    return spec


class Refusal(Model):
    """A delivery that was turned away."""

    time: Timestamp
    """When."""
    code: int
    """The HTTP status of the answer."""
    message: str
    """Why. It holds nothing of the delivery."""


class IntakeStatus(Model):
    """How the Intake is doing."""

    observed_generation: int | None = None
    """The `metadata.generation` that this status is about."""
    conditions: list[Condition] | None = None
    """`Ready`: facts can come in. `Stalled`: the spec is wrong, and only an edit helps."""
    source: str | None = None
    """Where facts come from, in words."""
    path: str | None = None
    """The path that takes a webhook's deliveries."""
    last_fact_time: Timestamp | None = None
    """When it last took in a fact."""
    last_refusal: Refusal | None = None
    """The last delivery that a webhook turned away."""
    rejected_rows: int | None = None
    """How many rows of the outbox cannot be facts. They stay there, each with its `error`."""
    warning: str | None = None
    """What needs a look, although facts come in."""


DEFINITION = Definition(
    INTAKE,
    "A named door for facts: a webhook, or the outbox of an application's Postgres database.",
    IntakeSpec,
    IntakeStatus,
    columns=(
        Column("Source", ".status.source"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Last fact", ".status.lastFactTime", "date"),
        Column("Warning", ".status.warning"),
        Column("Path", ".status.path", wide=True),
    ),
)
