"""`spec.effect`. A new effect is one file here and one field of `EffectSpec`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from tide_core.model.base import Names
from tide_core.model.reflex import EmittedSignals, Then
from tide_operator.effects.emit import EmitEffect
from tide_operator.effects.handler import HandlerEffect
from tide_operator.effects.http import HttpEffect
from tide_operator.effects.job import JobEffect
from tide_operator.effects.log import LogEffect
from tide_operator.effects.sql import SqlEffect
from tide_operator.kinds import EffectKind, OneKind


class EffectSpec(OneKind[EffectKind]):
    """The work that each task does: exactly one kind, and what follows from it."""

    log: LogEffect | None = None
    """Write a line to the operator's log."""
    emit: EmitEffect | None = None
    """Store a fact, now or later."""
    http: HttpEffect | None = None
    """Send an HTTP request."""
    sql: SqlEffect | None = None
    """Run one Postgres statement."""
    job: JobEffect | None = None
    """Run a Kubernetes Job."""
    handler: HandlerEffect | None = None
    """Call a Python handler that is installed in the operator."""

    then: Annotated[tuple[Then, ...], Field(max_length=100)] = ()
    """Facts to emit on success. They commit together with the attempt."""
    writes: Names | None = None
    """The entities that the effect writes, for finding loops."""
    emits: EmittedSignals | None = None
    """The signals that the effect causes, for finding loops."""

    @property
    def policy_defaults(self) -> Mapping[str, Any]:
        return self.kind.policy_defaults

    def call(self) -> dict[str, Any]:
        """The engine's `effect` document."""
        call = self.model_dump(mode="json", include={"then", "writes", "emits"}, exclude_defaults=True)
        for key, names in self.kind.declared().items():
            call[key] = [*call.get(key, ()), *names]
        return {"name": self.kind.effect_name(self.key), "input": self.kind.template(), **call}
