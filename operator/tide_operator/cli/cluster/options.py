"""The options and arguments that the cluster commands share."""

import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from cyclopts import Group, Parameter

from tide_core.model.base import parse_duration, parse_instant, shown
from tide_operator.errors import Failure, Misuse

if TYPE_CHECKING:
    from tide_operator.client import Client

Format = Literal["json", "yaml", "wide"]
Output = Annotated[Format | None, Parameter(alias="-o", help="Print as JSON or YAML, or with nothing cut short.")]
Everywhere = Annotated[bool, Parameter(name=["--all-namespaces", "-A"], help="In every namespace that has a Reflex.")]
Selector = Annotated[str | None, Parameter(alias="-l", help="Only Reflexes with these labels, as in team=billing.")]
Input = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
Wait = Annotated[bool, Parameter(alias="-w", help="Wait for the end, and exit 1 unless it is a success.")]
Timeout = Annotated[str | None, Parameter(help="Give up waiting after this long, as in 5m. The work goes on.")]
RequestTimeout = Annotated[str, Parameter(help="How long to wait for the operator's answer.")]
CLUSTER = Group("Cluster", sort_key=1)

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.[0-9]{1,12})?")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_KIND = re.compile(r"^(reflex|reflexes|rx)(\.tide\.dev)?/")


@Parameter(name="*", group=CLUSTER)
@dataclass(frozen=True, kw_only=True)
class Where:
    namespace: Annotated[str | None, Parameter(alias="-n", help="The default is that of the context.")] = None
    context: Annotated[str | None, Parameter(help="The kubeconfig context to use.")] = None
    kubeconfig: Annotated[str | None, Parameter(help="The default is KUBECONFIG, or ~/.kube/config.")] = None
    request_timeout: RequestTimeout = "30s"


HERE = Where()


@asynccontextmanager
async def connect(where: Where) -> AsyncIterator[tuple["Client", str]]:
    """A client and the namespace. Imported late, so that help and misuse do not wait for the Kubernetes client."""
    from tide_operator.client import Client, in_words
    from tide_operator.kube import Kube, KubeError

    timeout = seconds("--request-timeout", where.request_timeout) or float("inf")
    try:
        async with await Kube.connect(where.kubeconfig, where.context) as kube:
            yield Client(kube, timeout), where.namespace or kube.namespace
    except KubeError as error:
        raise Failure(in_words(error)) from error


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def checked_id(text: str, what: str, listing: str) -> str:
    if not is_id(text):
        raise Misuse(f"{shown(text)} is not the id of a {what}; `{listing}` lists them")
    return text


def reflex_name(text: str) -> str:
    """A name, with or without the `reflex/` that kubectl prints."""
    name = _KIND.sub("", text)
    if not _NAME.fullmatch(name):
        hint = "; give the namespace with -n" if "/" in name else ""
        raise Misuse(f"{shown(text)} is not the name of a Reflex{hint}")
    return name


async def run_id(client: "Client", namespace: str, text: str, skipped: bool = False) -> str:
    """An id as it is, or for a Reflex's name that of its newest run. A skipped one has no tasks or logs to show."""
    if is_id(text):
        return text
    name = reflex_name(text)
    if runs := await client.all(namespace, "runs", name, limit=1 if skipped else 100):
        return str(next((run for run in runs if run["state"] != "skipped"), runs[0])["id"])
    await client.reflex(namespace, name)
    raise Failure(f"Reflex {name} has no runs yet")


def seconds(option: str, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text).total_seconds()
    except ValueError as error:
        raise Misuse(f"{option}: {error}") from None


def moment(option: str, text: str) -> datetime:
    """An instant, or a duration counted back from now."""
    with suppress(ValueError):
        return datetime.now(UTC) - parse_duration(text)
    try:
        return parse_instant(text)
    except ValueError as error:
        raise Misuse(f"{option}: {error}; or a duration, as in 12h") from None


def json_text(option: str, text: str) -> str:
    """JSON as given, or from a file (`@path`) or standard input (`-`), checked but not rewritten."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        if text == "-" or text.startswith("@"):
            text = (sys.stdin.buffer.read() if text == "-" else Path(text[1:]).read_bytes()).decode("utf-8-sig")
        if len(text.encode()) > 1 << 20:
            raise Misuse(f"{option} is larger than 1 MiB; pass a reference to the data instead")
        json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise Misuse(f"""{option} is not JSON: {error}; write it as in '{{"id": 7}}', or '"text"'""") from None
    return text
