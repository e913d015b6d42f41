"""`tide lint`."""

import sys
from collections import Counter
from dataclasses import asdict
from typing import Annotated, Literal

from tide_operator.cli.offline import OUTPUT, At, Handlers, Namespace, Paths, open_catalog, present, print_data
from tide_operator.review import annotations
from tide_operator.review.findings import count
from tide_operator.review.lint import lint as findings_of


def lint(
    *paths: Paths,
    output: Annotated[Literal["text", "json", "yaml", "github", "sarif"], OUTPUT] = "text",
    namespace: Namespace = "default",
    handlers: Handlers = (),
    strict: bool = False,
    at: At = None,
) -> int:
    """Report all that a load would refuse or warn of. Warnings alone exit 0.

    Parameters
    ----------
    strict
        Exit 1 on warnings too.
    """
    now, found = present(at), open_catalog(paths, namespace, handlers)
    findings = findings_of(found, now)
    if output == "sarif":
        print_data(annotations.sarif(findings))
    elif output in ("json", "yaml"):
        print_data([asdict(finding) for finding in findings], output)
    else:
        for finding in findings:
            print(annotations.github(finding) if output == "github" else finding)
    errors = sum(finding.severity == "error" for finding in findings)
    kinds = Counter(manifest.kind for manifest in found.objects)
    checked = ", ".join(count(kinds[kind], kind) for kind in ("Reflex", "Intake", "ReflexRequest") if kinds[kind])
    sys.stdout.flush()
    tally = f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}"
    print(f"{checked or 'No Reflexes found'}: {tally}", file=sys.stderr)
    return int(bool(findings if strict else errors))
