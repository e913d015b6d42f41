"""The leader's side of ReflexRequests."""

from tide_operator.controller.requests.server import serve

__all__ = ["serve"]
