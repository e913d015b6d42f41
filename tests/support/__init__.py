"""Helpers that tests of several parts share."""

from pathlib import Path

from tests.support.waiting import eventually, eventually_async

ROOT = Path(__file__).parents[2]

__all__ = ["ROOT", "eventually", "eventually_async"]
