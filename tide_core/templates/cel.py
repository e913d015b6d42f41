"""One CEL expression. Only this module touches cel-expr-python."""

import re
from collections.abc import Callable, Hashable
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_encoders, ext_lists, ext_math, ext_optional, ext_strings

from tide_core.templates.analysis import analyse
from tide_core.templates.budget import MAX_BUILT, TOO_LONG, TOO_MUCH, Budget, clock
from tide_core.templates.protocol import TemplateError, Variables
from tide_core.templates.syntax import TOKEN
from tide_core.templates.values import from_cel, to_cel

_ERROR = cel.Type.ERROR
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_ISSUE = re.compile(r"^ERROR: <input>:-?\d+:-?\d+: (.*)", re.MULTILINE)
_OVERLOAD = re.compile(r"No matching overloads? found : (.*)\((.*)\)|found no matching overload for '(.*)' .*\((.*)\)")
# The checker is stricter than the evaluator: `ok ? 'a' : null` and `size(rows) > 1.5` are fine.
_HARMLESS = re.compile(
    r"found no matching overload for '_\?_:_' .*'\((bool|dyn),|'_[<>=!]=?_' .*\((u?int|double), (u?int|double)\)"
)
_OPERATORS = {"=": "==", "===": "==", "<>": "!=", "!==": "!=", "and": "&&", "or": "||", "not": "!"}

_budget = Budget()


def _spent() -> bool:
    """True once a bound is passed. CEL goes on after an error, so each later step has to be cheap."""
    clock.tick()
    return _budget.left < 0


def _weigh(value: Any) -> bool:
    clock.tick()
    _budget.weigh(value)
    return True


def _distinct(items: list[Any]) -> list[Any]:
    firsts: dict[Hashable, Any] = {}
    for item in items:
        firsts.setdefault(_hashable(item), item)
    return list(firsts.values())


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list):
        return list, *map(_hashable, value)
    if isinstance(value, dict):
        return frozenset((_hashable(key), _hashable(item)) for key, item in value.items())
    if isinstance(value, bytearray):
        return bytes(value)
    return type(value) is bool, value  # true is not 1, but 1 is 1.0


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    _budget.spend(len(text) + text.count(old) * len(new))
    return text.replace(old, new, count)


def _join(items: list[str], separator: str = "") -> str:
    if not all(isinstance(item, str) for item in items):
        raise ValueError("join needs a list of strings; convert with .map(x, string(x))")
    _budget.spend(sum(map(len, items)) + len(items) * len(separator))
    return separator.join(items)


def _substring(text: str, start: int, end: int | None = None) -> str:
    """CEL's own refuses an end that is the size of text with non-ASCII characters."""
    if not 0 <= start <= (len(text) if end is None else end) <= len(text):
        raise ValueError(f"substring is out of range for a string of {len(text)} characters")
    return text[start:end]


def _declare(impl: Callable[..., Any], returns: cel.Type, *forms: list[cel.Type]) -> cel.FunctionDecl:
    name = impl.__name__
    method = impl not in (_spent, _weigh)
    overloads = [cel.Overload(f"{name}{len(form)}", returns, form, method, impl) for form in forms]
    return cel.FunctionDecl(name, overloads)


