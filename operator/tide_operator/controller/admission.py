"""The validating webhook: it refuses what is wrong with an object itself, and warns of what depends on others."""

import asyncio
import json
from collections.abc import Mapping

from aiohttp import web

from tide_core.admission import Admission
from tide_core.compiled import compile_reflex
from tide_core.effect import Effect, Effects
from tide_core.errors import TideError
from tide_core.graph import Graph, spell
from tide_core.model.reflex import Reflex
from tide_core.templates import CelTransform
from tide_operator.controller.loading import Findings, Parsed, findings_of
from tide_operator.nesting import shallow
from tide_operator.resources.base import INTAKE, REFLEX, Invalid, Json, brief
from tide_operator.resources.intake import read_intake
from tide_operator.resources.nulls import with_nulls
from tide_operator.resources.reflex import spec_message, translate
from tide_operator.watching import Watched

_MAX_BODY = 8 << 20  # an object and its old self, at the API server's limit of 3 MiB each
_MAX_WARNING = 256  # the API server may cut a longer one
_MAX_NEIGHBOURS = 200  # beyond this, loops are left to the load, which has them compiled already


async def _never_run(*_: object) -> None:
    raise NotImplementedError


_UNINSTALLED = Effect(run=_never_run)


class Reviewer:
    def __init__(self, reflexes: Watched[Parsed], effects: Effects) -> None:
        self._reflexes = reflexes
        self._effects = effects
        self._transform = CelTransform()
        self._admission = Admission(effects, self._transform, can_select=True)

    def application(self) -> web.Application:
        one_at_a_time = asyncio.Lock()

        async def validate(request: web.Request) -> web.Response:
            try:
                asked = json.loads(shallow(await request.read()))["request"]
                uid, new, old = asked["uid"], dict(asked["object"]), dict(asked.get("oldObject") or {})
            except (ValueError, LookupError, TypeError, RecursionError):
                raise web.HTTPBadRequest(text="expected an AdmissionReview of a create or an update") from None
            # A large Reflex takes seconds to compile, in which the engine must go on and the Lease be renewed.
            async with one_at_a_time:
                response = {"uid": uid, **await asyncio.to_thread(self.review, new, old)}
            return web.json_response(
                {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            )

        application = web.Application(client_max_size=_MAX_BODY)
        application.router.add_post("/validate", validate)
        return application

    def review(self, new: Json, old: Json) -> Json:
        try:
            warnings = self._judge(new)
        except (Invalid, TideError) as error:
            # One that got in while the webhook was away can still be suspended, labelled and deleted.
            if _substance(new) != _substance(old):
                return {"allowed": False, "status": {"code": 422, "message": str(error)}}
            warnings = [str(error)]
        return {"allowed": True, "warnings": [brief(" ".join(warning.split()), _MAX_WARNING) for warning in warnings]}

    def _judge(self, manifest: Json) -> list[str]:
        if manifest.get("kind") == INTAKE.kind:
            read_intake(manifest)
        if manifest.get("kind") != REFLEX.kind:
            return []
        reflex = translate(manifest)
        try:
            self._check(reflex)
        except TideError as error:
            raise TideError(error.code, spec_message(error.message, reflex)) from None
        return self._warnings(reflex)

    def _check(self, reflex: Reflex) -> None:
        """Raises for the faults that are its own."""
        offered = self._effects if isinstance(self._effects, Mapping) else self._effects(reflex.identity)
        # A missing handler may be on its way, in a new image.
        compiled = compile_reflex(reflex, {reflex.effect.name: _UNINSTALLED, **offered}, self._transform, True)
        if Graph([compiled]).tangles and not compiled.guarded:
            raise TideError(
                "unguarded_cycle", "trigger: it wakes itself, and nothing can end that; add `when` or `select`"
            )

    def _warnings(self, reflex: Reflex) -> list[str]:
        neighbours = self._neighbours(reflex)
        if len(neighbours) > _MAX_NEIGHBOURS:
            return []
        # The others count as accepted, so that a loop is blamed on this change.
        previous = {id: other.model_dump_json(exclude_defaults=True) for id, other in neighbours.items()}
        documents = {**neighbours, reflex.id: reflex}
        admitted = self._admission.admit(documents.values(), previous, isolate=True)
        found = findings_of(admitted.report, admitted.graph, documents.__getitem__).get(reflex.id, Findings())
        return [
            *([f"it will not be Ready: {found.refusal.message}"] if found.refusal else []),
            *(f"it lies on a guarded loop: {spell(cycle)}" for cycle in found.cycles[:3]),
            *found.warnings,
        ]

    def _neighbours(self, reflex: Reflex) -> dict[str, Reflex]:
        """The others that matter to it: only those that facts wake can be on a loop, and they may watch any."""
        if reflex.trigger.fact is None:
            return {}
        known = {
            id: entry.value
            for id, entry in self._reflexes.entries.copy().items()  # the loop's thread changes it
            if entry.namespace == reflex.identity and isinstance(entry.value, Reflex) and id != reflex.id
        }
        watched = {each.trigger.fact.run for each in (reflex, *known.values()) if each.trigger.fact}
        return {id: other for id, other in known.items() if other.trigger.fact or id in watched}


def _substance(manifest: Json) -> Json:
    rest = {key: value for key, value in with_nulls(manifest).items() if key not in ("metadata", "status")}
    return {**rest, "spec": {**rest.get("spec", {}), "suspend": None}}
