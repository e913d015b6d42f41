"""Watches ReflexRequests for one leader term, and gives each a task that ends with its answer written."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

from pydantic.alias_generators import to_pascal

from tide_core import Tide, TideError
from tide_core.model.problems import did_you_mean
from tide_core.model.reflex import version_of
from tide_operator.controller.requests import verbs
from tide_operator.controller.requests.documents import MAX_ANSWER, encode, name_of, weight
from tide_operator.controller.requests.preview import preview
from tide_operator.controller.requests.reads import read
from tide_operator.controller.requests.scope import Scope
from tide_operator.controller.requests.verbs import Outcome
from tide_operator.kube import Kube, KubeError
from tide_operator.resources.base import REFLEX, REQUEST, Invalid, Json, brief, condition, read_manifest, timestamp
from tide_operator.resources.reflex import translate
from tide_operator.resources.request import TRANSIENT_LABEL, RequestSpec
from tide_operator.tasks import persist
from tide_operator.watching import Entry, Watched

log = logging.getLogger(__name__)

# No command waits this long, so nobody wants the request any more.
ABANDONED_AFTER = timedelta(minutes=10)
# A request that is applied together with its Reflex may arrive first.
_REFLEX_GRACE = timedelta(seconds=30)
# How many of a namespace's requests go on at once, by lane. Retries and cancels go one at a time, each answered
# before the next, so that a new leader cannot repeat a cancel after a later retry.
_LANES = {"retry": "runs", "cancel": "runs"}
_WIDTHS = {"runs": 1, "preview": 8, "read": 4, "fire": 16, "backfill": 2, "release": 4}
_LEDGER_DOWN = "the ledger cannot be reached; try again soon, and see the operator's log"

Loaded = Callable[[str, str], int | None]


@dataclass(frozen=True, slots=True)
class Asked:
    spec: RequestSpec | str  # or what is wrong with it
    created_at: datetime
    transient: bool


def _parse(body: Json) -> Asked:
    metadata = body["metadata"]
    spec: RequestSpec | str
    try:
        spec = read_manifest(body, RequestSpec)[1]
    except Invalid as error:
        spec = str(error)
    transient = metadata.get("labels", {}).get(TRANSIENT_LABEL) == "true"
    return Asked(spec, datetime.fromisoformat(metadata["creationTimestamp"]), transient)


def _now() -> datetime:
    return datetime.now(UTC)


async def serve(
    tide: Tide, kube: Kube, namespaces: Sequence[str], loaded: Loaded, clock: Callable[[], datetime] = _now
) -> None:
    """Answer requests until cancelled. `loaded` gives the generation of a Reflex that the last load saw."""
    async with Watched(kube, REQUEST, namespaces, _parse) as requests:
        await _Server(tide, requests, loaded, clock).run()


class _Server:
    def __init__(self, tide: Tide, requests: Watched[Asked], loaded: Loaded, clock: Callable[[], datetime]) -> None:
        self.tide = tide
        self.requests = requests
        self.kube = requests.kube
        self.loaded = loaded
        self.clock = clock
        self.working: dict[str, asyncio.Task[None]] = {}
        self.lanes: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()

    async def run(self) -> None:
        await self.requests.listed.wait()
        try:
            with self.requests.listening(self._notice):
                for entry in sorted(self.requests.entries.values(), key=lambda entry: entry.value.created_at):
                    self._notice(entry.key)
                while True:
                    await persist(self._delete_abandoned, "delete abandoned requests")
                    await asyncio.sleep(30)
        finally:
            tasks = list(self.working.values())
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _notice(self, key: str) -> None:
        """A request came or went. One that is deleted is withdrawn: what was not yet done is left undone."""
        entry = self.requests.entries.get(key)
        if old := self.working.pop(key, None):
            old.cancel()
        if entry and "result" not in entry.status and not self._abandoned(entry):
            self.working[key] = asyncio.create_task(self._attend(entry), name=f"request {key}")

    def _abandoned(self, entry: Entry[Asked]) -> bool:
        return entry.value.transient and self.clock() - entry.value.created_at > ABANDONED_AFTER

    async def _delete_abandoned(self) -> None:
        for entry in list(filter(self._abandoned, self.requests.entries.values())):
            await self.kube.delete(REQUEST, entry.namespace, entry.name, uid=entry.uid)

    async def _attend(self, entry: Entry[Asked]) -> None:
        spec = entry.value.spec
        if isinstance(spec, str):
            return await self._answer(entry, None, Outcome(spec, refusal="invalid_request"))
        lane = _LANES.get(spec.verb, spec.verb)
        async with self.lanes.setdefault((entry.namespace, lane), asyncio.Semaphore(_WIDTHS[lane])):
            told = None
            while isinstance(outcome := await self._try(entry, spec), str):
                if outcome != told:
                    await self._write(entry, {"verb": spec.verb, "message": brief(told := outcome)})
                await asyncio.sleep(0.5)
            await self._answer(entry, spec.verb, outcome)
        if spec.writes:
            fields = {"namespace": entry.namespace, "request": entry.name, "verb": spec.verb, "by": spec.by}
            log.info("request %s: %s", "refused" if outcome.refusal else "carried out", outcome.message, extra=fields)
        return None

    async def _try(self, entry: Entry[Asked], spec: RequestSpec) -> Outcome | str:
        """The outcome, or what the request has to wait for."""
        try:
            warning = None
            if spec.reflex and (spec.fire or spec.backfill or (spec.preview and spec.preview.spec is None)):
                warning = await self._await_load(entry, spec.reflex)
            work = self._carry_out(entry, spec)
            # A write that has begun is finished, even if its request is deleted meanwhile.
            outcome = await (asyncio.shield(work) if spec.writes else work)
            return replace(outcome, answer={**outcome.answer, "warning": warning}) if warning else outcome
        except (KubeError, TimeoutError) as error:
            return f"waiting for Reflex {spec.reflex}: {str(error) or 'it is not loaded yet'}"
        except TideError as error:
            # A write may have committed although its reply was lost, so it is tried until its outcome is known.
            if error.code == "fenced" or (error.code == "store" and spec.writes):
                return "waiting for the ledger"
            # The store's own message may name the database.
            return Outcome(_LEDGER_DOWN if error.code == "store" else error.message, refusal=error.code)
        except Exception:
            log.exception("cannot carry out request %s", entry.key)
            return Outcome("Tide met a fault of its own; the operator's log has it", refusal="internal_error")

    async def _await_load(self, entry: Entry[Asked], name: str) -> str | None:
        """So that `kubectl apply && tide fire` fires what was just applied. A warning, if that was refused."""
        reflex = await self.kube.get(REFLEX, entry.namespace, name)
        if reflex is None:
            if not entry.value.transient and self.clock() - entry.value.created_at < _REFLEX_GRACE:
                raise TimeoutError("it does not exist yet")
            hint = did_you_mean(name, map(name_of, Scope(self.tide, entry.namespace, None).loaded_ids()))
            raise TideError("not_found", f"there is no Reflex {name} in namespace {entry.namespace}{hint}")
        async with asyncio.timeout(2):
            while self.loaded(entry.namespace, name) != reflex["metadata"]["generation"]:
                await asyncio.sleep(0.02)
        running = Scope(self.tide, entry.namespace, name).loaded(name)
        with suppress(Invalid):
            if version_of(translate(reflex)) == version_of(running):
                return None
        return f"the last edit of {name} was refused, so this used the version before it"

    async def _carry_out(self, entry: Entry[Asked], spec: RequestSpec) -> Outcome:
        scope, name, now = Scope(self.tide, entry.namespace, spec.reflex), spec.reflex or "", self.clock()
        if spec.fire:
            by = spec.by or f"reflexrequest/{entry.name}"
            return await verbs.fire(scope, name, spec.fire, entry.uid, by, now)
        if spec.retry:
            return await verbs.retry(scope, spec.retry, entry.uid, now)
        if spec.cancel:
            return await verbs.cancel(scope, spec.cancel, now)
        if spec.backfill:
            return await verbs.backfill(scope, name, spec.backfill, entry.uid, now)
        if spec.release:
            return await verbs.release(scope, spec.release)
        if spec.preview:
            return await preview(scope, name, spec.preview, now)
        assert spec.read
        return Outcome(f"read {spec.read.view}", await read(scope, spec.read))

    async def _answer(self, entry: Entry[Asked], verb: str | None, outcome: Outcome) -> None:
        answer = encode(outcome.answer)
        if weight(answer) > MAX_ANSWER:
            outcome, answer = Outcome("the answer is too large for a status; ask for less", refusal="too_large"), "{}"
        now, refused = self.clock(), outcome.refusal is not None
        reason = to_pascal(outcome.refusal or "carried_out")
        holding = {"Ready": not refused, **({"Stalled": True} if refused else {})}
        status = {
            "verb": verb,
            "result": "Failed" if refused else "Succeeded",
            "message": brief(outcome.message),
            "answer": answer,
            "completionTime": timestamp(now),
            "conditions": [
                condition(type_, holds, reason, outcome.message, generation=entry.generation, now=now)
                for type_, holds in holding.items()
            ],
        }
        await self._write(entry, {**status, "observedGeneration": entry.generation})

    async def _write(self, entry: Entry[Asked], status: Json) -> None:
        """Write a status, but never over an answer: a deposed leader may still be at work."""

        async def attempt() -> None:
            version = None if "result" in entry.status else str(entry.resource_version)
            while version:
                patch = {"metadata": {"resourceVersion": version}, "status": status}
                try:
                    await self.kube.patch(REQUEST, entry.namespace, entry.name, patch, "status")
                    return
                except KubeError as error:
                    if error.status not in (404, 409):
                        raise
                found = await self.kube.get(REQUEST, entry.namespace, entry.name)
                if not found or found["metadata"]["uid"] != entry.uid or "result" in found.get("status", {}):
                    return
                version = found["metadata"]["resourceVersion"]

        await persist(attempt, f"answer request {entry.key}")
