"""`tide draft`, against a mock of the OpenAI chat API."""

import io
import json
import re
import shlex
import socket
import sys

import pytest
import yaml

from tests.support.cli import run_tide
from tests.support.docs import blocks
from tests.support.service import Service
from tide_operator.cli import main

REPORT = {
    "id": "weekly-report",
    "intent": "Ask for the weekly report each Monday morning.",
    "trigger": {"clock": {"every": "week", "day": "mon", "at": "08:00"}},
    "effect": {"name": "http", "input": {"url": "http://reports.billing.svc/weekly"}},
}


def block(language):
    return blocks("drafting.md", language)[0]


def calling(*calls):
    """Answers each request with the next tool call, and then the last one for ever."""
    left = list(calls)

    def answer(request):
        name, arguments = left.pop(0) if len(left) > 1 else left[0]
        function = {"name": name, "arguments": json.dumps(arguments)}
        message = {
            "role": "assistant",
            "tool_calls": [{"id": f"call{len(left)}", "type": "function", "function": function}],
        }
        choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
        return 200, {"id": "1", "object": "chat.completion", "created": 1, "model": "small", "choices": [choice]}

    return answer


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with Service() as service:
        for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "TIDE_MODEL_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TIDE_MODEL", "small")
        monkeypatch.setenv("TIDE_MODEL_URL", f"{service.url}/v1")
        yield service


@pytest.fixture
def draft(capsys, monkeypatch):
    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        code = main(["draft", *(arguments or ["a report", "--time-zone", "UTC"])])
        return code, *capsys.readouterr()

    return run


def test_the_example_in_the_docs(server):
    server.answer = calling(("draft", REPORT))
    result = run_tide(*shlex.split(block("sh"))[1:], env={"OPENAI_API_KEY": "for-openai-only"})
    assert (result.returncode, result.stdout) == (0, block("yaml"))
    first, *coming, last = result.stderr.splitlines()
    assert first == "weekly-report runs every Monday at 08:00 Europe/Vienna."
    assert [bool(re.fullmatch(r"  Mon [-\d]+ 08:00 CES?T", line)) for line in coming] == [True] * 3
    assert last.startswith("Nothing was applied")
    [request] = server.requests
    assert (request.path, request.json["model"]) == ("/v1/chat/completions", "small")
    assert [tool["function"]["name"] for tool in request.json["tools"]] == ["draft", "ask", "refuse"]
    assert "for-openai-only" not in str(request.headers)


def test_a_question_is_answered_at_the_prompt(server, draft, monkeypatch):
    monkeypatch.setenv("TIDE_MODEL_API_KEY", "for-this-server\n")
    server.answer = calling(("ask", {"question": "On which day?\x1b[2J"}), ("draft", REPORT))
    code, out, err = draft(stdin="Mondays\n")
    assert (code, yaml.safe_load(out)["metadata"]) == (0, {"name": "weekly-report"})
    assert err.startswith("On which day?\\x1b[2J\n> ")
    second = server.requests[1]
    assert [m["content"] for m in second.json["messages"] if m["role"] == "user"] == ["a report", "Mondays"]
    assert second.headers["Authorization"] == "Bearer for-this-server"


def test_a_provider_is_named_in_the_model(server, draft, monkeypatch):
    monkeypatch.delenv("TIDE_MODEL_URL")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    server.answer = calling(("draft", REPORT))
    assert draft("a", "report", "--model", "openai-chat:small", "--time-zone", "UTC")[0] == 0
    assert server.requests[0].headers["Authorization"] == "Bearer for-openai"
    assert server.requests[0].json["messages"][-1]["content"] == "a report"


def test_the_zone_is_the_machines_by_default(server):
    server.answer = calling(("draft", REPORT))
    assert "timeZone: Asia/Tokyo" in run_tide("draft", "a report", env={"TZ": "Asia/Tokyo"}).stdout


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"id": "Weekly Report"}, "metadata.name"),
        ({"effect": {"name": "log", "input": {"message": "${row.id}"}}}, "spec.effect.log.message"),
        ({"effect": {"name": "log", "input": "${params}"}}, "spec.effect.log"),
        ({"effect": {"name": "email"}}, "no effect 'email'"),
        ({"select": {"query": "${params.rows}", "mode": "batch"}}, "select.query: must be a map"),
        ({"select": {"query": {}, "mode": "batch"}}, "exactly one of"),
        ({"trigger": {"fact": {"run": "weekly-report"}}}, "loop"),
    ],
)
def test_a_draft_that_fails_lint_goes_back(server, draft, change, told):
    server.answer = calling(("draft", REPORT | change), ("draft", REPORT))
    assert draft()[0] == 0
    assert told in server.requests[1].json["messages"][-1]["content"]


