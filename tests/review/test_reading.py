"""Manifests as people save them."""

import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.review.samples import NOW, daily, typed, write
from tests.support import ROOT
from tide_operator.local import program
from tide_operator.local.kubectl import Kubectl
from tide_operator.review.documents import YamlError, parse
from tide_operator.review.manifests import MAX_FILE, read
from tide_operator.review.writer import dump

BILLING = (ROOT / "examples/billing/tide.yaml").read_text()
OBJECTS = [document.value for document in parse(BILLING.encode())]
SERVED = {"uid": "1", "resourceVersion": "7", "generation": 2, "namespace": "default", "managedFields": [{"f:a": {}}]}
ODD = """\
apiVersion: v1
kind: Odd
metadata: {name: a, labels: {a: b}}
base: &base {p: 1, q: 2}
words: [y, N, yes, NO, nO, On, off, TRUE, tRUE, ~, Null, nULL, =, <<, "no", !!str 1, !foo 1, !!binary aGk=, !!int "1"]
numbers: [1_000, 0x1F, 0o17, 017, 089, 0b11, 1e3, 1.0, 1.10, .5, 5., +1, -0, 1e400, 1e21, _1, 9007199254740993]
huge: [9223372036854775808, 18446744073709551616]
times: [12:30, 2026-01-01, 2026-01-01T00:00:00Z, 2026-01-01 10:00:00]
keys: {1: a, 1.5: b, no: c, twice: 1, twice: 2}
merges: [{p: 9, <<: *base}, {<<: *base, p: 9}, {<<: [*base, {p: 3, r: 4}]}]
"""


def test_values_are_those_that_kubectl_reads():
    theirs = Kubectl(())("label", "--local", "--overwrite", "--filename=-", "a=b", "--output=json", stdin=ODD)
    ours = parse(ODD.encode())[0].value
    assert json.dumps(ours, sort_keys=True) == json.dumps(json.loads(theirs), sort_keys=True)


def out_of_kubectl():
    items = [{**each, "metadata": each["metadata"] | SERVED, "status": {"version": "x"}} for each in OBJECTS]
    return dump([{"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}}])


@pytest.mark.parametrize(
    "data",
    [
        BILLING.replace("\n", "\r\n").encode("utf-8-sig"),
        BILLING.replace("\n", "\r\n").encode("utf-16"),
        ("---\n# Source: chart/templates/empty.yaml\n---\n" + BILLING + "\n...\n---\n").encode(),
        (BILLING + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: charge-due}\n").encode(),
        out_of_kubectl().encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS, "note": "🌊"}, indent="\t").encode(),
    ],
    ids=["windows", "powershell", "helm", "other kinds", "kubectl get", "json"],
)
def test_the_way_of_saving_changes_nothing(tide, data):
    write("clean/a.yaml", BILLING)
    Path(write("saved/a.yaml", "")).write_bytes(data)
    assert tide("diff", "clean", "saved").out == "No change in behaviour\n"
    assert tide("lint", "saved", "--strict").err == "4 Reflexes: 0 errors, 0 warnings\n"


def test_the_output_of_kustomize_and_helm(tide):
    write("chart/Chart.yaml", "apiVersion: v2\nname: billing\nversion: 1.0.0\n")
    write("chart/templates/a.yaml", BILLING.replace('"03:00"', "{{ .Values.at }}"))
    write("base/a.yaml", BILLING)
    write("base/kustomization.yaml", "resources: [a.yaml]\n")

    for command in (["kubectl", "kustomize", "base"], ["helm", "template", "chart", "--set", "at=03:00"]):
        rendered = subprocess.check_output([program(command[0]), *command[1:]], text=True)
        assert tide("diff", "base", "-", stdin=rendered).out == "No change in behaviour\n"
    assert "pipe in `helm template`" in tide("lint", "chart").out


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (BOMB.encode(), "aliases make this file too large"),
        (CHAIN.encode(), "too deep"),
        (b"a: &a [*a]", "has no anchor"),
        (b"[" * 1_000_000, "nest"),
        (b"[" * 200 + b"]" * 200, "deeper than 100 levels"),
        (b"#" * (MAX_FILE + 1), "larger than 32 MiB"),
        (b"a: 1\nb: caf\xe9\n", "a.yaml:2:1: error: this is not UTF-8"),
        (b"a:\n\tb: 1\n", "not tabs"),
        (b"a: {b: ${row.id}}\n", "quote a value"),
        (b"```yaml\na: 1\n```", "Markdown fence"),
        (b"a: .nan", "not a JSON number"),
        (b"- {apiVersion: tide.dev/v1alpha1, kind: Reflex}", "bare list"),
        (b"kind: Reflex\nspec: {}", "apiVersion: is required"),
        (b"apiVersion: tide.dev/v1alpha1\nKind: Reflex", "kind: is required"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_named(tide, data, message):
    Path("a.yaml").write_bytes(data)
    result = tide("lint", "a.yaml")
    assert (result.code, message in result.out) == (1, True), result.out


def test_a_folder_passes_over_what_is_not_about_tide(tide):
    write("a/one.yml", daily("one"))
    write("a/other.yaml", "{{ if .Values.on }}: [\n")
    write("a/.hidden/two.yaml", daily("one"))
    write("a/one.test.yaml", "kind: Reflex\n")
    assert tide("lint", "a", "a/one.yml", "--at", NOW).err == "1 Reflex: 0 errors, 0 warnings\n"
    assert (tide("lint", "b").code, tide("lint").code) == (2, 2)


def test_a_missing_namespace(tmp_path):
    path = write(tmp_path / "a.yaml", typed("") + "---\n" + typed("", "b, namespace: own"))
    assert [manifest.id for manifest in read([path], "given").manifests] == ["given/a", "own/b"]


fuzz = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@fuzz
@given(st.lists(st.text("yYnNo01e8x._-+:~ \n<#'é\x85") | st.text()))
def test_what_is_written_reads_back(texts):
    value = {"list": texts, "map": dict.fromkeys(texts, 1)}
    assert parse(dump([value]).encode())[0].value == value


@fuzz
@given(st.lists(st.sampled_from([*"[]{},?-:\n 1y'", "&a ", "*a ", "<<: ", ": ", "!!int ", "!!binary ", "---\n"])))
def test_any_text_is_json_or_a_plain_error(pieces):
    try:
        values = [document.value for document in parse("".join(pieces).encode())]
    except YamlError as error:
        assert error.line >= 1
    else:
        assert json.loads(json.dumps(values, allow_nan=False)) == values
