import re
import subprocess
from pathlib import Path

from tests.support.kube import reflex
from tide_operator.review.writer import dump

NOW = "2026-03-20T12:00:00Z"  # a Friday


def write(path, *documents):
    """Text as it is, or manifests as YAML."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(documents[0] if documents and isinstance(documents[0], str) else dump(documents))
    return path


def typed(spec, name="a"):
    """A Reflex whose spec is these lines, which start at line 6."""
    head = f"apiVersion: tide.dev/v1alpha1\nkind: Reflex\nmetadata: {{name: {name}}}\nspec:\n  intent: Test.\n"
    lines = spec.splitlines()
    lines += ["trigger: {manual: {}}"] * (not re.search(r"^(trigger|on):", spec, re.MULTILINE))
    lines += ["effect: {log: {message: hi}}"] * ("effect:" not in spec)
    return head + "".join(f"  {line}\n" for line in lines)


def daily(name, at="03:00", zone="UTC", **spec):
    return reflex(name, trigger={"clock": {"every": "day", "at": at, "timeZone": zone}}, **spec)


def cron(name, schedule, **spec):
    return reflex(name, trigger={"cron": {"schedule": schedule}}, **spec)


def link(name, hears, says=None, **spec):
    effect = {"effect": {"emit": {"signal": says}}} if says else {}
    return reflex(name, trigger={"fact": {"signal": hears}}, **effect, **spec)


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output([*command, *arguments], cwd=self.folder, text=True).strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")
