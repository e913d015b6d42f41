"""The page that `tide ui` serves, and what it reads."""

from tide_operator.ui.server import serving
from tide_operator.ui.source import Source

__all__ = ["Source", "serving"]
