"""The chart's alerts and dashboard, in a real Prometheus that scrapes a real operator."""

import json
import re
from urllib.parse import urlencode, urlsplit

import pytest

from tests.support import eventually
from tests.support.chart import render
from tests.support.kube import reflex
from tests.support.operator import fetch
from tide_operator.local import free_port, program
from tide_operator.local.process import Process


@pytest.fixture(scope="module")
def monitoring():
    """The rules and the dashboard."""
    objects = render(alerts={"enabled": True, "lagSeconds": 60}, dashboard={"enabled": True})
    (rules,) = (each["spec"] for each in objects if each["kind"] == "PrometheusRule")
    (dashboard,) = (each["data"]["tide.json"] for each in objects if "tide.json" in each.get("data", {}))
    return rules, json.loads(dashboard)


@pytest.fixture
def watched(tmp_path, monitoring, start_operator):
    """An operator, and a function that queries its Prometheus."""
    operator, address = start_operator(), f"127.0.0.1:{free_port()}"
    target = {"targets": [urlsplit(operator.metrics_url).netloc]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "tide-system/tide", "honor_labels": True, "static_configs": [target]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    (tmp_path / "rules.yaml").write_text(json.dumps(monitoring[0]))

    def query(expression):
        answer = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, expression
        return [series["metric"] for series in json.loads(answer)["data"]["result"]]

    server = Process("prometheus", tmp_path)
    server.start(
        [program("prometheus"), f"--web.listen-address={address}"], lambda: bool(fetch(f"http://{address}/-/ready"))
    )
    yield operator, query
    server.kill()


def test_alerts_and_panels_show_what_happens(watched, monitoring, own_kube):
    operator, query = watched
    rules, dashboard = monitoring
    every_second = {"interval": {"every": "1s"}}
    own_kube.apply(
        reflex("fine", trigger=every_second),
        reflex(
            "failing",
            trigger=every_second,
            params={"n": 0},
            effect={"log": {"message": "${1 / params.n}"}},
            policy={"retry": {"max": 0}},
        ),
        reflex("unselectable", trigger=every_second, select={"items": [{}], "unitKey": "id"}),
        reflex("forgotten", policy={"staleAfter": "1s"}),
        reflex("refused", effect={"handler": {"name": "absent"}}),
    )
    own_kube.wait_ready("fine")
    assert own_kube.tide("fire", "fine").returncode == 0

    def alerts():
        return {(each["alertname"], each.get("reflex")) for each in query("ALERTS")}

    expected = {
        ("TideRunFailed", "failing"),
        ("TideRunSkipped", "unselectable"),
        ("TideReflexStale", "forgotten"),
        ("TideReflexNotReady", "refused"),
    }
    eventually(lambda: alerts() == expected)
    for panel in dashboard["panels"]:
        expression = re.sub(r"\$\w+", ".*", panel["targets"][0]["expr"].replace("$__rate_interval", "1m"))
        eventually(lambda expression=expression: query(expression))
    for name in set(re.findall(r"tide_\w+", json.dumps(rules))):
        assert query(name), name

    operator.stop()
    eventually(lambda: ("TideNoLeader", None) in alerts())
