"""Turns a request in plain words into a draft, with a language model. It schedules nothing.

Needs the `agent` extra.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_ai import Agent, ModelRetry, StructuredDict, ToolOutput
from pydantic_ai.exceptions import AgentRunError, OutputRetriesExceeded, ToolRetriesExceeded
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model as LanguageModel

from tide_core.compiled import compile_reflex
from tide_core.drafts import Draft, Offer, anchor_draft
from tide_core.effect import Effect
from tide_core.errors import TideError
from tide_core.model.base import FieldPath, Model, explain, parse_instant, shown, summarize
from tide_core.model.reflex import Filled, Reflex
from tide_core.model.zones import zone
from tide_core.schedule import is_scheduled, next_occurrence
from tide_core.templates import CelTransform

_INSTRUCTIONS = """\
You turn a request into a draft of one automation: a trigger and an effect. Nothing runs until the user saves it.
Answer by calling exactly one of `draft`, `ask` and `refuse`.

- Ask when something that matters is missing or ambiguous. Never make up an address, a name, a time or a secret.
- Refuse when what is offered cannot do what is asked, and say why.
- When the user amends an earlier draft, send the whole draft again.
- Times are the user's local times. Leave `timeZone` out, unless they name another zone.
- Any string in a template may hold `${ CEL }`, and `$${` is a literal `${`. Templates see `params`, `now`,
  `task.key`, `occurrence.at` and `occurrence.key` (on a schedule), `fact.payload` (on a signal), `row` (a write's
  row, or the selected one) and `rows` (a batch)."""


@dataclass(frozen=True, slots=True)
class Offered:
    """An effect, or the host's selection, as the model is told of it."""

    description: str
    input: type[BaseModel]


class Question(Model):
    """Ask the user for what is missing."""

    question: Filled


class Refusal(Model):
    """Say that this cannot be done with what is offered."""

    reason: Filled


@dataclass(frozen=True, slots=True)
class Answer:
    """Exactly one of `draft`, `question` and `refusal` is set."""

    draft: Draft | None = None
    question: str | None = None
    refusal: str | None = None
    history: Sequence[ModelMessage] = field(default=(), repr=False)


class DraftingError(Exception):
    """The model could not be reached, or gave no usable answer."""


def compiles(reflex: Reflex) -> None:
    """The default check: its templates would load."""

    async def unused(input: object, ctx: object) -> None: ...

    compile_reflex(reflex, {reflex.effect.name: Effect(run=unused)}, CelTransform(), can_select=True)


@dataclass(frozen=True)
class Drafter:
    """Holds no conversation of its own, so one can serve many users at once."""

    model: LanguageModel | str
    effects: Mapping[str, Offered]
    offer: Offer = field(default_factory=Offer)
    query: Offered | None = None  # what `select.query` takes, if `select` is offered
    instructions: str = ""  # the host's own, after Tide's
    check: Callable[[Reflex], object] = compiles  # a TideError sends the draft back to the model
    corrections: int = 3

    async def ask(self, request: str, *, now: datetime, time_zone: str, earlier: Answer | None = None) -> Answer:
        """With `earlier`, the request answers its question or amends its draft."""
        local = parse_instant(now).astimezone(zone(time_zone))
        try:
            TypeAdapter(Filled).validate_python(request)
        except ValidationError as error:
            raise TideError("invalid_request", f"request: {summarize(error)}") from None
        fault = None

        def draft(document: Any) -> Draft:
            nonlocal fault
            try:
                return self._accepted(document, local, time_zone)
            except TideError as error:
                fault = error.message
                raise ModelRetry(fault) from None

        draft.__annotations__["document"] = StructuredDict(self._schema())
        agent: Agent[None, Draft | Question | Refusal] = Agent(
            self.model,
            output_type=[
                ToolOutput(draft, name="draft", description="Propose the automation.", strict=False),
                ToolOutput(Question, name="ask"),
                ToolOutput(Refusal, name="refuse"),
            ],
            instructions=self._brief(local, time_zone),
            retries=self.corrections,
        )
        try:
            result = await agent.run(request, message_history=earlier.history if earlier else None)
        except (OutputRetriesExceeded, ToolRetriesExceeded) as error:
            reason = f"its last draft was wrong: {fault}" if fault else "it must be able to call tools"
            raise DraftingError(f"the model gave no usable answer in {self.corrections + 1} tries; {reason}") from error
        except AgentRunError as error:
            raise DraftingError(f"the model did not answer: {error}") from error
        match result.output:
            case Question(question=question):
                return Answer(question=question, history=result.all_messages())
            case Refusal(reason=reason):
                return Answer(refusal=reason, history=result.all_messages())
            case accepted:
                return Answer(draft=accepted, history=result.all_messages())

    def _schema(self) -> dict[str, Any]:
        schema = self.offer.schema()
        schema["$defs"]["EffectCall"]["properties"]["name"]["enum"] = list(self.effects)
        return schema

    def _brief(self, local: datetime, time_zone: str) -> str:
        def told(heading: str, offered: Offered) -> str:
            return f"{heading} {offered.description}\nIts schema: {json.dumps(offered.input.model_json_schema())}"

        parts = [_INSTRUCTIONS, "These are the effects, each with the schema of `effect.input`."]
        parts += [told(f"Effect `{name}`:", effect) for name, effect in self.effects.items()]
        if self.query:
            parts.append(told("`select.query`:", self.query))
        # The time comes last, so that a provider can cache all that is before it.
        parts += [self.instructions, f"For the user it is now {local:%A %Y-%m-%d %H:%M} in {time_zone}."]
        return "\n\n".join(filter(None, parts))

    def _accepted(self, document: Mapping[str, Any], now: datetime, time_zone: str) -> Draft:
        draft = self.offer.read(document)
        effect = self.effects.get(draft.effect.name)
        if effect is None:
            message = f"effect.name: there is no effect {shown(draft.effect.name)}; use {', '.join(self.effects)}"
            raise TideError("unknown_effect", message)
        _check_template(effect.input, draft.effect.input, "effect", "input")
        if draft.select and self.query:
            _check_template(self.query.input, draft.select.query, "select", "query")
        reflex = anchor_draft(draft, at=now, time_zone=time_zone)
        if is_scheduled(reflex.trigger) and next_occurrence(reflex.trigger, now) is None:
            raise TideError("invalid_reflex", "trigger: that time has passed, so it would never fire")
        self.check(reflex)
        return draft


def _check_template(model: type[BaseModel], template: Any, *place: str) -> None:
    """An expression may stand in for a value of any type, since what it gives is known only at run time."""
    try:
        model.model_validate_json(json.dumps(template))
    except ValidationError as error:
        faults = [
            f"{FieldPath((*place, *path))}: {message}"
            for detail, (path, message) in zip(error.errors(), explain(error), strict=True)
            if detail["type"] == "extra_forbidden" or not (isinstance(detail["input"], str) and "${" in detail["input"])
        ]
        if faults:
            raise TideError("invalid_reflex", "; ".join(faults[:10])) from None
