"""URL templates in which data stays data.

The engine renders a URL as a list, `[text, value, text, value, ..., text]`, so that the values can be told from
the author's text when they are joined.
"""

import re
from typing import Any
from urllib.parse import quote

from tide_core.errors import PermanentError
from tide_core.templates import Source, as_text, literal, split
from tide_operator.outbound.values import type_name

# A segment that a server would drop or climb out of. NUL marks where a value went.
_NO_SEGMENT = re.compile(r"/(?=[^/]*\0)\0*\.?\0*\.?\0*(?:/|$)")


def url_template(url: str) -> list[str]:
    parts = [""]
    for index, part in enumerate(split(url)):
        if not isinstance(part, Source):
            parts[-1] += literal(part)
        elif index == 0:
            parts[-1] += f"${{{part.text}}}"
        else:
            parts += [f"${{{part.text}}}", ""]
    return parts


def join_url(parts: list[Any]) -> str:
    if not isinstance(parts[0], str):
        raise PermanentError(f"url: it must start with text, but starts with {type_name(parts[0])}")
    marked = parts[0].replace("\0", "%00")
    for number, (value, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True), 1):
        if not isinstance(value, str | int | float):
            raise PermanentError(f"url: value {number} is {type_name(value)}; a URL takes text, numbers and booleans")
        marked += f"\0{quote(as_text(value), safe='')}{text}"
    if _NO_SEGMENT.search(re.split("[?#]", marked, maxsplit=1)[0]):
        raise PermanentError('url: a value makes a path segment empty, "." or "..", which would name another resource')
    return marked.replace("\0", "")
