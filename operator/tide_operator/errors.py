"""Errors that a command reports in plain words, with no traceback."""


class Failure(Exception):
    """The command could not do what was asked."""

    exit_code = 1


class Misuse(Failure):
    """The command line itself is wrong."""

    exit_code = 2
