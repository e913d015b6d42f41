import yaml

from tests.support.docs import blocks
from tide_core.model.base import parse_instant
from tide_core.schedule import Occurrence, next_occurrence


def test_each_trigger_fires_when_its_comment_says():
    for line in "".join(blocks("schedules.md", "yaml")).splitlines():
        words = line.split("  # ")[1].split()
        expected = Occurrence(key=words[0], at=parse_instant(words[-1]))
        assert next_occurrence(yaml.safe_load(line), parse_instant("2026-03-07")) == expected


def test_the_python_example_holds():
    for code in blocks("schedules.md", "python"):
        exec(code, {})