POD = {"containers": [{"name": "main", "image": "busybox", "command": ["sh", "-c", "echo ${HOME}"]}]}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"trigger": {"timer": {"minutes": 10}}}, "Apply it before it is due"),
        ({"trigger": {"manual": {}}}, "runs only when fired by hand"),
        ({"trigger": {"fact": {"run": "charge-due"}}, "when": "fact.stats.failed > 0"}, "runs when charge-due settles"),
        ({"trigger": {"cron": {"schedule": "0 18 1-7 * TUE"}}}, "warning: spec.trigger.cron.schedule: the day fields"),
        ({"effect": {"name": "job", "input": {"spec": {"template": {"spec": POD}}}}}, "every Monday"),
        ({"effect": {"name": "handler", "input": {"name": "report", "input": {"at": "12:30"}}}}, "every Monday"),
        (
            {
                "params": {"countries": ["NO", "SE"]},
                "select": {"query": {"items": "${params.countries}"}, "unitKey": "value"},
                "effect": {"name": "log", "input": {"message": "${row.value}"}, "then": [{"emit": {"signal": "done"}}]},
            },
            "every Monday",
        ),
    ],
)
def test_what_is_printed_passes_lint(server, draft, capsys, tmp_path, change, said):
    server.answer = calling(("draft", REPORT | change))
    code, out, err = draft()
    assert (code, len(server.requests)) == (0, 1), err
    assert said in err
    (tmp_path / "draft.yaml").write_text(out)
    (tmp_path / "other.yaml").write_text(
        block("yaml").replace("weekly-report", "charge-due").replace("  namespace: billing\n", "")
    )
    assert main(["lint", str(tmp_path)]) == 0
    assert "unquoted" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (calling(("refuse", {"reason": "There is no way to send a fax."})), "declined: There is no way to send a fax."),
        (calling(("ask", {"question": "When?"})), "the question was not answered"),
        (calling(("draft", REPORT | {"id": "Weekly Report"})), "no usable answer in 4 tries; .*metadata.name"),
        (lambda _: (401, {"error": {"message": "bad key"}}), "401.*bad key"),
        (lambda _: (404, b"no such page"), "404"),
        (lambda _: (200, b"<html>Welcome</html>", {"Content-Type": "text/html"}), "small: "),
        (lambda _: (200, b"{cut sho"), "small: "),
        (lambda _: (200, {}), "small: "),
    ],
)
def test_without_a_good_draft_nothing_is_printed(server, draft, answer, said):
    server.answer = answer
    code, out, err = draft()
    assert (code, out) == (1, "")
    assert re.search(f"error: .*{said}", err)


def test_a_server_that_is_down(draft, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TIDE_MODEL_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        code, _, err = draft()
    assert code == 1
    assert "the model did not answer" in err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a report"], "no model is set. Name one with --model or TIDE_MODEL"),
        ([" "], "say what it should do"),
        (["a report", "--model", "small"], "names no provider"),
        (["a report", "--model", "nobody:small"], "Unknown model"),
        (["a report", "--model", "openai:small"], "OPENAI_API_KEY"),
        (["a report", "--model", "small", "--model-url", "localhost:11434"], "is not an HTTP URL"),
        (["a report", "--model", "small", "--model-url", "http://localhost:port"], "is not an HTTP URL"),
        (["a report", "--model", "small", "--time-zone", "Europe/Wien"], "--time-zone: 'Europe/Wien' is not"),
        (["a report", "--model", "small", "-n", "My Team"], "--namespace"),
    ],
)
def test_misuse_says_what_to_do(draft, monkeypatch, arguments, said):
    monkeypatch.delenv("TIDE_MODEL")
    monkeypatch.delenv("TIDE_MODEL_URL")
    code, out, err = draft(*arguments)
    assert (code, out) == (2, "")
    assert said in err


def test_a_key_that_no_header_can_carry_is_refused_unseen(draft, monkeypatch):
    monkeypatch.setenv("TIDE_MODEL_API_KEY", "“sesame”")
    code, _, err = draft()
    assert code == 2
    assert "copy the key again" in err and "sesame" not in err


def test_without_the_extra_it_says_what_to_install(draft, monkeypatch):
    monkeypatch.setitem(sys.modules, "tide_core.agent", None)
    code, _, err = draft()
    assert code == 1
    assert "tide-operator[agent]" in err
