"""`tide completion`."""

from typing import Literal

from tide_operator.cli import build_app


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print the completion script for a shell, as in `source <(tide completion bash)`."""
    print(build_app().generate_completion(prog_name="tide", shell=shell))
