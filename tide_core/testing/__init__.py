"""For those who write a store: `STORE_CONTRACT` maps names to checks. Await each with a new, empty store."""

from tide_core.testing.contract import STORE_CONTRACT

__all__ = ["STORE_CONTRACT"]
