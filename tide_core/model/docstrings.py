"""The docstrings under a model's fields, which become the descriptions in its JSON Schema.

Pydantic can read them too, but does so on import, which is a fifth of the time that `tide lint` takes.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(model: type) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith(("tide_core.", "tide_operator.")):
            found |= _by_class(base.__module__).get(base.__name__, {})
    return found


@cache
def _by_class(module: str) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        found.setdefault(node.name, {})[field] = inspect.cleandoc(text)
    return found
