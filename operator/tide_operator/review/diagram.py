"""Which Reflexes wake which, as text, Mermaid or DOT."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from tide_core.graph import Edge, spell
from tide_core.schedule import describe
from tide_operator.review.catalog import Catalog
from tide_operator.review.findings import printable

Look = Literal["", "added", "removed", "changed", "loop", "intake"]

_COLOURS = {"added": "#2da44e", "removed": "#cf222e", "changed": "#bf8700", "loop": "#cf222e", "intake": "#0969da"}
_ARROWS = {"added": "==>", "removed": "-.->", "loop": "==>"}


class Box(NamedTuple):
    title: str
    caption: str = ""
    look: Look = ""


class Arrow(NamedTuple):
    source: str
    target: str
    label: str
    look: Look = ""


@dataclass(slots=True)
class Diagram:
    boxes: dict[str, Box] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)

    def mermaid(self) -> str:
        node = {id: f"n{number}" for number, id in enumerate(self.boxes)}
        lines = ["flowchart LR"]
        for id, box in self.boxes.items():
            text = "<br>".join(_mermaid(part) for part in (box.title, box.caption) if part)
            lines.append(f'  {node[id]}["{text}"]' + (f":::{box.look}" if box.look else ""))
        for source, target, label, look in self.arrows:
            lines.append(f'  {node[source]} {_ARROWS.get(look, "-->")}|"{_mermaid(label)}"| {node[target]}')
        for used in sorted({box.look for box in self.boxes.values()} - {""}):
            lines.append(f"  classDef {used} stroke:{_COLOURS[used]},stroke-width:3px")
        return "\n".join(lines)

    def dot(self) -> str:
        def colour(look: Look) -> str:
            return f', color="{_COLOURS[look]}"' if look else ""

        lines = ["digraph tide {", "  rankdir=LR;", "  node [shape=box];"]
        for id, box in self.boxes.items():
            lines.append(f"  {_dot(id)} [label={_dot(box.title, box.caption)}{colour(box.look)}];")
        for source, target, label, look in self.arrows:
            lines.append(f"  {_dot(source)} -> {_dot(target)} [label={_dot(label)}{colour(look)}];")
        return "\n".join([*lines, "}"])

    def text(self) -> str:
        wakes = defaultdict(list)
        for arrow in self.arrows:
            wakes[arrow.source].append(f"  → {self.boxes[arrow.target].title} ({arrow.label})")
        lines = (line for id, box in self.boxes.items() for line in (f"{box.title}: {box.caption}", *wakes[id]))
        return "\n".join(map(printable, lines))


def _mermaid(text: str) -> str:
    """Every character that Mermaid, its Markdown or HTML could act on, as an entity."""
    short = printable(text if len(text) <= 80 else text[:79] + "…")
    return re.sub(r"[^A-Za-z0-9 ,./():-]|(?<![0-9]):", lambda char: f"#{ord(char[0])};", short)


def _dot(*lines: str) -> str:
    return '"' + "\\n".join(re.sub(r'["\\]', r"\\\g<0>", printable(line)) for line in lines if line) + '"'


def label_of(edge: Edge) -> str:
    return "run" if edge.kind == "run" else f"{edge.kind} {edge.name}"


class Names:
    """Names without their namespace, when all have the same one."""

    def __init__(self, *catalogs: Catalog) -> None:
        self.shared = len({manifest.namespace for found in catalogs for manifest in found.objects}) == 1

    def __call__(self, id: str) -> str:
        return id.partition("/")[2] if self.shared else id

    def loop(self, cycle: list[str]) -> str:
        return spell([self(id) for id in cycle])


def whole(found: Catalog) -> Diagram:
    """Every Reflex, and the Intakes that feed them."""
    graph, name, diagram = found.admitted.graph, Names(found), Diagram()
    looping = {id for tangle in graph.tangles for id in tangle}
    steps = {step for cycle in graph.cycles for step in pairwise([*cycle, cycle[0]])}
    doors = defaultdict(list)
    for id, intake in sorted(found.intakes.items()):
        namespace, _, own = id.partition("/")
        source = "webhook" if intake.webhook else "Postgres outbox"
        diagram.boxes[f"intake/{id}"] = Box(f"Intake {name(id)}", source, "intake")
        doors[namespace, intake.signal_of(own)].append(f"intake/{id}")
    for id, compiled in sorted(found.admitted.reflexes.items()):
        reflex = compiled.reflex
        caption = describe(reflex.trigger)
        if reflex.trigger.fact and reflex.trigger.fact.run:
            caption = caption.replace(f"{reflex.identity}/", "", 1)
        marks = [word for word, on in (("suspended", not reflex.enabled), ("blind", compiled.blind)) if on]
        caption += f" ({', '.join(marks)})" if marks else ""
        diagram.boxes[id] = Box(name(id), caption, "loop" if id in looping else "")
        for topic in sorted(compiled.watches):
            if topic.kind != "run":
                feeding = doors[str(reflex.identity), topic.name if topic.kind == "signal" else None]
                diagram.arrows += [Arrow(door, id, f"{topic.kind} {topic.name}") for door in feeding]
    for edge in graph.edges:
        diagram.arrows.append(Arrow(edge.source, edge.target, label_of(edge), "loop" if edge[:2] in steps else ""))
    return diagram
