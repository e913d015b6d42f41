import subprocess
import sys

import pytest

from tests.support import ROOT
from tide_operator.resources.crd import crds, files

KINDS = {crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in crds()}


def fields(schema, path=()):
    for key, below in schema.get("items", schema).get("properties", {}).items():
        yield (*path, key), below
        yield from fields(below, (*path, key))


def test_the_files_are_what_the_models_generate():
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "crds").glob("*.yaml")}
    assert on_disk == files(), "run `make crds`"


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_described_and_none_reads_as_a_boolean(kind):
    for path, schema in fields(KINDS[kind]):
        assert schema.get("description", "") not in ("", "Required."), path
        assert path[-1].lower() not in ("on", "off", "y", "n", "yes", "no"), path


@pytest.mark.parametrize("kind", KINDS)
def test_a_spec_is_kept_as_it_was_written(kind):
    for path, schema in fields(KINDS[kind]["properties"]["spec"]):
        assert "default" not in schema, path
        assert schema["nullable"], path
        if "properties" in (inner := schema.get("items", schema)):
            assert inner["x-kubernetes-preserve-unknown-fields"], path


def test_the_models_import_no_client_or_server():
    heavy = "{'kubernetes', 'kopf', 'aiohttp', 'asyncpg'}"
    code = f"import sys, tide_operator.resources.crd; print(*{heavy} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
