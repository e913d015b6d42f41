"""The chart without a node: what it renders, and what an API server makes of that."""

import json
import tomllib
from datetime import timedelta

import pytest
import yaml

from tests.support import ROOT
from tests.support.chart import CHART, helm, render
from tide_operator.settings import Settings

EVERYTHING = {
    "image": {"tag": "1.0", "pullSecrets": ["registry"]},
    "postgres": {"storageClass": "fast", "settings": {"max_connections": 1000000, "work_mem": "8MB"}},
    "retention": {"facts": "36h", "runs": "forever"},
    "paused": True,
    "skipBefore": "2026-03-01T00:00:00Z",
    "egress": {"allow": [{"host": "*.example.com", "ports": [5432], "namespaces": ["123"]}, {"cidr": "10.1.0.0/16"}]},
    "handlers": {"modules": ["billing.handlers"], "namespaces": {"charge": ["billing"]}},
    "maxAttempts": 2000000,
    "ingress": {"enabled": True, "host": "tide.example.com", "className": "nginx", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"podSelector": {"matchLabels": {"app": "prometheus"}}}]},
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "alerts": {"enabled": True},
    "dashboard": {"enabled": True},
    "tracing": {"endpoint": "http://collector:4318"},
    "podLabels": {"team": "billing"},
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"operator": "Exists"}],
    "priorityClassName": "high",
    "extraEnv": [{"name": "A", "value": "yes"}],
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
}
SHARD = {
    "watchNamespaces": ["default", "kube-public"],
    "database": {"existingSecret": "ledger", "schema": "shard"},
    "crds": {"install": False},
    "userRoles": {"enabled": False},
    "requestPolicy": {"enabled": False},
}


def one(objects, kind, name="tide"):
    (found,) = (each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name))
    return found


def settings_of(objects):
    return Settings.model_validate(yaml.safe_load(one(objects, "ConfigMap")["data"]["settings.yaml"]))


def test_rendering_twice_gives_the_same_bytes_and_no_secret():
    first, second = (helm("template", "tide", CHART, values=EVERYTHING) for _ in range(2))
    assert first == second
    assert "kind: Secret" not in first


def test_the_defaults_are_the_operators():
    ours = settings_of(render())
    assert ours.model_copy(update={"webhook": None}) == Settings()
    assert ours.webhook.service == "tide-webhook"


def test_values_reach_the_operator():
    objects = render(**EVERYTHING)
    settings = settings_of(objects)
    assert (settings.retention.facts, settings.retention.runs) == (timedelta(hours=36), None)
    assert (settings.paused, settings.skip_before.month, settings.max_attempts) == (True, 3, 2000000)
    assert [(each.host, each.cidr, each.namespaces) for each in settings.egress.allow] == [
        ("*.example.com", None, ["123"]),
        (None, "10.1.0.0/16", None),
    ]
    assert settings.handler_namespaces == {"charge": ("billing",)}
    command = one(objects, "StatefulSet", "tide-postgres")["spec"]["template"]["spec"]["containers"][0]["command"]
    assert command[-2:] == ["--max_connections=1000000", "--work_mem=8MB"]


def test_a_change_of_settings_restarts_the_operator_and_not_postgres():
    before, after = render(), render(paused=True, image={"tag": "next"})
    assert one(before, "StatefulSet", "tide-postgres") == one(after, "StatefulSet", "tide-postgres")
    annotations = [one(each, "Deployment")["spec"]["template"]["metadata"]["annotations"] for each in (before, after)]
    assert annotations[0] != annotations[1]


@pytest.mark.parametrize("values", [{}, EVERYTHING, SHARD], ids=["defaults", "everything", "shard"])
@pytest.mark.parametrize("release", ["tide", "a" * 53, "1st.try"])
def test_the_api_server_accepts_it_as_restricted(cluster, values, release):
    with cluster.new_namespace(**{"pod-security.kubernetes.io/warn": "restricted"}) as kube:
        objects = [each for each in render(release, kube.namespace, **values) if "coreos" not in each["apiVersion"]]
        options = ["--dry-run=server", "--warnings-as-errors", "--server-side", "--force-conflicts"]
        stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        result = kube.within("").run("apply", *options, "-f", "-", stdin=stdin)
    assert result.returncode == 0, result.stderr


def test_a_shard_needs_nothing_cluster_wide():
    objects = render(**SHARD)
    assert all("namespace" in each["metadata"] for each in objects)
    roles = {each["metadata"]["namespace"] for each in objects if each["kind"] == "Role"}
    assert roles == {"tide-system", "default", "kube-public"}
    assert "StatefulSet" not in {each["kind"] for each in objects}


def test_two_releases_share_no_object():
    names = [
        {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects}
        for objects in (render("tide", "one"), render("tide", "two"), render("other", "one"))
    ]
    assert {kind for kind, _, _ in names[0] & (names[1] | names[2])} == {"CustomResourceDefinition"}


def test_the_operator_cannot_list_secrets_or_write_a_spec():
    rules = [
        rule
        for each in render()
        if each["kind"] == "Role" or each["metadata"]["name"] == "tide.tide-system"
        for rule in each.get("rules", [])
    ]

    def verbs(resource):
        return {verb for rule in rules if resource in rule["resources"] for verb in rule["verbs"]}

    assert not verbs("secrets") & {"list", "watch", "delete"}
    assert verbs("reflexes") == verbs("intakes") == {"get", "list", "watch"}
    assert "*" not in json.dumps(rules)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 3}, "replica"),
        ({"retention": {"runs": "3 months"}}, "retention/runs"),
        ({"retention": {"runs": None}}, "runs"),
        ({"skipBefore": "yesterday"}, "skipBefore"),
        ({"watchNamespaces": "billing"}, "watchNamespaces"),
        ({"egress": {"allow": [{"host": "a", "cidr": "10.0.0.0/8"}]}}, "egress/allow/0"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    with pytest.raises(AssertionError, match=named):
        render(**values)


def test_the_crds_are_current_and_outlive_the_release():
    in_chart = {file.name: file.read_text() for file in (CHART / "definitions").iterdir()}
    assert in_chart == {file.name: file.read_text() for file in ROOT.glob("crds/tide.dev_*")}, "run `make crds`"
    rendered = [each for each in render() if each["kind"] == "CustomResourceDefinition"]
    assert [each["spec"] for each in rendered] == [yaml.safe_load(in_chart[name])["spec"] for name in sorted(in_chart)]
    assert {each["metadata"]["annotations"]["helm.sh/resource-policy"] for each in rendered} == {"keep"}


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_every_value_is_documented():
    page = (ROOT / "docs" / "install.md").read_text()
    for key, value in yaml.safe_load((CHART / "values.yaml").read_text()).items():
        names = [f"{key}.{inner}" for inner in value] if isinstance(value, dict) else []
        assert f"`{key}`" in page or (names and all(f"`{name}`" in page for name in names)), key
