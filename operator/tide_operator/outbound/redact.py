"""Keeps Secret values out of what comes back."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MARK = "[redacted]"
SHORT = 8  # a shorter value turns up inside other words by chance, so it counts only as a word of its own


def _spellings(value: str) -> set[str]:
    """The forms in which a server or a library repeats a value."""
    escaped = json.dumps(value)[1:-1]
    forms = {value, value.strip(), quote(value, safe=""), quote(value), quote_plus(value), escaped, repr(value)[1:-1]}
    return forms | {escaped.replace("/", "\\/"), b64encode(value.encode()).decode()}


class Redactor:
    def __init__(self, values: Iterable[str]) -> None:
        forms = {form for value in values if value for form in _spellings(value) if form}
        self._forms = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                whole = len(form) < SHORT
                text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", MARK, text) if whole else text.replace(form, MARK)
        return text

    def data(self, value: Any) -> Any:
        """A JSON value, keys included."""
        if not self._forms:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return MARK if type(value) is int and str(value) in self._forms else value

    def finds(self, text: str) -> bool:
        """A quick look at a whole document, to spare most of them the walk."""
        return any(form in text for form in self._forms)
