"""What the page shows, read with the user's own credentials. Without the ledger, it makes do with statuses."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import yaml

from tide_core.model.base import format_instant
from tide_operator.client import Client, Refused, Unanswered, in_words
from tide_operator.errors import Failure
from tide_operator.kube import KubeError
from tide_operator.resources.base import REFLEX, Json
from tide_operator.ui.reflexes import Summary, coming, status_marks
from tide_operator.ui.trouble import RECENT_HOURS, Advice

T = TypeVar("T")

_VALUES = ("payload", "row", "output", "headers")
_FRESH_SECONDS = 2.0
_GRAPH_SECONDS = 60.0  # an edit that is loaded renews it sooner


class Source:
    """`namespace` is None for all. The context and the kubeconfig go into the commands that the page offers."""

    def __init__(self, client: Client, namespace: str | None, context: str | None, kubeconfig: str | None) -> None:
        self.client = client
        self.namespace = namespace
        self.context = context
        self._flags = [f"--{key}={value}" for key, value in (("context", context), ("kubeconfig", kubeconfig)) if value]
        self._answers: dict[Hashable, tuple[float, asyncio.Task[Any]]] = {}

    async def close(self) -> None:
        tasks = [task for _, task in self._answers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def reflexes(self) -> dict[str, Summary]:
        async def listed() -> dict[str, Summary]:
            summaries = [Summary(item) async for item in self.client.kube.items(REFLEX, self.namespace)]
            return {summary.id: summary for summary in summaries}

        return await self._shared("reflexes", listed)

    async def read(self, namespace: str, view: str, reflex: str | None = None, **filters: Any) -> Json:
        self._check(namespace)
        key = (namespace, view, reflex, *filters.items())
        answer: Json = _with_text(await self._shared(key, lambda: self.client.read(namespace, view, reflex, **filters)))
        return answer

    async def overview(self) -> Json:
        # Each namespace costs a request, so a large cluster is asked less often.
        namespaces = {each.namespace for each in (await self.reflexes()).values()}
        return await self._shared("overview", self._overview, max(_FRESH_SECONDS, len(namespaces) / 4))

    async def _overview(self) -> Json:
        reflexes = await self.reflexes()
        since = format_instant(datetime.now(UTC) - timedelta(hours=RECENT_HOURS))
        (troubles, notices), graph = await asyncio.gather(
            self._across(
                {each.namespace for each in reflexes.values()},
                lambda namespace: self.client.read(namespace, "trouble", since=since, limit=200),
            ),
            self.graph(),
        )
        return {
            "namespace": self.namespace,
            "context": self.context,
            "reflexes": [summary.document() for summary in reflexes.values()],
            "trouble": Advice(reflexes, graph["nodes"], self._flags).cards(troubles),
            "notices": notices,
            "recentHours": RECENT_HOURS,
        }

    async def graph(self) -> Json:
        reflexes = await self.reflexes()

        async def nodes(namespace: str) -> list[Json]:
            versions = tuple((each.name, each.version) for each in reflexes.values() if each.namespace == namespace)
            return await self._shared(
                (namespace, versions), lambda: self.client.all(namespace, "graph"), _GRAPH_SECONDS
            )

        found, notices = await self._across({each.namespace for each in reflexes.values()}, nodes)
        return {
            "nodes": {
                f"{namespace}/{node['reflex']}": {
                    "wakes": [f"{namespace}/{name}" for name in node["wakes"]],
                    "tangle": node["tangle"],
                }
                for namespace, part in found.items()
                for node in part
                if node["wakes"]
            },
            "notices": notices,
        }

    async def timeline(self, ids: list[str], past: timedelta) -> Json:
        reflexes = await self.reflexes()
        chosen = [reflexes[each] for each in ids if each in reflexes]
        now = datetime.now(UTC)

        async def rows(namespace: str) -> dict[str, Json]:
            names = [each.name for each in chosen if each.namespace == namespace]
            found = await self._shared(
                (namespace, past, *names),
                lambda: self.client.all(namespace, "timeline", reflexes=names, since=format_instant(now - past)),
            )
            return {row["reflex"]: row for row in found}

        found, _ = await self._across({each.namespace for each in chosen}, rows)
        end = now + past / 3
        return {
            **{key: format_instant(at) for key, at in (("start", now - past), ("now", now), ("end", end))},
            "rows": {
                each.id: (found.get(each.namespace, {}).get(each.name) or status_marks(each)) | coming(each, now, end)
                for each in chosen
            },
        }

    async def reflex(self, namespace: str, name: str) -> Json:
        summary = (await self.reflexes()).get(f"{namespace}/{name}")
        if summary is None:
            return {"spec": None, "coming": []}
        now, spec = datetime.now(UTC), yaml.safe_dump(summary.spec, allow_unicode=True)
        return {"spec": spec, **coming(summary, now, now + timedelta(days=3660), 5)}

    async def why(self, namespace: str, row_id: str) -> Json:
        found, reflexes, graph = await asyncio.gather(
            self.read(namespace, "why", id=row_id), self.reflexes(), self.graph()
        )
        advice, last = Advice(reflexes, graph["nodes"], self._flags), found["chain"][-1]
        card = advice.of_run(last["run"], found["errors"]) if "run" in last else advice.of_fact(last["fact"])
        return {**found, "card": card}

    def _check(self, namespace: str) -> None:
        if self.namespace not in (None, namespace):
            message = f"this viewer shows namespace {self.namespace}; start `tide ui -n {namespace}` for that one"
            raise Refused(message, "NotFound", {})

    async def _across(
        self, namespaces: set[str], work: Callable[[str], Awaitable[T]]
    ) -> tuple[dict[str, T], list[str]]:
        """What each namespace's ledger answers, and why the others did not."""
        found: dict[str, T] = {}
        failures: dict[str, Failure | KubeError] = {}
        silent: list[str] = []

        async def one(namespace: str) -> None:
            # If the operator is down, waiting for it in every namespace would take minutes.
            if len(silent) >= 8 and not found:
                return
            try:
                found[namespace] = await work(namespace)
            except (Failure, KubeError) as error:
                failures[namespace] = error
                silent.extend([namespace] * isinstance(error, Unanswered))

        await self.client.each(sorted(namespaces), one)
        # The operator's silence matters most.
        told = sorted(failures, key=lambda namespace: (namespace not in silent, namespace))[:2]
        notices = [_notice(namespace, failures[namespace]) for namespace in told]
        others = len(namespaces) - len(found) - len(told)
        return found, notices + [f"Nor can the ledger of {others} more namespaces."] * bool(others)

    async def _shared(
        self, key: Hashable, make: Callable[[], Coroutine[Any, Any, T]], fresh: float = _FRESH_SECONDS
    ) -> T:
        """One call serves every tab that asks while it runs, and for `fresh` seconds from its start."""
        now = time.monotonic()
        self._answers = {
            each: (until, task)
            for each, (until, task) in self._answers.items()
            if not task.done() or (now < until and not task.exception())
        }
        if key not in self._answers:
            self._answers[key] = now + fresh, asyncio.create_task(make(), name="read for the page")
        answer: T = await asyncio.shield(self._answers[key][1])
        return answer


def _notice(namespace: str, error: Failure | KubeError) -> str:
    why = in_words(error) if isinstance(error, KubeError) else error
    return f"The ledger of {namespace} cannot be read, so the page has only its Reflexes' statuses: {why}"


def _with_text(answer: Any) -> Any:
    """With users' values as JSON text, since a browser rounds a 64-bit number that it parses."""
    if isinstance(answer, list):
        return [_with_text(item) for item in answer]
    if isinstance(answer, dict):
        return {key: _text(item) if key in _VALUES else _with_text(item) for key, item in answer.items()}
    return answer


def _text(value: Any) -> str | None:
    return None if value is None else json.dumps(value, indent=2, ensure_ascii=False)
