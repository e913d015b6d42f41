"""The `job` effect: one Kubernetes Job for each attempt."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field, field_validator

from tide_core.effect import Context, SelectContext
from tide_core.model.base import FieldError, Json, JsonMap, Model, PositiveDuration, Text, shown
from tide_operator.effects.job import names
from tide_operator.effects.job.checks import check_spec
from tide_operator.effects.job.manifest import check_input
from tide_operator.kinds import EffectKind
from tide_operator.outbound import Outbound

START_TIMEOUT = timedelta(minutes=10)


class JobMetadata(Model):
    """Labels and annotations for the Job. Those of its pods go in `spec.template.metadata`."""

    labels: dict[str, Text] | None = None
    """Labels; the values are templates."""
    annotations: dict[str, Text] | None = None
    """Annotations; the values are templates."""

    @field_validator("labels", "annotations")
    @classmethod
    def _not_tides(cls, entries: dict[str, str] | None) -> dict[str, str] | None:
        for key in entries or ():
            if key.startswith("tide.dev/"):
                raise FieldError((key,), "keys under tide.dev/ are set by Tide; choose another")
        return entries


class JobEffect(EffectKind):
    """Runs a Job. Its output is the first container's termination message."""

    templates = frozenset({"metadata", "input", "env"})
    policy_defaults = {"timeout": "24h", "concurrency": 10}  # noqa: RUF012
    resumable = True
    blind = True

    metadata: JobMetadata | None = None
    """Labels and annotations for the Job."""
    spec: JsonMap
    """A whole JobSpec; not a template. `restartPolicy` is always Never, and `backoffLimit` defaults to 0."""
    input: Json = None
    """A template for the content of /var/run/tide/input.json."""
    env: Annotated[JsonMap, Field(max_length=500)] | None = None
    """Environment variables for every container, by name. The values are templates, and arrive byte for byte."""
    start_timeout: PositiveDuration = START_TIMEOUT
    """How long a pod may be unable to start, and how long a retry waits for the old pods to stop (10m)."""

    @field_validator("spec")
    @classmethod
    def _runnable(cls, spec: dict[str, Any]) -> dict[str, Any]:
        check_spec(spec)
        return spec

    @field_validator("env")
    @classmethod
    def _variable_names(cls, env: dict[str, Any] | None) -> dict[str, Any] | None:
        for name in env or ():
            if name in names.TIDE_ENV:
                raise FieldError((name,), "is set by Tide; choose another name")
            if not name or "=" in name or not (name.isascii() and name.isprintable()):
                raise FieldError((name,), f"{shown(name)} cannot name a variable; use letters, digits and _")
        return env

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> Any:
        kube = outbound.kube  # fails plainly when offline, before the slow import
        from tide_operator.effects.job.attempt import Attempt
        from tide_operator.effects.job.jobs import Jobs

        return await Attempt(kube, outbound.shared(Jobs), input, ctx).run()

    @classmethod
    async def preview(cls, outbound: Outbound, input: Any, ctx: SelectContext) -> Any:
        check_input(input)
        return cls.shown(input)

    @classmethod
    def shown(cls, input: Any) -> Any:
        """The spec is the same for every unit, so only its images are shown."""
        images = [container["image"] for container in input["spec"]["template"]["spec"]["containers"]]
        return {"images": images} | {key: input[key] for key in ("metadata", "input", "env") if key in input}
