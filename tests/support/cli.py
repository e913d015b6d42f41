"""The `tide` command, as a user runs it."""

import os
import subprocess
import sys

TIDE = [sys.executable, "-m", "tide_operator"]


def run_tide(*arguments, stdin="", env=None, cwd=None, timeout=120):
    """A CompletedProcess with text output. `env` adds to this process's environment."""
    result = subprocess.run(
        [*TIDE, *map(str, arguments)],
        input=stdin,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result
