import json
import os
import subprocess
import sys

import pytest

from tests.chaos.fuzz import PARSERS
from tests.support import ROOT


@pytest.mark.parametrize("parser", PARSERS)
def test_any_input_ends_in_a_value_or_a_refusal_within_the_caps(parser, tmp_path):
    command = [sys.executable, "-m", "tests.chaos.fuzz", parser]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"on {tmp_path / 'input'}:\n{result.stderr[-3000:]}"
    outcomes = json.loads(result.stdout)
    assert outcomes["accepted"] > 50 and outcomes["refused"] > 50
