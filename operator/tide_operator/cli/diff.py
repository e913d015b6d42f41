"""`tide diff`."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from tide_operator.cli.offline import OUTPUT, At, Handlers, Namespace, present, print_data, uncollected
from tide_operator.errors import Failure
from tide_operator.review.catalog import catalog
from tide_operator.review.diff.compare import compare
from tide_operator.review.diff.render import as_data, as_markdown, as_text
from tide_operator.review.revisions import read_sides


@uncollected()
def diff(
    old: str,
    new: str,
    /,
    *,
    path: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    output: Annotated[Literal["text", "markdown", "json", "yaml"], OUTPUT] = "text",
    exit_code: bool = False,
    namespace: Namespace = "default",
    handlers: Handlers = (),
    at: At = None,
) -> int:
    """Show how a change alters behaviour. A change of form only is no change.

    Parameters
    ----------
    old
        A file, a folder, `-`, a git revision, or REVISION:PATH.
    new
        The same, for the side that is proposed.
    path
        Read only this file or folder of a revision; repeatable.
    exit_code
        Exit 1 if behaviour changes.
    """
    now = present(at)
    before, after = read_sides(old, new, path, namespace)
    if after.problems:  # what it held would pass for removed
        raise Failure("\n".join([f"{new} cannot be read", *map(str, after.problems[:20])]))
    for problem in before.problems[:20]:
        print(f"warning: left out of {old}: {problem}", file=sys.stderr)
    first = catalog(before, handlers)
    result = compare(first, catalog(after, handlers, after=first), now)
    if output in ("json", "yaml"):
        print_data(as_data(result), output)
    else:
        print(as_markdown(result) if output == "markdown" else as_text(result))
    return int(exit_code and bool(result.sentences))
