"""Findings in the forms that CI systems read."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tide_operator.review.findings import Finding, printable
from tide_operator.review.manifests import STDIN


def github(finding: Finding) -> str:
    """A workflow command, which GitHub shows on the line in the pull request."""
    place = {"file": _relative(finding.file), "line": finding.line, "col": finding.column}
    properties = ({} if finding.file == STDIN else place) | {"title": f"tide {finding.rule}"}
    listed = ",".join(
        f"{key}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    return f"::{finding.severity} {listed}::{_escape(finding.text)}"


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")


def _relative(file: str) -> str:
    path = Path(file)
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in findings})]
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": finding.text},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(_relative(finding.file), errors="surrogateescape")},
                        "region": {"startLine": finding.line, "startColumn": finding.column},
                    }
                }
            ],
        }
        for finding in findings
    ]
    driver = {"name": "tide", "version": version("tide-operator"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }
