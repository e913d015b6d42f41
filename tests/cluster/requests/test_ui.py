"""The viewer's server, and what its cards say. tests/browser has the page itself."""

import http.client
import json
import shlex
import socket
from urllib.parse import urlsplit

import pytest

from tests.support import eventually
from tests.support.kube import reflex
from tests.support.requests import NO_ROW, fan_out, viewer

BROKEN = {"log": {"message": "${row.absent}"}}


def get(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, headers={key.replace("_", "-"): value for key, value in headers.items()})
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply
    finally:
        connection.close()


def api(url, call):
    return json.loads(get(url, f"/api/{call}").body)


def test_only_its_own_page_can_read(kube):
    with viewer(kube) as url:
        assert url.startswith("http://127.0.0.1:")
        own = get(url, "/api/overview", Origin=url.rstrip("/"), Sec_Fetch_Site="same-origin")
        assert own.status == get(url, "/", Sec_Fetch_Site="cross-site").status == 200
        assert get(url, "/api/overview", Host="localhost:9000").status == 200  # through a tunnel
        assert not any(name.lower().startswith("access-control") for name in own.headers)
        assert "frame-ancestors 'none'" in get(url, "/").headers["Content-Security-Policy"]
        for headers in (
            {"Host": f"rebound.example:{urlsplit(url).port}"},
            {"Host": "127.0.0.1.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert get(url, "/api/overview", **headers).status == 403, headers
        assert get(url, "/api/overview", "POST").status == 405
        assert get(url, "/static/../server.py").status in (403, 404)
        assert get(url, "/api/why").status == get(url, "/api/timeline?hours=x").status == 400
        assert "tide ui -n other" in api(url, f"why?namespace=other&id={NO_ROW}")["error"]


def test_a_port_that_is_taken(tide):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "pick another with --port" in tide("ui", "--port", taken.getsockname()[1], code=1).err


def test_each_kind_of_trouble_has_a_card_whose_commands_work(operator, tide, kube, service):
    service.answer = lambda call: (503, {"why": "down"})
    loop = {"emit": {"signal": "ping"}}
    kube.apply(
        fan_out("failed", [{"id": "a"}], BROKEN),
        reflex("held", trigger={"fact": {"run": "failed", "result": "Succeeded"}}),
        reflex("held-too", trigger={"fact": {"run": "held"}}),
        reflex("woken", trigger={"fact": {"run": "failed"}}),
        fan_out("unstarted", [{"id": 1}, {"id": 1}], BROKEN),
        reflex("retrying", effect={"http": {"url": service.url}}, policy={"retry": {"base": "1h"}}),
        reflex("waiting", select={"http": {"url": service.url}, "unitKey": "id"}),
        reflex("refused", effect={"log": {"message": "${1 +}"}}),
        reflex("stale", policy={"staleAfter": "1s"}),
        reflex("loop", trigger={"fact": {"signal": "ping"}}, when="true", effect=loop),
    )
    tide("fire", "failed", "--wait", code=1)
    for name in ("failed", "unstarted", "retrying", "retrying", "waiting", "loop"):
        tide("fire", name)
    expected = {
        "failed": ("Failed", "absent"),
        "unstarted": ("Failed", "repeat"),
        "retrying": ("Retrying", "down"),
        "waiting": ("Waiting", "503"),
        "refused": ("Refused", "spec.effect.log.message"),
        "stale": ("Stale", ""),
        None: ("Parked", "24"),
    }
    with viewer(kube) as url:

        def cards():
            found = {card["reflex"]: card for card in api(url, "overview")["trouble"]}
            assert {name: card["label"] for name, card in found.items()} == {k: v[0] for k, v in expected.items()}
            assert len(found["failed"]["mend"]) == 2
            return found

        found = eventually(cards)
    for name, (_, why) in expected.items():
        assert why in found[name]["why"][0]["text"]
    assert found["failed"]["downstream"] == [f"{kube.namespace}/held", f"{kube.namespace}/held-too"]
    assert found["retrying"]["holds"] == ["Later runs are skipped while this one is open."]

    for card in found.values():
        for offer in card["mend"]:
            program, *arguments, _, namespace, kubeconfig = shlex.split(offer["command"])
            assert (namespace, kubeconfig) == (kube.namespace, f"--kubeconfig={kube.kubeconfig}")
            if program == "tide":  # nothing is mended yet, so a preview fails
                tide(*arguments, code=int(arguments[0] == "preview"))


def test_a_failure_is_not_hidden_by_later_successes(operator, tide, kube):
    kube.apply(reflex("job", effect={"log": {"message": "${fact.payload.text}"}}, policy={"retry": {"max": 0}}))
    failed = tide.json("fire", "job", "--wait", code=1)
    for _ in range(6):
        tide("fire", "job", "--input", '{"text": "fine"}', "--wait")
    with viewer(kube) as url:
        (card,) = api(url, "overview")["trouble"]
    assert (card["row"], card["what"]) == (failed["id"], "Its task failed; a later run succeeded")


@pytest.mark.parametrize("arguments", [(), ("-A",)])
def test_without_an_operator_it_says_so_and_shows_the_statuses(own_kube, arguments):
    own_kube.apply(reflex("job"))
    last = {"id": NO_ROW, "cause": "x", "result": "Failed", "startTime": "2026-01-01T00:00:00Z"}
    last |= {"total": 3, "done": 1, "failed": 2}
    own_kube.patch("reflex", "job", {"status": {"lastRun": last, "recentRuns": [last]}}, "--subresource=status")
    job = f"{own_kube.namespace}/job"
    with viewer(own_kube, "--request-timeout=100ms", *arguments) as url:
        overview, timeline = api(url, "overview"), api(url, f"timeline?reflex={job}&hours=1")
    assert "is the Tide operator running" in overview["notices"][0]
    assert [card["what"] for card in overview["trouble"] if card["namespace"] == own_kube.namespace] == [
        "2 of 3 tasks failed"
    ]
    assert [run["id"] for run in timeline["rows"][job]["runs"]] == [NO_ROW]
