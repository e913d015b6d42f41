"""The drafting loop, with a scripted model."""

import json

import pytest
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from tests.support.docs import blocks
from tide_core.agent import Drafter, DraftingError, Offered
from tide_core.drafts import Offer
from tide_core.errors import TideError
from tide_core.model.base import parse_instant

NOW = parse_instant("2026-03-07T23:30:00Z")
TEA = {
    "id": "tea",
    "intent": "Say that tea is ready.",
    "trigger": {"timer": {"minutes": 4}},
    "effect": {"name": "say", "input": {"text": "Tea!"}},
}


class Say(BaseModel, extra="forbid"):
    text: str
    volume: int = 5


class Rooms(BaseModel):
    floor: int


class Script:
    """A model that gives these answers in turn, and keeps what it was sent."""

    def __init__(self, *answers, **options):
        self.answers, self.seen = list(answers), []
        self.drafter = Drafter(FunctionModel(self.reply), {"say": Offered("Speak aloud.", Say)}, **options)

    def reply(self, messages, info):
        self.seen.append([str(getattr(part, "content", "")) for message in messages for part in message.parts])
        self.info = info
        answer = self.answers.pop(0)
        return ModelResponse(parts=[TextPart(answer) if isinstance(answer, str) else ToolCallPart(*answer)])

    async def ask(self, request="Tea in four minutes", earlier=None):
        return await self.drafter.ask(request, now=NOW, time_zone="Europe/Vienna", earlier=earlier)


async def test_the_model_is_told_the_local_time_and_only_what_is_offered():
    script = Script(("draft", TEA), offer=Offer(triggers=["timer"]), instructions="The user is a cook.")
    answer = await script.ask()
    assert (answer.draft.trigger.timer.minutes, answer.question, answer.refusal) == (4, None, None)
    for words in ("Sunday 2026-03-08 00:30 in Europe/Vienna", "`say`: Speak aloud.", '"volume"', "is a cook"):
        assert words in script.info.instructions
    schema = next(tool for tool in script.info.output_tools if tool.name == "draft").parameters_json_schema
    assert set(schema["properties"]) == {"id", "intent", "trigger", "effect"}
    assert schema["properties"]["effect"]["properties"]["name"]["enum"] == ["say"]
    assert '"schedule"' not in json.dumps(schema)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"effect": {"name": "shout"}}, "there is no effect 'shout'; use say"),
        ({"effect": {"name": "say"}}, "effect.input.text: is required"),
        ({"effect": {"name": "say", "input": {"text": "a", "volume": "loud"}}}, "volume: must be a whole number"),
        ({"effect": {"name": "say", "input": {"text": "a", "volum": "${1}"}}}, "did you mean 'volume'"),
        ({"effect": {"name": "say", "input": {"text": "${row.name}"}}}, "effect.input.text"),
        ({"trigger": {"cron": {"schedule": "0 0 31 2 *"}}}, "can never fire"),
        ({"trigger": {"clock": {"at": "2026-03-08T00:15"}}}, "that time has passed"),
        ({"params": {"a": 1}}, "params: is not offered"),
        ({"select": {"query": {}, "unitKey": "id"}}, "select.query.floor: is required"),
        ({"identity": "another-tenant"}, "identity: unknown key"),
    ],
)
async def test_a_wrong_draft_goes_back_for_correction(change, told):
    options = {"offer": Offer(fields=["select"]), "query": Offered("Rooms.", Rooms)}
    script = Script(("draft", TEA | change), ("draft", TEA), **options)
    assert (await script.ask()).draft.effect.input == {"text": "Tea!"}
    assert told in script.seen[1][-1]


async def test_an_expression_may_stand_for_a_number():
    effect = {"name": "say", "input": {"text": "Tea!", "volume": "${task.attempt}"}}
    answer = await Script(("draft", TEA | {"effect": effect})).ask()
    assert answer.draft.effect.input == effect["input"]


async def test_the_host_checks_the_anchored_reflex():
    def check(reflex):
        if reflex.id == "tea":
            raise TideError("duplicate_reflex", f"tea is taken, at {reflex.trigger.clock.at}")

    script = Script(("draft", TEA), ("draft", TEA | {"id": "more-tea"}), check=check)
    assert (await script.ask()).draft.id == "more-tea"
    assert "tea is taken, at 2026-03-08T00:34:00" in script.seen[1][-1]


async def test_a_conversation_goes_on_over_earlier_answers():
    script = Script(
        ("ask", {"question": "When?"}), ("draft", TEA), ("refuse", {"reason": "I cannot brew."}), ("draft", TEA)
    )
    asked = await script.ask("Tea")
    drafted = await script.ask("In four minutes", asked)
    refused = await script.ask("And brew it", drafted)
    assert (asked.question, drafted.draft.id, refused.refusal) == ("When?", "tea", "I cannot brew.")
    assert {"Tea", "In four minutes", "And brew it"} <= set(script.seen[2])
    await script.ask("Another user's request")
    assert script.seen[3] == ["Another user's request"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (("draft", TEA | {"effect": {"name": "shout"}}), "its last draft was wrong: .*no effect 'shout'"),
        (("draft", "{not json"), "able to call tools"),
        (("invented", {}), "able to call tools"),
        (("ask", {"question": " "}), "able to call tools"),
        ("Sure! Here is your timer.", "able to call tools"),
    ],
)
async def test_a_model_that_never_gets_it_right_is_given_up_on(answer, reason):
    script = Script(*[answer] * 10, corrections=2)
    with pytest.raises(DraftingError, match=f"in 3 tries; .*{reason}"):
        await script.ask()
    assert len(script.seen) == 3


@pytest.mark.parametrize("request_", ["", " \n", "tea \udcff"])
async def test_a_request_that_is_not_text_is_not_sent(request_):
    with pytest.raises(TideError, match="request: "):
        await Script().ask(request_)


async def test_the_examples_in_the_docs():
    names = {}
    for code in blocks("drafting.md", "python"):
        exec(code, names)

    async def ask_user(question):
        return "In four minutes"

    script = Script(("ask", {"question": "When?"}), ("draft", TEA))
    reflex = await names["converse"](script.drafter.model, "Tea", ask_user)
    assert (reflex.id, script.seen[1][-1]) == ("tea", "In four minutes")
