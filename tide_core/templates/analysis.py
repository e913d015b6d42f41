"""What an expression reads, and the form in which it is run. Works on text that CEL has already accepted."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from tide_core.templates.protocol import TemplateError
from tide_core.templates.syntax import TOKEN
from tide_core.templates.values import Reads

MAX_LOOPS = 8
MAX_REPLACES = 8

_LOOPS = {"map", "filter", "all", "exists", "exists_one", "sortBy", "optMap", "optFlatMap"}
_COPYING = {"lowerAscii", "upperAscii", "split", "trim", "reverse", "format", "quote", "encode", "decode"}
_COPYING |= {"bytes", "string", "sort", "sortBy", "distinct", "slice", "flatten"}
_SEARCHING = {"contains", "indexOf", "lastIndexOf", "matches"}  # these can take the product of two lengths
_OWN = {"replace", "join", "substring"}
_FEW = 16  # an expression with more chances than this to copy a value is weighed all through, like a loop
_STEP = re.compile(
    r"""\.(?!(?:in|true|false|null)\b)([A-Za-z_]\w*)|\[(?:(0|[1-9]\d{0,8})|'([ -&(-\[\]-~]*)')\]""", re.A
)
_PATH = re.compile(rf"([A-Za-z_]\w*)((?:{_STEP.pattern}){{0,12}})", re.A)

# A map is looped over in key order, each step looks at the clock, and all that a loop builds is weighed.
_IN_ORDER = "cel.bind(_t, ", ", type(_t) == map ? _t.map(_k, _k).sort() : _t)"
_TIMED = "_spent() ? 1 / 0 : ", ""
_TIMED_CALL = "(" + _TIMED[0], ")"
_WEIGHED = "cel.bind(_t, ", ", _weigh([_t]) ? _t : null)"
_WEIGHED_ENTRY = "cel.bind(_t, ", ", _spent() ? 1 / 0 : _weigh(type(_t) == optional_type ? [?_t] : [_t]) ? _t : 0)"
# CEL's own `distinct` compares every pair. Ours cannot hand back a timestamp, so it is for long lists only.
_DISTINCT = "cel.bind(_t, ", ", size(_t) > 2000 ? _t._distinct() : _t"


class Analysis(NamedTuple):
    reads: Reads
    text: str


@dataclass(slots=True)
class _Bracket:
    chain: int  # the token that starts the latest run of selections and calls
    function: str = ""  # the one that it calls
    bound: str = ""  # the loop's variable
    argument: int = 0  # the token that starts the latest argument
    literal: bool = False  # of a list or a map


def plain_path(source: str) -> tuple[str | int, ...] | None:
    """The variable and steps of an expression such as `fact.payload.items[0]['id']`."""
    match = _PATH.fullmatch(source)
    if not match:
        return None
    return match[1], *(name or (int(index) if index else key) for name, index, key in _STEP.findall(match[2]))


def analyse(source: str, variables: Collection[str]) -> Analysis:
    tokens = [token for token in TOKEN.finditer(source) if token.lastgroup != "space"]
    words = [token[0] for token in tokens] + [""] * 3
    before: defaultdict[int, str] = defaultdict(str)
    after: defaultdict[int, str] = defaultdict(str)
    reads: Reads = {}
    brackets = [_Bracket(0)]
    loops = replaces = 0
    heavy = sum(word in ("+", ",") or word in _COPYING for word in words) > _FEW
    searches = sum(word in _SEARCHING for word in words)
    in_chain = selecting = False  # after an operand; after an operand and a dot

    def wrap(first: int, last: int, around: tuple[str, str]) -> None:
        before[first] = around[0] + before[first]
        after[last] += around[1]

    method = ""
    for at, token in enumerate(tokens):
        word, top = token[0], brackets[-1]
        weighing = heavy or any(bracket.bound for bracket in brackets)
        if weighing and in_chain and word not in (".", "(", "[", "{") and not words[top.chain].isdigit():
            if "+" in (word, words[top.chain - 1]):
                wrap(top.chain, at - 1, _WEIGHED)
            elif heavy and top.literal and word in (",", ":", "]", "}") and tokens[at - 1].lastgroup != "string":
                wrap(top.chain, at - 1, _WEIGHED_ENTRY)
        if not in_chain and not selecting:
            top.chain = at - (words[at - 1] == ".")
        called, method = method, ""
        if word in ("(", "[", "{"):
            bound = words[at + 1] if called in _LOOPS else ""
            brackets.append(_Bracket(at + 1, words[at - 1] if word == "(" else "", bound))
            brackets[-1].literal = word != "(" and not in_chain
        elif word in (")", "]", "}"):
            brackets.pop()
            if top.bound and top.function in ("map", "optMap"):
                wrap(top.argument, at - 1, _WEIGHED)
            elif weighing and top.function in _COPYING:
                wrap(brackets[-1].chain, at, _WEIGHED)
            elif searches > 2 and top.function in _SEARCHING:
                wrap(brackets[-1].chain, at, _TIMED_CALL)
            if top.bound:
                wrap(top.argument, at - 1, _TIMED)
        elif word == ",":
            if top.bound and top.argument:
                wrap(top.argument, at - 1, _TIMED)
            top.argument = at + 1
        elif selecting and words[at + 1] == "(":
            method = word
            loops += word in _LOOPS
            replaces += word == "replace"
            if word in ("map", "filter"):
                wrap(top.chain, at - 2, _IN_ORDER)
            elif word == "distinct":
                wrap(top.chain, at - 2, _DISTINCT)
                after[at + 2] += ")"
            elif word in _OWN:
                before[at] += "_"
            elif word == "range":
                raise TemplateError("lists.range is not offered; loop over a list from params or the data")
        elif not selecting and word in variables and words[at + 1] != "(":
            shadowed = words[at - 1] != "." and any(bracket.bound == word for bracket in brackets)
            if not shadowed:
                _note(reads, _steps(words, at))
        selecting = (word == "." and in_chain) or (word == "?" and selecting)
        in_chain = word in (")", "]", "}") or (token.lastgroup != "mark" and word != "in")

    if loops > MAX_LOOPS or replaces > MAX_REPLACES:
        raise TemplateError(f"an expression may have at most {MAX_LOOPS} loops and {MAX_REPLACES} replace calls")
    pieces: list[str] = []
    done = 0
    for at in sorted(before.keys() | after.keys()):
        pieces += source[done : tokens[at].start()], before[at], words[at], after[at]
        done = tokens[at].end()
    return Analysis(reads, "".join(pieces) + source[done:])


def _steps(words: list[str], at: int) -> list[str]:
    """The variable at `at`, and the keys that are selected from it by name."""
    steps = [words[at]]
    while words[at + 1] in (".", "["):
        bracket = words[at + 1] == "["
        at += 2 + (words[at + 2] == "?")
        word = words[at]
        if bracket and words[at + 1] == "]" and re.fullmatch(r"""(['"])[^'"\\]*\1""", word):
            steps.append(word[1:-1])
            at += 1
        elif not bracket and words[at + 1] != "(":
            steps.append(word.strip("`"))
        else:
            break
    return steps


def _note(reads: Reads, steps: list[str]) -> None:
    for step in steps[:-1]:
        below = reads.setdefault(step, {})
        if below is None:
            return
        reads = below
    reads[steps[-1]] = None
