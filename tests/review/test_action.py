"""The GitHub Action, with real git and a stand-in for `gh`, and the pre-commit hooks."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.review.samples import Repository, daily, write
from tests.support import ROOT
from tests.support.docs import blocks
from tide_operator.local import program

GH = """#!/bin/sh
echo "$*" >>"$RUNNER_TEMP/calls"
case "$*" in *--paginate*) printf %s "$COMMENT_ID" ;; *) exit "${GH_EXIT:-0}" ;; esac
"""


def test_actionlint(tmp_path, repository):
    """It checks an action's metadata where a workflow uses it, and steps only inside a workflow."""
    shutil.copy(ROOT / "action.yml", tmp_path)
    [documented] = (block for block in blocks("gitops.md", "yaml") if "pull_request" in block)
    write(tmp_path / ".github/workflows/use.yml", documented.replace("OWNER/tide@VERSION", "./"))
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    write(tmp_path / ".github/workflows/steps.yml", {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})
    result = subprocess.run([program("actionlint")], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.fixture
def review(tmp_path):
    """Runs the action on a shallow clone of a pull request's merge commit, after the base has moved on."""

    def run(proposed, **env):
        origin = Repository(Path(write(tmp_path / "origin/deploy/a.yaml", daily("a"))).parents[1])
        stale = origin.commit()
        origin.git("switch", "--quiet", "--create", "topic")
        write(origin.folder / "deploy/a.yaml", proposed)
        origin.commit()
        origin.git("switch", "--quiet", "main")
        write(origin.folder / "deploy/b.yaml", daily("b"))
        origin.commit()
        origin.git("switch", "--quiet", "--create", "merge")
        origin.git("merge", "--quiet", "--no-edit", "topic")
        origin.git("clone", "--quiet", "--depth=1", origin.folder.as_uri(), "../checkout")
        write(tmp_path / "bin/gh", GH).chmod(0o755)
        defaults = {
            "PATH": os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
            "GITHUB_REPOSITORY": "shop/deploy",
            "GITHUB_SHA": origin.git("rev-parse", "HEAD"),
            "GITHUB_REF": "refs/pull/7/merge",
            "PULL_REQUEST": "7",
            "BASE_SHA": stale,
            "TIDE_PATH": "deploy",
            "TIDE_RENDER": "",
            "TIDE_NAMESPACE": "default",
            "TIDE_STRICT": "false",
            "TIDE_COMMENT": "true",
        }
        command = ["bash", ROOT / "hack/review-action.sh"]
        result = subprocess.run(
            command, cwd=tmp_path / "checkout", env=defaults | env, capture_output=True, text=True, check=False
        )
        assert (tmp_path / "summary").exists(), result.stderr
        return result, (tmp_path / "summary").read_text(), (tmp_path / "calls").read_text().splitlines()[1:]

    return run


@pytest.mark.parametrize("render", ["", "for f in *.yaml; do echo ---; cat $f; done"])
def test_it_posts_the_diff_of_the_pull_request_alone(review, render):
    result, summary, [call] = review(daily("a", "04:00"), TIDE_RENDER=render)
    assert (result.returncode, summary.splitlines()[0]) == (0, "### Tide: 1 changed, 1 unchanged")
    assert "POST repos/shop/deploy/issues/7/comments" in call
    assert Path(call.partition("body=@")[2]).read_text().endswith(summary)


def test_an_error_fails_the_check_and_the_old_comment_is_edited(review):
    result, summary, [call] = review(daily("a", "25:00"), COMMENT_ID="42")
    assert (result.returncode, "is refused" in summary) == (1, True)
    assert "::error file=deploy/a.yaml,line=" in result.stdout
    assert "PATCH repos/shop/deploy/issues/comments/42" in call


def test_no_change_gets_no_comment(review):
    assert review(daily("a", intent="Reworded."))[1:] == ("### Tide: No change in behaviour\n", [])


def test_a_token_that_cannot_comment_fails_nothing(review):
    result, _, _ = review(daily("a", "04:00"), GH_EXIT="1")
    assert (result.returncode, "::warning::" in result.stdout) == (0, True)


def test_the_hooks_name_commands_that_run(tide):
    shutil.copytree(ROOT / "examples/billing", "deploy")
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [tide(*shlex.split(hook["entry"])[1:], *hook["args"]).code for hook in hooks] == [0, 0]
