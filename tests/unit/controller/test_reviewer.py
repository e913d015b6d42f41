import asyncio
import json
import threading

from aiohttp.test_utils import TestClient, TestServer

from tests.support.kube import manifest, reflex
from tide_operator.controller.admission import Reviewer
from tide_operator.wiring import wire


async def review(effects, document, **replacements):
    document["metadata"]["namespace"] = "billing"
    body = json.dumps({"request": {"uid": "1", "object": document}})
    for word, text in replacements.items():
        body = body.replace(f'"{word}"', text)
    async with TestClient(TestServer(Reviewer(None, effects).application())) as client:
        return (await (await client.post("/validate", data=body)).json())["response"]


async def test_the_event_loop_goes_on_during_a_review():
    loop, turned = asyncio.get_running_loop(), threading.Event()

    def slow_effects(namespace):
        loop.call_soon_threadsafe(turned.set)
        assert turned.wait(10)
        return wire()[0](namespace)

    assert (await review(slow_effects, reflex("a")))["allowed"]


async def test_it_refuses_an_object_that_is_too_deep_for_python():
    answer = await review(wire()[0], reflex("a", params={"tree": "deep"}), deep="[" * 9000 + "]" * 9000)
    assert "64 levels" in answer["status"]["message"]


async def test_it_refuses_an_intake_whose_name_would_make_one_of_tides_signals():
    answer = await review({}, manifest("Intake", "tide.failed", {"webhook": {"verify": {"scheme": "none"}}}))
    assert "spec.webhook.signal" in answer["status"]["message"]
