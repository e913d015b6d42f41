"""What the pages show is what the commands print."""

import json
import re
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.review.samples import NOW, write
from tests.support import ROOT
from tests.support.docs import blocks, shell
from tide_core.templates import CelTransform


def comment_in(page):
    return (ROOT / page).read_text().partition("<!-- comment -->\n")[2].partition("<!-- /comment -->")[0].strip()


def test_the_comment(tide, repository):
    text = (ROOT / "examples/billing/tide.yaml").read_text()
    write("billing.yaml", text)
    repository.commit()
    repository.git("switch", "--quiet", "--create", "topic")
    for hunk in blocks("review.md", "diff")[0].split("\n\n"):
        old, new = ("\n".join(line[1:] for line in hunk.splitlines() if line[0] != other) for other in "+-")
        assert text.count(old) == 1
        text = text.replace(old, new)
    write("billing.yaml", text)
    repository.commit()
    assert tide("diff", "main", "HEAD", "-o", "markdown", "--at", NOW).out.strip() == comment_in("README.md")


@pytest.mark.parametrize("page", ["review.md", "from-cronjob.md"])
def test_sessions(tide, page):
    shutil.copytree(ROOT / "examples", "examples")
    commands = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert commands
    for line, _, shown in (command.partition("\n") for command in commands):
        program, *arguments = shlex.split(line)
        if program == "cat":
            Path(arguments[0]).write_text(shown)
        else:
            result = tide(*arguments)
            assert result.out + result.err == shown


def test_the_scenario(tide):
    shutil.copy(ROOT / "examples/billing/tide.yaml", ".")
    write("tests/a.test.yaml", blocks("scenarios.md", "yaml")[0])
    assert tide("test", ".").out.endswith("1 passed, 0 failed\n")


def test_the_flux_manifest(tide):
    [manifest] = (block for block in blocks("gitops.md", "yaml") if "kind: Reflex" in block)
    assert tide("lint", "-", stdin=manifest).err == "1 Reflex: 0 errors, 0 warnings\n"


def test_the_commands_for_any_ci(tmp_path, repository):
    shutil.copytree(ROOT / "examples/billing", tmp_path / "deploy")
    repository.git("update-ref", "refs/remotes/origin/main", repository.commit())
    file = tmp_path / "deploy/tide.yaml"
    file.write_text(file.read_text().replace("concurrency: 20", "concurrency: 30"))
    repository.commit()
    assert "up to 30 tasks at once instead of 20" in shell(tmp_path)(*blocks("gitops.md", "sh"))


def test_the_schemas_for_editors(tmp_path):
    shell(tmp_path)(*blocks("review.md", "sh"))
    for name, document in (("tide", blocks("reflex.md", "yaml")[0]), ("scenario", blocks("scenarios.md", "yaml")[0])):
        as_json = json.loads(json.dumps(yaml.safe_load(document), default=str))
        jsonschema.validate(as_json, json.loads((tmp_path / f"{name}.schema.json").read_text()))


def test_the_templates():
    variables = {"row": json.loads(blocks("templates.md", "json")[0])}
    rows = re.findall(r"^\| `([^`]*\$\{[^`]*)` \| `([^`]*)` \|", (ROOT / "docs/templates.md").read_text(), re.MULTILINE)
    assert len(rows) >= 10
    for template, value in rows:
        assert CelTransform().compile(template, variables)(variables) == json.loads(value)
