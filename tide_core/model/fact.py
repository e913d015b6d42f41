"""Facts: what happened. Hosts and handlers make writes and signals; the engine makes the rest."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from tide_core import values
from tide_core.errors import TideError
from tide_core.ids import new_id
from tide_core.model.base import Model, Name, shown, summarize
from tide_core.model.ledger import StoredFact
from tide_core.model.reflex import ENGINE_SIGNALS, Reflex
from tide_core.model.trigger import Op

# As `Instant`, but pydantic writes the text itself, which is several times faster.
_Instant = Annotated[datetime, BeforeValidator(values.storable_instant)]


class _Fact(Model):
    at: _Instant
    """When it happened."""
    not_before: _Instant | None = None
    """Delays it: it is matched against the reflexes that are loaded then."""
    dedupe_key: Name | None = None
    """A second fact of the same identity, kind and name with this key is not stored."""


class Write(_Fact):
    kind: Literal["write"] = "write"
    entity: Name
    op: Op
    row: dict[str, Any] = Field(default_factory=dict)


class Signal(_Fact):
    kind: Literal["signal"] = "signal"
    name: Name
    payload: Any = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)


class Manual(_Fact):
    kind: Literal["manual"] = "manual"
    target: Name
    by: str | None = None
    payload: Any = Field(default_factory=dict)


class RunFact(_Fact):
    kind: Literal["run"] = "run"
    reflex: Name
    run_id: str
    occurrence: dict[str, Any] | None
    stats: dict[str, int]
    result: str
    again: bool
    """The run had settled before, with another result."""


Fact = Write | Signal | Manual | RunFact
FactInput = Write | Signal | Mapping[str, Any]

_KINDS: dict[str, type[Fact]] = {"write": Write, "signal": Signal, "manual": Manual, "run": RunFact}
_DOCUMENTS = (dict, Mapping, Write, Signal)
_TOPIC = {"write": "entity", "signal": "name", "manual": "target", "run": "reflex"}


def accept(fact: FactInput, identity: str | None, default_at: datetime | None = None) -> StoredFact:
    """Check a fact that a host or a handler made, and make its row."""
    document = dict(fact) if isinstance(fact, _DOCUMENTS) else {}
    kind = document.get("kind")
    if kind != "write" and kind != "signal":
        raise TideError("invalid_fact", f"fact: kind: must be `write` or `signal`; found {shown(kind)}")
    if default_at is not None:
        document.setdefault("at", default_at)
    row = to_row(_KINDS[kind], document, identity)
    if kind == "signal" and row.topic.startswith(ENGINE_SIGNALS):
        raise TideError("invalid_fact", f"fact: name: only Tide raises `tide.*` signals; found {shown(row.topic)}")
    return row


def to_row(kind: type[Fact], document: Mapping[str, Any], identity: str | None) -> StoredFact:
    try:
        fact: Fact = kind.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        raise TideError("invalid_fact", f"fact: {summarize(error)}") from None
    fields = fact.__dict__
    topic = fields[_TOPIC[fact.kind]]
    try:
        for name in ("payload", "row", "headers", "by"):
            if (content := fields.get(name)) is not None and content != {}:
                values.check(content)
        body = values.sized(kind.__pydantic_serializer__.to_json(fact))
    except ValueError as error:
        raise TideError("invalid_fact", f"fact {shown(topic)} {error}") from None
    return StoredFact(new_id(), identity, fact.kind, topic, fact.at, body, len(body), fact.not_before, fact.dedupe_key)


def for_preview(fact: Mapping[str, Any] | None, reflex: Reflex, now: datetime) -> StoredFact:
    """A fact of any kind, which is never stored. What the reflex's trigger implies may be left out."""
    trigger = reflex.trigger.fact
    implied: dict[str, Any] = {"kind": "manual", "target": reflex.id}
    if trigger and trigger.entity:
        implied = {"kind": "write", "entity": trigger.entity, "op": trigger.op or "insert"}
    elif trigger and trigger.run:
        stats = dict.fromkeys(("total", "done", "failed", "cancelled"), 0)
        implied = {"kind": "run", "reflex": trigger.run, "runId": "", "occurrence": None, "stats": stats}
        implied |= {"result": trigger.result or "Succeeded", "again": False}
    elif trigger:
        implied = {"kind": "signal", "name": trigger.signals[0]}
    given = dict(fact or {})
    kind = given.get("kind", implied["kind"])
    if not isinstance(kind, str) or kind not in _KINDS:
        raise TideError("invalid_fact", f"fact: kind: must be one of {', '.join(_KINDS)}; found {shown(kind)}")
    return to_row(_KINDS[kind], {"at": now, **(implied if kind == implied["kind"] else {}), **given}, reflex.identity)
