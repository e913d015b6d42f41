"""Running one scenario."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from tide_core import MemoryStore, Tide, TideError
from tide_core.effect import Effect
from tide_core.model.base import FieldError, FieldPath, explain, format_instant, shown
from tide_core.model.problems import did_you_mean
from tide_operator.errors import Failure
from tide_operator.review.catalog import Catalog, catalog
from tide_operator.review.documents import Document
from tide_operator.review.documents import Path as Steps
from tide_operator.review.findings import Finding
from tide_operator.review.manifests import ABOUT_TIDE, STDIN, read
from tide_operator.review.scenario.expect import misses
from tide_operator.review.scenario.model import Scenario, Step, World
from tide_operator.review.scenario.stage import Stage, as_fact

MAX_PASSES = 2_000_000  # more than a year of minutes needs
_LAST_YEAR = 9000


@dataclass(slots=True)
class Outcome:
    file: str
    name: str
    failures: list[Finding] = field(default_factory=list)


async def play(file: str, document: Document, namespace: str, handlers: Sequence[str]) -> Outcome:
    outcome = Outcome(file, f"line {document.locate(())[0]}")

    def fail(path: Steps, message: str) -> None:
        text = f"{FieldPath(path)}: {message}" if path else message
        outcome.failures.append(Finding(file, *document.locate(path), "error", "scenario", text))

    try:
        scenario = Scenario.model_validate(document.value, by_name=False)
    except ValidationError as error:
        for path, message in explain(error)[:20]:
            fail(path, message)
        return outcome
    outcome.name = scenario.name or outcome.name
    folder = Path() if file == STDIN else Path(file).parent
    run, here = _Run(scenario, folder, namespace, handlers), FieldPath()
    try:
        await run.start()
        for number, step in enumerate(scenario.steps):
            here = FieldPath(("steps", number))
            for where, miss in await run.take(step):
                fail((*here, *where), miss)
        here = FieldPath()
        for where, miss in run.surprises():
            fail(where, miss)
    except FieldError as error:
        fail((*here, *error.path), str(error))
    except (Failure, TideError, OSError) as error:
        for line in str(error).splitlines():
            fail(here, line)
    return outcome


class _Run:
    tide: Tide
    found: Catalog

    def __init__(self, scenario: Scenario, folder: Path, namespace: str, handlers: Sequence[str]) -> None:
        self.scenario, self.folder, self.handlers = scenario, folder, handlers
        self.namespace = scenario.namespace or namespace
        self.now = scenario.start
        self.store, self.stage = MemoryStore(), Stage()
        self.effects: dict[str, Effect] = {}
        self.known: set[str] = set()
        self.passes = 0

    async def start(self) -> None:
        beside = ".." if self.folder.resolve().name == "tests" else "."
        self.read(self.scenario.manifests or [beside])
        namespaces = {manifest.namespace for manifest in self.found.manifests.values()}
        if not self.scenario.namespace and len(namespaces) == 1:
            (self.namespace,) = namespaces
        self.arrange(self.scenario)
        await self.boot()

    def read(self, paths: list[str]) -> None:
        sources = [os.path.normpath(self.folder / path) for path in paths]
        self.found = catalog(read(sources, self.namespace, ABOUT_TIDE), self.handlers).check()
        self.effects |= self.stage.effects(self.found.effects)
        self.known |= self.found.manifests.keys()

    async def boot(self) -> None:
        stage = self.stage
        self.tide = Tide(
            store=self.store, effects=self.effects, select=stage.select, on_event=stage.hear, exclusive=True
        )
        await self.tide.load(self.found.documents, at=self.now, isolate=True)

    def id_of(self, name: str, *path: str) -> str:
        id = name if "/" in name else f"{self.namespace}/{name}"
        if id not in self.known:
            names = [each.removeprefix(f"{self.namespace}/") for each in sorted(self.known)]
            hint = did_you_mean(name, names) or f"; the manifests have {', '.join(names[:10]) or 'none'}"
            raise FieldError(path, f"there is no Reflex {shown(name)}{hint}")
        return id

    def arrange(self, world: World) -> None:
        self.stage.rows |= {self.id_of(name, "rows", name): rows for name, rows in world.rows.items()}
        self.stage.results |= {self.id_of(name, "results", name): [*each] for name, each in world.results.items()}

    async def take(self, step: Step) -> list[tuple[Steps, str]]:
        """Do the step and all that follows from it at once. Returns what was not as expected."""
        self.arrange(step)
        if step.expect is not None:
            return await self.check(step)
        if step.down is not None:
            self.now = self.later(step.down)
            await self.boot()
        elif step.apply is not None:
            self.read(step.apply)
            await self.tide.load(self.found.documents, at=self.now, isolate=True)
        elif step.fire:
            await self.tide.fire(self.id_of(step.fire.reflex, "fire", "reflex"), now=self.now, input=step.fire.input)
        elif fact := step.signal or step.write:
            await self.tide.ingest(as_fact(fact) | {"at": self.now}, identity=self.namespace)
        elif step.until and step.until < self.now:
            raise FieldError("until", f"is in the past; it is {format_instant(self.now)} by now")
        await self.run_until(step.until or self.later(step.wait or timedelta()))
        return []

    def later(self, span: timedelta) -> datetime:
        if self.now.year > _LAST_YEAR:
            raise FieldError((), f"time has passed the year {_LAST_YEAR}; start earlier")
        return self.now + span

    async def run_until(self, end: datetime) -> None:
        due: datetime | None = self.now
        while due is not None and due <= end:
            self.now = max(self.now, due)
            self.passes += 1
            if self.passes > MAX_PASSES:
                raise FieldError((), f"it is still going after {MAX_PASSES:,} passes; let less time pass")
            await self.tide.advance(now=self.now)
            due = await self.tide.next_due(self.now)
        self.now = end

    async def check(self, step: Step) -> list[tuple[Steps, str]]:
        failures: list[tuple[Steps, str]] = []
        for name, expected in (step.expect or {}).items():
            id = self.id_of(name, "expect", name)
            seen = self.stage.seen[id]
            if isinstance(expected.runs, list):  # those that are open have moved on since their event
                seen.runs = {key: await self.tide.ledger.run(key) or run for key, run in seen.runs.items()}
            missed = [(("expect", name, *path), miss) for path, miss in misses(expected, seen)]
            failures += missed
            listed = expected.runs if isinstance(expected.runs, list) else []
            if not missed and any(run.result in ("Failed", "Skipped") for run in listed):
                self.stage.surprises.pop(id, None)
        self.stage.seen.clear()
        return self.surprises() + failures

    def surprises(self) -> list[tuple[Steps, str]]:
        """Failures that the scenario neither asked for nor expects."""
        found: list[tuple[Steps, str]] = [((), message) for message in self.stage.surprises.values()]
        self.stage.surprises.clear()
        return found
