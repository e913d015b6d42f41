"""Compiling a template to plain functions, so that rendering does no more than it must."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tide_core.templates.analysis import plain_path
from tide_core.templates.budget import MAX_BUILT, Budget, clock
from tide_core.templates.cel import compile_cel
from tide_core.templates.protocol import Template, TemplateError, Variables
from tide_core.templates.syntax import MAX_LENGTH, Source, brief, split
from tide_core.templates.values import SCALARS, as_text, fresh

MAX_DEPTH = 64
MAX_COMPUTED = 1000  # expressions in a template, plain paths aside: each takes a while to compile
_FEW = 32  # a template with more expressions could copy one large value without end, so its values are weighed

Render = Callable[[Variables], Any]

_budget = Budget()


@dataclass(frozen=True, slots=True)
class _Template:
    render: Render
    uses: frozenset[str]

    def __call__(self, variables: Variables, /) -> Any:
        return self.render(variables)


class CelTransform:
    """The default template language."""

    def compile(self, template: Any, variables: Collection[str]) -> Template:
        compiler = _Compiler(variables)
        part = compiler.part(template, 0)
        render = part if callable(part) else lambda _: part
        return compiler.template(render)

    def condition(self, text: str, variables: Collection[str]) -> Template:
        text = text.strip()
        if text.startswith("${"):
            first, *rest = split(text)
            if rest or not isinstance(first, Source):
                raise TemplateError(f"{brief(text)} is not one expression; put all of it inside one ${{…}}")
            text = first.text
        compiler = _Compiler(variables)
        render = compiler.expression(text)
        return compiler.template(lambda values: bool(render(values)))


class _Compiler:
    def __init__(self, variables: Collection[str]) -> None:
        self.variables = frozenset(variables)
        self.uses: set[str] = set()
        self.expressions = 0
        self.computed = 0

    def template(self, render: Render) -> Template:
        return _Template(_metered(render) if self.computed or self.expressions > _FEW else render, frozenset(self.uses))

    def part(self, template: Any, depth: int) -> Any:
        """A function that renders it or, for a constant scalar, the value itself."""
        if isinstance(template, str):
            return self.text(template) if "${" in template else template
        if not isinstance(template, Mapping | list | tuple):
            return fresh(template)
        if depth >= MAX_DEPTH:
            raise TemplateError(f"it nests deeper than {MAX_DEPTH} levels; flatten it")
        base: Any = dict(template) if isinstance(template, Mapping) else list(template)
        holes = []
        for key in list(base) if isinstance(base, dict) else range(len(base)):
            try:
                base[key] = part = self.part(base[key], depth + 1)
            except TemplateError as error:
                raise error.under(key) from None
            if callable(part):
                holes.append((key, part))
        return _container(base, holes)

    def text(self, text: str) -> Any:
        parts = [self.expression(part.text) if isinstance(part, Source) else part for part in split(text)]
        if len(parts) == 1:
            return parts[0]

        def render(values: Variables) -> str:
            return "".join([part if isinstance(part, str) else as_text(part(values)) for part in parts])

        return render

    def expression(self, source: str) -> Render:
        variables = self.variables

        def blame(error: TemplateError) -> TemplateError:
            return TemplateError(f"${{{brief(source)}}}: {error.reason}")

        if not source or len(source) > MAX_LENGTH:
            raise blame(TemplateError(f"an expression must have 1 to {MAX_LENGTH} characters"))
        path = plain_path(source)
        if path and path[0] in variables:
            self.uses.add(str(path[0]))
            evaluate = _reader(path, _metered(lambda values: compile_cel(source, variables)[0](values)))
        else:
            self.computed += 1
            if self.computed > MAX_COMPUTED:
                raise TemplateError(f"a template may have {MAX_COMPUTED:,} expressions, plain paths aside; use a loop")
            try:
                evaluate, uses = compile_cel(source, variables)
            except TemplateError as error:
                raise blame(error) from None
            self.uses |= uses
            if self.computed > 2:  # most templates have no more, and the clock is slow to read
                evaluate = _timed(evaluate)
        self.expressions += 1
        if self.expressions > _FEW:
            evaluate = _weighed(evaluate)

        def render(values: Variables) -> Any:
            try:
                return evaluate(values)
            except TemplateError as error:
                raise blame(error) from None
            except RecursionError:
                raise blame(TemplateError("the data nests too deeply")) from None

        return render


def _metered(render: Render) -> Render:
    def start(values: Variables) -> Any:
        _budget.left = MAX_BUILT
        clock.reset()
        return render(values)

    return start


def _timed(evaluate: Render) -> Render:
    def look(values: Variables) -> Any:
        clock.tick()
        return evaluate(values)

    return look


def _weighed(evaluate: Render) -> Render:
    def weigh(values: Variables) -> Any:
        _budget.weigh(value := evaluate(values))
        return value

    return weigh


def _container(base: Any, holes: list[tuple[Any, Render]]) -> Render:
    def render(values: Variables) -> Any:
        result = base.copy()
        for key, part in holes:
            try:
                result[key] = part(values)
            except TemplateError as error:
                raise error.under(key) from None
        return result

    return render


def _reader(path: tuple[Any, ...], explain: Render) -> Render:
    """Read a plain path directly. If it leads nowhere, CEL says why."""

    def read(values: Variables) -> Any:
        value: Any = values
        try:
            for step in path:
                if type(value) is str:  # Python would index it
                    raise TypeError
                value = value[step]
        except (LookupError, TypeError):
            return explain(values)
        return value if type(value) in SCALARS else fresh(value)

    return read
