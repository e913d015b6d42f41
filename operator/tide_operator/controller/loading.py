"""Hands the whole set of Reflexes to the engine, and keeps what the engine said of each."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tide_core import Tide
from tide_core.admission import LoadReport, Rejected
from tide_core.errors import Refusal
from tide_core.graph import Graph
from tide_core.model.reflex import Reflex
from tide_core.store.tables import STATES
from tide_operator.resources.base import Invalid, Json
from tide_operator.resources.reflex import spec_message, translate
from tide_operator.tasks import persist
from tide_operator.watching import Entry, Watched

log = logging.getLogger(__name__)

Parsed = Reflex | Rejected

# Objects that are applied together are loaded together: a load waits for a lull, but not for long.
_LULL_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 0.4
# These keep a huge tangle from making every load slow and every status large.
_LONGEST_CYCLE = 100
_MOST_SEARCHES = 100


def parse(manifest: Json) -> Parsed:
    """What is kept of a Reflex object."""
    metadata = manifest["metadata"]
    id = f"{metadata['namespace']}/{metadata['name']}"
    try:
        return translate(manifest)
    except Invalid as error:
        message = str(error)
    except Exception as error:  # one object must never stop the others
        log.exception("cannot read the Reflex %s", id)
        message = f"spec: cannot be read ({type(error).__name__}); the operator's log has the details"
    return Rejected(id, message, enabled=manifest.get("spec", {}).get("suspend") is not True)


@dataclass(slots=True)
class Findings:
    """What a load said of one Reflex, in the manifest's terms."""

    refusal: Refusal | None = None
    cycles: list[list[str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blind: bool = False


def findings_of(report: LoadReport, graph: Graph, parsed: Callable[[str], Parsed]) -> dict[str, Findings]:
    """By id, for those reflexes of which there is anything to say."""

    def reworded(id: str, message: str) -> str:
        reflex = parsed(id)
        return spec_message(message, reflex) if isinstance(reflex, Reflex) else message

    found: defaultdict[str, Findings] = defaultdict(Findings)
    for refusal in report.refused:
        found[refusal.id].refusal = Refusal(refusal.id, refusal.code, reworded(refusal.id, refusal.message))
    for warning in report.warnings:
        found[warning.id].warnings.append(reworded(warning.id, warning.message))
    for cycle in report.cycles:
        names = _names(cycle[:_LONGEST_CYCLE])
        for id in cycle:
            found[id].cycles.append(names)
    for tangle in graph.tangles:  # a report lists only so many cycles of each
        for id in [id for id in tangle if not found[id].cycles][:_MOST_SEARCHES]:
            found[id].cycles.append(_names(graph.cycle_through(id)[:_LONGEST_CYCLE]))
    for id in report.blind:
        reflex = parsed(id)
        if isinstance(reflex, Reflex) and reflex.trigger.fact:  # no other kind can be on a loop
            found[id].blind = True
    return dict(found)


def _names(ids: list[str]) -> list[str]:
    return [id.partition("/")[2] for id in ids]


class Loader:
    """For one term. `entries`, `running` and `findings` are those of the last load that finished."""

    def __init__(self, tide: Tide, reflexes: Watched[Parsed]) -> None:
        self.entries: dict[str, Entry[Parsed]] = {}
        self.running: dict[str, Reflex] = {}
        self.findings: dict[str, Findings] = {}
        self._tide = tide
        self._reflexes = reflexes
        self._unread: set[str] = set()

    def generation(self, namespace: str, name: str) -> int | None:
        """The generation that the last load saw, whether or not it was accepted."""
        entry = self.entries.get(f"{namespace}/{name}")
        return entry.generation if entry else None

    async def prepare(self) -> None:
        await self._tide.prepare(entry.value for entry in self._reflexes.entries.values())

    async def load(self) -> list[str]:
        """Load the set as it is now, and return the ids of which anything has changed."""
        entries, began = dict(self._reflexes.entries), time.monotonic()
        unread = set(self._reflexes.unread)
        documents = await self._last_known(unread) | {id: entry.value for id, entry in entries.items()}
        report = await self._tide.load(documents.values(), at=datetime.now(UTC), isolate=True)
        findings = findings_of(report, self._tide.graph(), documents.__getitem__)
        changed = [
            id
            for id, entry in entries.items()
            if entry is not self.entries.get(id) or findings.get(id) != self.findings.get(id)
        ]
        changed += self.entries.keys() - entries.keys()
        self.entries, self.findings, self._unread = entries, findings, unread
        self.running = {reflex.id: reflex for reflex in self._tide.reflexes()}
        figures = {
            "changed": len(changed),
            "refused": len(report.refused),
            "seconds": round(time.monotonic() - began, 3),
        }
        log.info("loaded %d Reflexes", len(self.running), extra=figures)
        return changed

    async def _last_known(self, namespaces: set[str]) -> dict[str, Parsed]:
        """What the ledger has of namespaces that may not be listed: a lost Role must not cancel their work."""
        states = await self._tide.core.store.find(STATES) if namespaces else []
        why = "the operator may not list this namespace"
        return {
            state.id: Rejected(state.id, why, enabled=state.enabled)
            for state in states
            if state.identity in namespaces and not state.removed
        }

    async def follow(self, on_change: Callable[[list[str]], None]) -> None:
        """Load again after every change. It ends only by being fenced."""
        stirred = asyncio.Event()
        with self._reflexes.listening(lambda _: stirred.set()):
            if (self.entries, self._unread) != (self._reflexes.entries, self._reflexes.unread):
                stirred.set()
            while True:
                await stirred.wait()
                latest = time.monotonic() + _LONGEST_WAIT_SECONDS
                while stirred.is_set() and time.monotonic() < latest:
                    stirred.clear()
                    await asyncio.sleep(_LULL_SECONDS)
                stirred.clear()
                on_change(await persist(self.load, "load the Reflexes"))
