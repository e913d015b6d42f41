"""kubectl, pointed at one cluster."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from tide_operator.local.process import LocalError
from tide_operator.local.programs import program


@dataclass(frozen=True)
class Kubectl:
    options: tuple[str, ...] = ()

    def run(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [program("kubectl"), *self.options, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=False)

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        """Its output; raises if it fails."""
        result = self.run(*arguments, stdin=stdin)
        if result.returncode:
            raise LocalError(f"kubectl {arguments[0]} failed: {result.stderr.strip()}")
        return result.stdout
