"""The shell commands of the manual and of the examples' pages, as their reader would type them."""

import re

import pytest

from tests.support import ROOT, eventually
from tests.support.docs import blocks, shell
from tests.support.examples import example, schema

pytestmark = pytest.mark.usefixtures("operator")


def script_of(name):
    return blocks(f"../examples/{name}/README.md", "sh")[0]


def test_the_first_reflex(cluster, tmp_path):
    (tmp_path / "charge-due.yaml").write_text(blocks("reflex.md", "yaml")[0])
    with cluster.within("billing"):
        printed = shell(tmp_path, cluster)(blocks("reflex.md", "sh")[0])
    assert re.search(r"^charge-due +every month on day 1 at 03:00 Europe/Vienna +True", printed, re.MULTILINE)
    assert "maxCatchUp" in printed


def test_argo_cds_health_check_is_patched_in(cluster, tmp_path):
    (tmp_path / "integrations").symlink_to(ROOT / "integrations")
    cluster("create", "namespace", "argocd")
    with cluster.within("argocd") as kube:
        kube("create", "configmap", "argocd-cm", "--from-literal=url=kept")
        shell(tmp_path, cluster)(blocks("reflex.md", "sh")[1])
        data = kube.get("configmap", "argocd-cm")["data"]
    assert data.pop("url") == "kept"
    assert any("tide.dev" in key + text for key, text in data.items())


def test_switching_from_a_cronjob(cluster, tmp_path):
    cluster("create", "namespace", "db")
    with cluster.within("db") as kube:
        kube.apply(blocks("from-cronjob.md", "console")[0].split("$ ")[1].partition("\n")[2])
        shell(tmp_path, cluster)(*blocks("from-cronjob.md", "sh"))
        assert kube.get("cronjob", "backup")["spec"]["suspend"]
        assert kube.get("reflex", "backup")["status"]["nextRunTime"]


@pytest.mark.parametrize(
    ("name", "reflex"),
    [("billing", "charge-due"), ("export", "export-orders"), ("receipts", "receipt"), ("deploys", "deploy")],
)
def test_setting_up_an_example(kube, service, database, tmp_path, name, reflex):
    (tmp_path / "tide.yaml").write_text(example(name, service))
    if "schema.sql" in script_of(name):
        (tmp_path / "schema.sql").write_text(schema(name))
    secrets = dict.fromkeys(("PAYMENTS_TOKEN", "WEBHOOK_SECRET"), "a-long-secret")
    shell(tmp_path, kube, DATABASE_URL=database, **secrets)(script_of(name))
    kube.wait_ready(reflex)
    if name == "receipts":
        eventually(lambda: service.at("/receipts"))


def test_setting_up_the_pager(kube, service, tmp_path):
    (tmp_path / "tide.yaml").write_text(example("paging", service))
    shell(tmp_path, kube, ROUTING_KEY="a-long-secret")(script_of("paging"))
    assert kube("wait", "--for=condition=Ready", "reflex", "--all")
