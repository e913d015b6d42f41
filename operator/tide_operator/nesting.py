"""JSON from the API server, which stores objects 10,000 levels deep. Python's parser gives up far sooner.

One tenant's object must not make a whole LIST unreadable. So what lies very deep is dropped, and what is left of the
object is still too deep for Tide to accept.
"""

import json
import re
from typing import Any

_KEPT_LEVELS = 100
_SAFE_BRACKETS = 300
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def shallow(text: bytes) -> bytes:
    """The same JSON, with null for each list or map that is too deep for Python."""
    if text.count(b"[") + text.count(b"{") <= _SAFE_BRACKETS:
        return text
    kept: list[bytes] = []
    depth = start = 0
    for token in _TOKEN.finditer(text):
        if token[1]:
            if depth == _KEPT_LEVELS:
                kept += text[start : token.start()], b"null"
            depth += 1
        elif token[2]:
            depth -= 1
            if depth == _KEPT_LEVELS:
                start = token.end()
    return b"".join([*kept, text[start:]])


def loads(text: bytes) -> Any:
    """Raises ValueError if it is not JSON."""
    try:
        return json.loads(text)
    except RecursionError:
        return json.loads(shallow(text))