@cache
def _environment(variables: frozenset[str] | None) -> cel.Env:
    """The environment that checks users' text; for None, the one that runs it, with the helpers."""
    text, number, items = cel.Type.STRING, cel.Type.INT, cel.Type.LIST
    extensions = [
        ext_strings.ExtStrings(),
        ext_math.ExtMath(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_encoders.ExtEncoders(),
    ]
    options = cel.Options(enable_pratt_parser=True)
    if variables is not None:
        types = {name: text if name == "now" else cel.Type.DYN for name in variables}
        return cel.NewEnv(variables=types, extensions=extensions, options=options)
    functions = [
        _declare(_spent, cel.Type.BOOL, []),
        _declare(_weigh, cel.Type.BOOL, [items]),
        _declare(_distinct, items, [items]),
        _declare(_replace, text, [text, text, text], [text, text, text, number]),
        _declare(_join, text, [items], [items, text]),
        _declare(_substring, text, [text, number], [text, number, number]),
    ]
    return cel.NewEnv(extensions=[*extensions, ext_bindings.ExtBindings()], functions=functions, options=options)


@lru_cache(maxsize=4096)
def compile_cel(source: str, variables: frozenset[str]) -> tuple[Callable[[Variables], Any], frozenset[str]]:
    """A function that evaluates `source` to JSON, and the variables that it reads."""
    _check(source, variables)
    reads, text = analyse(source, variables)
    try:
        run = _environment(None).compile(text, disable_check=True).eval
    except RuntimeError as error:
        raise TemplateError(_explain(str(error))) from None

    def evaluate(values: Variables) -> Any:
        data = {name: to_cel(values[name], below) for name, below in reads.items() if name in values}
        _budget.left = MAX_BUILT
        try:
            result = run(None, data)
            # An error is a value too, and its plain form is a truthy string.
            failed, value = result.type() == _ERROR, result.plain_value()
        except (RuntimeError, SystemError, ValueError, OverflowError, TypeError) as error:
            failed, value = True, str(error.__cause__ or error)
        if _budget.left < 0:
            raise TemplateError(TOO_MUCH)
        if clock.late:
            raise TemplateError(TOO_LONG)
        if failed:
            raise TemplateError(_explain(str(value)))
        return from_cel(value)

    return evaluate, frozenset(reads)


def _check(source: str, variables: frozenset[str]) -> None:
    if "\0" in source or re.search("[\ud800-\udfff]", source):
        raise TemplateError("it holds a NUL character or a lone surrogate")
    try:
        _environment(variables).compile(source)
    except RuntimeError as error:
        message = _STATUS.sub("", str(error))
        for issue in _ISSUE.findall(message) or [message]:
            if unknown := re.match(r"undeclared reference to '([\w]+)", issue):
                raise _undeclared(unknown[1], source, variables) from None
            if issue.startswith("Syntax error") and (hint := _foreign(source)):
                raise TemplateError(f"Syntax error: {hint}") from None
            if not _HARMLESS.search(issue):
                raise TemplateError(_explain(issue)) from None


def _foreign(source: str) -> str | None:
    """How CEL writes the operators of other languages that are in `source`."""
    bare = "".join(" " if token.lastgroup in ("string", "space") else token[0] for token in TOKEN.finditer(source))
    found = dict.fromkeys(re.findall(r"(?<![.\w`])(?:and|or|not)\b|[<>=!]+", bare))
    return ", ".join(f"write {_OPERATORS[word]} for {word}" for word in found if word in _OPERATORS) or None


def _undeclared(name: str, source: str, variables: frozenset[str]) -> TemplateError:
    if re.search(rf"\b{name}\s*\(", source):
        return TemplateError(f"there is no function {name}")
    known = ", ".join(sorted(variables)) or "none"
    if near := get_close_matches(name, variables, 1):
        return TemplateError(f"there is no variable {name} here; did you mean {near[0]}? (variables: {known})")
    shell = f"; for a literal ${{{name}}}, write $${{{name}}}" if name.isupper() else ""
    return TemplateError(f"there is no variable {name} here (variables: {known}){shell}")


def _explain(message: str) -> str:
    """CEL's error in plain words, with what to do about it."""
    message = _STATUS.sub("", message).partition("\n")[0][:300]
    if overload := _OVERLOAD.match(message):
        name, types = (group for group in overload.groups() if group is not None)
        types = types.replace("int64", "int").replace("null_type", "null")
        problem = f"{name.strip('_@')} does not take ({types})"
        if "double" in types and "int" in types:
            return f"{problem}; convert the whole number with double(), or write 2 as 2.0"
        if "string" in types and ("timestamp" in types.lower() or "duration" in types.lower()):
            return f"{problem}; instants are text, so convert with timestamp()"
        return f"{problem}; convert with string(), int() or double()" if "string" in types else problem
    if key := re.match(r"Key not found in map : (.*)", message):
        return f"there is no key {key[1]}; if it is optional, use has(a.b) or a.?b.orValue(…)"
    for sign, plain in _PLAIN.items():
        if sign in message:
            return plain
    return message.removeprefix("ValueError: ")


_PLAIN = {
    "SELECT to non-message": "a key is read from something that is not a map (null, perhaps)",
    "Invalid container type": "something that is not a list or a map is indexed",
    "Iteration budget": "its loops pass 10,000 steps; select fewer rows, or use a task for each",
    "recursion limit": "it nests deeper than 32 levels; simplify it",
    "codepoint limit": "it has too many parts; simplify it",
    "Unimplemented type": "the value is optional; end it with .orValue(…)",
    "construction from null": "a string holds a lone surrogate, which expressions cannot handle",
}
