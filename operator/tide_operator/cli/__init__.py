"""The `tide` command. Each command's module is imported only when it runs, so that offline commands start fast."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Group, Parameter

from tide_core.errors import TideError
from tide_operator.errors import Failure

# name: (module:function under tide_operator.cli, the line in `tide --help`)
COMMANDS = {
    "Running": {
        "dev": ("dev:dev", "Run all of Tide on this machine, with no Docker."),
        "operator": ("operator:operator", "Run the operator, as its pod does."),
        "outbox-sql": ("outbox:outbox_sql", "Print the SQL that sets up an outbox in an application's database."),
    },
    "Against a cluster": {
        "fire": ("cluster.verbs:fire", "Start a run by hand."),
        "retry": ("cluster.retry:retry", "Try failed tasks again."),
        "cancel": ("cluster.verbs:cancel", "Stop a run."),
        "backfill": ("cluster.verbs:backfill", "Run the occurrences of a past range that never ran."),
        "release": ("cluster.verbs:release", "Let a parked fact through."),
        "suspend": ("cluster.suspend:suspend", "Stop a Reflex from opening runs."),
        "resume": ("cluster.suspend:resume", "Let a suspended Reflex run again."),
        "runs": ("cluster.listings:runs", "List a Reflex's runs."),
        "tasks": ("cluster.listings:tasks", "List a run's tasks."),
        "facts": ("cluster.listings:facts", "List facts."),
        "logs": ("cluster.logs:logs", "Print the logs of a run's Jobs."),
        "why": ("cluster.why:why", "Show the chain of causes behind a run."),
        "preview": ("cluster.preview:preview", "Show what a Reflex would do, with no effect."),
        "ui": ("cluster.ui:ui", "Serve a read-only page of Reflexes and runs."),
    },
    "With no cluster": {
        "lint": ("lint:lint", "Report all that a load would refuse or warn of."),
        "diff": ("diff:diff", "Show how a change alters behaviour."),
        "next": ("next:next_", "List the coming occurrences."),
        "graph": ("graph:graph", "Show which Reflexes wake which."),
        "test": ("test:test", "Run scenario files in simulated time."),
        "import": ("import_:import_", "Turn CronJobs into Reflexes."),
        "draft": ("draft:draft", "Draft a Reflex from plain words."),
        "schema": ("schema:schema", "Print the JSON Schema of the resources, for editors."),
        "completion": ("completion:completion", "Print the completion script for bash, zsh or fish."),
    },
}

_KUBECTL_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig")


def build_app(chosen: str | None = None) -> App:
    app = App(
        name="tide",
        help="Automations for Kubernetes that are not lost, doubled or silently skipped.",
        version=lambda: version("tide-operator"),
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=position)
        for order, (name, (target, summary)) in enumerate(commands.items()):
            # The summary spares an import; the chosen command is imported anyway, and shows its whole docstring.
            text = None if name == chosen else summary
            app.command(f"{__name__}.{target}", name=name, help=text, group=group, sort_key=order)
    return app


def _command_first(arguments: Sequence[str]) -> list[str]:
    """kubectl takes its own flags before the command too: `tide -n billing runs x`."""
    at = 0
    while at < len(arguments) and arguments[at].partition("=")[0] in _KUBECTL_FLAGS:
        at += 1 if "=" in arguments[at] else 2
    return [*arguments[at : at + 1], *arguments[:at], *arguments[at + 1 :]]


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit code: 0 on success, 1 on findings or failure, 2 on misuse."""
    tokens = _command_first(sys.argv[1:] if arguments is None else arguments)
    try:
        code = int(build_app(tokens[0] if tokens else None)(tokens))
        sys.stdout.flush()
    except CycloptsError:  # already printed
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `tide runs x | head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Failure, TideError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, Failure) else 1
    return code
