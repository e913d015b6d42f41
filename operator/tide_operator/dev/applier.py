"""Keeps the cluster in step with the files that `tide dev` was given."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tide_operator.dev.screen import Screen
from tide_operator.errors import Misuse
from tide_operator.local import LocalError
from tide_operator.local.kubectl import Kubectl
from tide_operator.review import manifests
from tide_operator.review.catalog import catalog
from tide_operator.review.lint import warnings

Stamps = dict[str, tuple[int, int]]

# These are about the whole set, and the cluster may hold more than the files. The operator tells of loops itself.
_NOT_SHOWN = ("cycle", "never-produced", "unknown-reflex")


class Applier:
    def __init__(self, paths: Sequence[Path], screen: Screen) -> None:
        if any(str(path) == "-" for path in paths):
            raise Misuse("`tide dev` applies files again on each save, so it cannot read standard input: name a file")
        manifests.files(paths)  # refuses a path that does not exist
        self._paths = paths
        self._screen = screen
        self._seen = self._stamps()
        self._applied: Stamps | None = None
        self._owned: set[tuple[str, str, str]] = set()

    def apply_changes(self, kubectl: Kubectl) -> None:
        before, self._seen = self._seen, self._stamps()
        # Editors save in steps, so a change must stand still for one look.
        if self._seen == self._applied or (self._applied is not None and self._seen != before):
            return
        changed = {file for file, stamp in self._seen.items() if stamp != (self._applied or {}).get(file)}
        self._applied = self._seen
        try:
            self._apply(kubectl, changed)
        except (LocalError, Misuse, OSError) as error:
            self._screen.say(str(error), "red")

    def _stamps(self) -> Stamps:
        stamps = {}
        for path in self._paths:
            with suppress(Misuse, FileNotFoundError):  # removed, for good or in the middle of a save
                for file, _ in manifests.files([path]):
                    if not file.endswith(manifests.SCENARIOS):
                        found = Path(file).stat()
                        stamps[file] = found.st_mtime_ns, found.st_size
        return stamps

    def _apply(self, kubectl: Kubectl, changed: set[str]) -> None:
        default = kubectl("config", "view", "--minify", "-o", "jsonpath={..namespace}") or "default"
        reading = manifests.read(self._seen, default)
        for problem in reading.problems:
            self._screen.say(str(problem), "red")
        broken = {problem.file for problem in reading.problems}
        objects = [each for each in reading.manifests if each.group != "kustomize.config.k8s.io"]

        if fresh := [each for each in objects if each.file in changed and each.file not in broken]:
            known = kubectl("get", "namespaces", "-o", "jsonpath={.items[*].metadata.name}").split()
            declared = [each.name for each in fresh if each.kind == "Namespace"]
            for namespace in sorted({each.namespace for each in fresh}.difference(known, declared)):
                document = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
                self._report(kubectl, "create", "--filename=-", stdin=json.dumps(document))
            # kubectl reads the files itself, so that they mean here what they will mean in production.
            files = dict.fromkeys(each.file for each in sorted(fresh, key=lambda each: each.kind != "Namespace"))
            self._report(kubectl, "apply", *(f"--filename={_quoted(file)}" for file in files))
            for doubt in sorted(warnings(catalog(reading), datetime.now(UTC))):
                if doubt.file in changed and doubt.rule not in _NOT_SHOWN:
                    self._screen.say(str(doubt), "yellow")

        present = {(each.kind, each.namespace, each.name) for each in objects if each.group == "tide.dev" and each.name}
        self._owned |= present
        if not broken:
            # Otherwise a renamed Reflex would go on running under its old name too.
            for kind, namespace, name in sorted(self._owned - present):
                if kind in manifests.TIDE_KINDS:
                    self._report(
                        kubectl, "delete", "--ignore-not-found", "-n", namespace, "--", f"{kind}.tide.dev", name
                    )
            self._owned = present

    def _report(self, kubectl: Kubectl, *arguments: str, stdin: str = "") -> None:
        result = kubectl.run(*arguments, stdin=stdin)
        for line in result.stdout.splitlines():
            if not line.endswith(" unchanged"):
                self._screen.say(line)
        for line in result.stderr.splitlines():
            self._screen.say(line, "red")


def _quoted(file: str) -> str:
    """kubectl reads the value of --filename as a line of CSV."""
    return '"' + file.replace('"', '""') + '"'
