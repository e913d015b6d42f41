"""`tide draft`."""

import asyncio
import os
import sys
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter
from pydantic import TypeAdapter, ValidationError

from tide_core.drafts import Draft, anchor_draft
from tide_core.model.base import shown, summarize
from tide_core.model.zones import zone
from tide_core.schedule import describe, is_skip_date
from tide_operator.errors import Failure, Misuse
from tide_operator.resources.base import NamespaceName
from tide_operator.review.coming import coming, local_time
from tide_operator.review.findings import printable
from tide_operator.review.writer import dump

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_NO_MODEL = """\
no model is set. Name one with --model or TIDE_MODEL:
  a provider's:   TIDE_MODEL=openai:MODEL, with OPENAI_API_KEY (any provider of pydantic-ai works)
  a local server: TIDE_MODEL=MODEL TIDE_MODEL_URL=http://localhost:11434/v1 (any OpenAI-compatible one)"""


def draft(
    *words: Annotated[str, Parameter(name="REQUEST", help="What it should do, and when.")],
    model: Annotated[str | None, Parameter(env_var="TIDE_MODEL")] = None,
    model_url: Annotated[str | None, Parameter(env_var="TIDE_MODEL_URL")] = None,
    time_zone: str | None = None,
    namespace: Annotated[str | None, Parameter(name=("--namespace", "-n"))] = None,
) -> None:
    """Draft a Reflex from plain words, with a language model. It prints the manifest and applies nothing.

    Parameters
    ----------
    model
        `PROVIDER:MODEL` or, with --model-url, the server's name for the model.
    model_url
        The base URL of an OpenAI-compatible server. If it needs a key, set TIDE_MODEL_API_KEY.
    time_zone
        The zone of the times in the request. Default: this machine's.
    namespace
        The namespace to write into the manifest. Default: none.
    """
    request = " ".join(words).strip()
    if not request:
        raise Misuse('say what it should do, as in: tide draft "log a greeting every weekday at 9"')
    if not model:
        raise Misuse(_NO_MODEL)
    try:
        TypeAdapter(NamespaceName | None).validate_python(namespace)
    except ValidationError as error:
        raise Misuse(f"--namespace: {summarize(error)}") from None
    try:
        from tide_core.agent import DraftingError
        from tide_operator.review.drafter import drafter

        time_zone = _time_zone(time_zone)
    except ImportError as error:
        raise Failure(f"drafting needs Tide's `agent` extra; install tide-operator[agent] ({error})") from None

    agent, answer = drafter(_connect(model, model_url)), None
    with asyncio.Runner() as runner:  # the prompt is outside the loop, where Ctrl-C works at once
        while request:
            if sys.stderr.isatty():
                _say(f"Asking {model}…")
            now = datetime.now(UTC)
            try:
                answer = runner.run(agent.ask(request, now=now, time_zone=time_zone, earlier=answer))
            except DraftingError as error:
                raise Failure(printable(f"{model}: {error}".splitlines()[0][:1000])) from None
            if answer.draft:
                return _show(answer.draft, now, time_zone, namespace)
            if answer.refusal:
                raise Failure(printable(f"the model declined: {answer.refusal}"))
            _say(f"{answer.question}")
            print("> ", end="", file=sys.stderr, flush=True)
            request = sys.stdin.readline().strip()
    raise Failure("the question was not answered; answer it at the prompt, or add the answer to the request")


def _time_zone(given: str | None) -> str:
    from tzlocal import get_localzone_name

    try:
        return zone(given or get_localzone_name() or "UTC").key
    except (ValueError, LookupError) as error:
        if given:
            raise Misuse(f"--time-zone: {error}") from None
        raise Misuse("this machine's time zone has no IANA name; pass one, as in --time-zone Europe/Vienna") from None


def _connect(name: str, url: str | None) -> "Model":
    import pydantic_ai
    from pydantic_ai.models import infer_model
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    pydantic_ai.BANNER_ENABLED = False  # with it goes the library's check for updates
    if not url:
        if ":" not in name:
            raise Misuse(f"--model: {shown(name)} names no provider; write PROVIDER:MODEL, or set --model-url")
        try:
            return infer_model(name)
        except (pydantic_ai.UserError, ImportError) as error:
            raise Misuse(f"--model: {error}") from None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise Misuse(f"--model-url: {shown(url)} is not an HTTP URL; write one like http://localhost:11434/v1")
    key = os.environ.get("TIDE_MODEL_API_KEY", "").strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise Misuse("TIDE_MODEL_API_KEY holds a line break or a character that is not ASCII; copy the key again")
    return OpenAIChatModel(name, provider=OpenAICompatibleProvider("openai-compatible", base_url=url, api_key=key))


def _show(drafted: Draft, now: datetime, time_zone: str, namespace: str | None) -> None:
    from tide_operator.review.drafter import findings_of, manifest_of

    reflex = anchor_draft(drafted, at=now, time_zone=time_zone)
    print(dump([manifest_of(reflex, namespace)]), end="", flush=True)
    _say(f"{reflex.id} runs {'only when fired by hand' if reflex.trigger.manual else describe(reflex.trigger)}.")
    for occurrence in islice(coming(reflex.trigger, now), 3):
        _say(f"  {local_time(occurrence.at, zone(time_zone))}{' (skipped)' * is_skip_date(reflex.trigger, occurrence)}")
    if drafted.trigger.timer:
        _say("The timer counts from now. Apply it before it is due, or it will not fire.")
    for finding in findings_of(reflex):
        _say(f"warning: {finding.message}")
    _say("Nothing was applied. Read the manifest, then use `kubectl apply -f`.")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
