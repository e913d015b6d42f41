"""Argo CD's health check, run in Lua 5.1 as Argo CD runs it, and the Kustomize component, run by kubectl."""

import json
import shutil
import subprocess

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from tests.support import ROOT
from tests.support.kube import manifest, reflex
from tide_operator.local import program
from tide_operator.resources.crd import crds

CHECKS = yaml.safe_load((ROOT / "integrations/argocd/argocd-cm.yaml").read_text())["data"]


def ready(status, generation=2):
    return {"conditions": [{"type": "Ready", "status": status, "message": "why", "observedGeneration": generation}]}


@pytest.mark.parametrize("kind", ["Reflex", "Intake", "ReflexRequest"])
@pytest.mark.parametrize(
    ("status", "health", "message"),
    [
        (None, "Progressing", "waiting for the operator"),
        ({"observedGeneration": -1}, "Progressing", "waiting for the operator"),
        (ready("True", generation=1), "Progressing", "waiting for the operator"),
        (ready("False"), "Degraded", "why"),
        (ready("True"), "Healthy", "why"),
        ({**ready("True"), "suspended": True}, "Healthy", "suspended"),
        ({**ready("True"), "suspended": False, "attention": "stale"}, "Healthy", "stale"),
    ],
)
def test_argo_cd_health(kind, status, health, message):
    lua = LuaRuntime()
    lua.globals().obj = lua.table_from({"metadata": {"generation": 2}, "status": status}, recursive=True)
    found = lua.execute(CHECKS[f"resource.customizations.health.tide.dev_{kind}"])
    assert (found.status, found.message) == (health, message)


def test_kustomize_follows_names_and_images(tmp_path):
    pod = {"containers": [{"name": "main", "image": "app", "envFrom": [{"secretRef": {"name": "key"}}]}]}
    key = {"secretKeyRef": {"name": "key", "key": "value"}}
    documents = [
        manifest("Intake", "hook", {"webhook": {"verify": {"scheme": "bearer", **key}}}),
        reflex(
            "job",
            trigger={"fact": {"signal": ["hook", "other"]}},
            effect={"job": {"spec": {"template": {"spec": pod}}}},
        ),
        reflex("call", trigger={"fact": {"run": "job"}}, effect={"http": {"url": "http://x", "secrets": [key]}}),
    ]
    shutil.copytree(ROOT / "integrations/kustomize", tmp_path / "tide")
    (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))
    kustomization = {
        "resources": ["objects.yaml"],
        "components": ["tide"],
        "namePrefix": "eu-",
        "secretGenerator": [{"name": "key", "literals": ["value=x"]}],
        "images": [{"name": "app", "newTag": "2"}],
    }
    (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
    output = subprocess.run([program("kubectl"), "kustomize", tmp_path], capture_output=True, check=True).stdout

    built = {each["metadata"]["name"]: each for each in yaml.safe_load_all(output)}
    (secret,) = (name for name in built if name.startswith("eu-key-"))
    job, call = built["eu-job"]["spec"], built["eu-call"]["spec"]
    (container,) = job["effect"]["job"]["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["envFrom"]) == ("app:2", [{"secretRef": {"name": secret}}])
    assert job["trigger"]["fact"]["signal"] == ["eu-hook", "other"]
    assert call["trigger"]["fact"]["run"] == "eu-job"
    assert call["effect"]["http"]["secrets"][0]["secretKeyRef"]["name"] == secret
    assert built["eu-hook"]["spec"]["webhook"]["verify"]["secretKeyRef"]["name"] == secret


def test_kustomize_knows_every_reference_to_a_secret():
    def references(schema, path):
        if path.lower().endswith("secretkeyref"):
            yield f"{path}/name".lstrip("/")
        for key, below in schema.get("items", schema).get("properties", {}).items():
            yield from references(below, f"{path}/{key}")

    in_schemas = {
        (crd["spec"]["names"]["kind"], path)
        for crd in crds()
        for path in references(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")
    }
    secrets = yaml.safe_load((ROOT / "integrations/kustomize/references.yaml").read_text())["nameReference"][0]
    assert in_schemas == {(each["kind"], each["path"]) for each in secrets["fieldSpecs"] if "/job/" not in each["path"]}
