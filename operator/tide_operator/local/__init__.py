"""Postgres and a Kubernetes control plane as child processes, for `tide dev` and the tests."""

from tide_operator.local.control_plane import ControlPlane
from tide_operator.local.postgres import Postgres
from tide_operator.local.process import LocalError, free_port
from tide_operator.local.programs import program

__all__ = ["ControlPlane", "LocalError", "Postgres", "free_port", "program"]
