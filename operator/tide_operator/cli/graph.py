"""`tide graph`."""

from typing import Annotated, Literal

from tide_operator.cli.offline import OUTPUT, Handlers, Namespace, Paths, left_out, open_catalog, print_data
from tide_operator.review.diagram import Names, whole


def graph(
    *paths: Paths,
    output: Annotated[Literal["text", "mermaid", "dot", "json", "yaml"], OUTPUT] = "text",
    namespace: Namespace = "default",
    handlers: Handlers = (),
) -> int:
    """Show which Reflexes wake which, and the loops among them."""
    found = open_catalog(paths, namespace, handlers)
    links = found.admitted.graph
    if output in ("json", "yaml"):
        edges = [edge._asdict() for edge in links.edges]
        data = {
            "reflexes": sorted(found.admitted.reflexes),
            "edges": edges,
            "cycles": links.cycles,
            "blind": links.blind,
        }
        print_data(data, output)
    elif output == "text":
        name = Names(found)
        print(whole(found).text() or "No Reflexes found.", *(f"loop: {name.loop(c)}" for c in links.cycles), sep="\n")
    else:
        print(whole(found).mermaid() if output == "mermaid" else whole(found).dot())
    return left_out(found.errors)
