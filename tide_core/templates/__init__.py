"""Templates: JSON whose strings may hold `${ CEL }`."""

from tide_core.templates.protocol import Template, TemplateError, Transform, Variables
from tide_core.templates.syntax import Source, literal, split
from tide_core.templates.transform import CelTransform
from tide_core.templates.values import as_text

__all__ = [
    "CelTransform",
    "Source",
    "Template",
    "TemplateError",
    "Transform",
    "Variables",
    "as_text",
    "literal",
    "split",
]
