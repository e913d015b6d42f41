"""YAML that kubectl reads back as the same values."""

from collections.abc import Iterable
from typing import Any

import yaml

from tide_operator.review.scalars import resolve


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    try:
        plain = resolve(text) == text
    except ValueError:
        plain = False
    # To YAML these three are line breaks too, and only double quotes keep them.
    breaks = any(char in text for char in "\x85\u2028\u2029")
    style = '"' if breaks or not plain else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def dump(manifests: Iterable[Any]) -> str:
    """Documents with `---` between them, keys in their own order."""
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 16)
