"""The chart, through helm."""

import json
import subprocess

import yaml

from tests.support import ROOT
from tide_operator.local import program

CHART = ROOT / "charts" / "tide"


def helm(*arguments, values=None):
    """Its output. `values` is a dict."""
    command = [program("helm"), *arguments, *(["--values=-"] if values is not None else [])]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def render(release="tide", namespace="tide-system", **values):
    """The objects of a release."""
    text = helm("template", release, CHART, f"--namespace={namespace}", values=values)
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
