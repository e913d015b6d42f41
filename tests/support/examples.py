"""The examples, as a test applies them."""

import re

from tests.support import ROOT


def example(name, service=None):
    """Its manifests, with every URL turned to the mock."""
    text = (ROOT / "examples" / name / "tide.yaml").read_text()
    return re.sub(r"https?://[^/\s]+", lambda _: service.url, text)


def schema(name):
    return (ROOT / "examples" / name / "schema.sql").read_text()
