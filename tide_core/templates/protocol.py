"""What the engine asks of a template language."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

Variables = Mapping[str, Any]


class TemplateError(Exception):
    """A template cannot be compiled, or rendered with these values. `path` leads to the string at fault."""

    def __init__(self, reason: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(reason, path)
        self.reason = reason
        self.path = path

    def under(self, *steps: str | int) -> "TemplateError":
        return TemplateError(self.reason, (*steps, *self.path))

    def __str__(self) -> str:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{field.removeprefix('.')}: {self.reason}" if field else self.reason


class Template(Protocol):
    @property
    def uses(self) -> frozenset[str]:
        """The variables that it reads; no other need be passed."""

    def __call__(self, variables: Variables, /) -> Any:
        """A fresh JSON value, or `TemplateError`."""


class Transform(Protocol):
    def compile(self, template: Any, variables: Collection[str]) -> Template:
        """`TemplateError` for bad syntax, or a variable that is not among `variables`."""

    def condition(self, text: str, variables: Collection[str]) -> Template:
        """Like `compile`, for one expression that renders to a bool."""
