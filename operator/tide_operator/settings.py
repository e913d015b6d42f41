"""Every setting of the operator. `tide operator --config FILE` reads them as YAML, with camelCase keys."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from tide_core.model.base import Duration, FieldError, Instant, Model, PositiveDuration
from tide_operator.outbound.rules import EgressRules
from tide_operator.resources.base import NamespaceName, ObjectName

Port = Annotated[int, Field(ge=0, le=65_535)]


class DatabaseSettings(Model):
    url: SecretStr | None = None
    """The Postgres connection string. Usually TIDE_DATABASE_URL, so that it can come from a Secret."""
    schema_name: Annotated[str, Field(alias="schema", pattern=r"^[a-z_][a-z0-9_]{0,62}$")] = "tide"
    """The schema of the ledger's tables. Releases that share a database each need their own."""
    migrate: bool = True
    """Apply migrations at start. They run under a lock, so replicas may start together."""


class RetentionSettings(Model):
    """How long finished rows stay; null is for ever."""

    facts: PositiveDuration | None = timedelta(days=30)
    """Also how long a dedupe key is remembered, so it is longer than providers go on redelivering."""
    runs: PositiveDuration | None = timedelta(days=90)
    """A quarter, so that the last few runs of a monthly job can be compared and backfilled."""
    tasks: PositiveDuration | None = timedelta(days=35)
    """Tasks are most of the ledger. Those of a monthly run can be retried until the next one is over."""


class LeaseSettings(Model):
    name: ObjectName = "tide"
    """The Lease, in the operator's namespace. Replicas of one release share it."""
    duration: PositiveDuration = timedelta(seconds=10)
    """How long followers wait for a renewal. With polling and the first load, a takeover stays within 12s."""
    renew: PositiveDuration = timedelta(seconds=2)
    """How often the leader renews. Four renewals in a row can fail before anyone takes over."""
    poll: PositiveDuration = timedelta(milliseconds=500)
    """How often followers look, so that one takes over within 2s of a leader that steps down."""

    @model_validator(mode="after")
    def _can_renew(self) -> Self:
        if self.duration < 2 * self.renew:
            raise FieldError("duration", "must be at least twice `renew`, or one slow renewal loses the Lease")
        return self


class WebhookSettings(Model):
    """The validating webhook. The operator makes its certificate."""

    service: ObjectName
    """The Service in front of the webhook's port, in the operator's namespace: the name on the certificate."""
    secret: ObjectName
    """The Secret that keeps the certificate for all replicas. The operator creates it if it is missing."""
    configuration: ObjectName
    """The ValidatingWebhookConfiguration whose `caBundle` the operator fills in."""
    port: Port = 9443
    """Above 1024, like the other ports, so that the operator needs no privilege."""


class Settings(Model):
    database: DatabaseSettings = DatabaseSettings()
    """Where the ledger is."""
    installation: str | None = None
    """The name by which the ledger tells this installation from another. By default `<namespace>/<lease name>`."""
    namespace: NamespaceName | None = None
    """Where the Lease and the webhook's Secret are. By default the pod's own, or that of the kubeconfig's context."""
    watch_namespaces: tuple[NamespaceName, ...] = ()
    """The namespaces to serve, for which Roles are enough. None means all."""
    paused: bool = False
    """Take in facts and start nothing: for looking at a restored ledger."""
    skip_before: Instant | None = None
    """Record occurrences before this instant as skipped: for those that ran after a backup was taken."""
    retention: RetentionSettings = RetentionSettings()
    """How long history is kept."""
    handlers: tuple[str, ...] = ()
    """Python modules whose handlers are offered, beside those of the `tide.effects` entry point."""
    handler_namespaces: dict[str, tuple[NamespaceName, ...]] = Field(default_factory=dict)
    """The namespaces to which a handler is confined, by its name. One that is not listed is offered to all."""
    egress: EgressRules = EgressRules()
    """What `http` and `sql` may reach beyond public addresses and the Services of the Reflex's own namespace."""
    lease: LeaseSettings = LeaseSettings()
    """Leader election."""
    webhook: WebhookSettings | None = None
    """Off unless set, since the API server must be able to reach it."""
    address: str | None = None
    """The address on which all ports listen. By default every one, IPv4 and IPv6, as a pod needs."""
    intake_port: Port = 8080
    """Serves `/intake/<namespace>/<name>`, and nothing else, since an Ingress may expose it."""
    metrics_port: Port = 9090
    """Serves `/metrics`, `/healthz` and `/readyz`."""
    grace: Duration = timedelta(seconds=10)
    """How long running attempts get to finish at shutdown. With their clean-up, it fits in a pod's usual 30s."""
    max_attempts: Annotated[int, Field(ge=1)] = 4000
    """Attempts in flight at once, Jobs aside: enough to hide slow replies, too few to exhaust memory."""
    resync: PositiveDuration = timedelta(seconds=30)
    """How often a LIST checks the watch, so that a missed change is put right within a minute."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`info` tells of transitions and failures; `debug` adds a line for each run."""
    log_format: Literal["json", "text"] = "json"
    """JSON for collectors; `text` for a terminal."""
