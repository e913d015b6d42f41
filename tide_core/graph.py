"""Which reflexes can wake which, and the loops among them.

Reflexes are joined through a node for each topic, so a signal with many senders and many listeners costs their
sum and not their product.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from tide_core.compiled import Compiled, Topic

MAX_CYCLES = 20  # reported for one tangle

_Hub = tuple[str | None, str, str, str | None]  # identity, kind, name, op
_Node = str | _Hub
_Links = dict[_Node, list[_Node]]


class Edge(NamedTuple):
    source: str
    target: str
    kind: str  # write, signal or run
    name: str  # the entity, the signal or the source's id


class Graph:
    def __init__(self, reflexes: Iterable[Compiled] = ()) -> None:
        self._reflexes = {compiled.reflex.id: compiled for compiled in reflexes}

    @cached_property
    def edges(self) -> list[Edge]:
        return [edge for id in sorted(self._reflexes) for edge in self.edges_from(id)]

    @cached_property
    def blind(self) -> list[str]:
        """Reflexes whose effect declares neither `writes` nor `emits`, so that a loop through it goes unseen."""
        return sorted(id for id, compiled in self._reflexes.items() if compiled.blind)

    @cached_property
    def tangles(self) -> list[list[str]]:
        """Groups of reflexes in which each can wake all the others. Every reflex on a loop is in one."""
        groups = (sorted(node for node in group if isinstance(node, str)) for group in _components(self._links))
        return sorted(groups)

    @cached_property
    def cycles(self) -> list[list[str]]:
        """Loops, each from its least id, which is not repeated at the end. At most MAX_CYCLES for a tangle."""
        return sorted(cycle for tangle in self.tangles for cycle in self.among(tangle)._cover())

    def among(self, ids: Iterable[str]) -> "Graph":
        return Graph(self._reflexes[id] for id in ids)

    def edges_from(self, id: str) -> list[Edge]:
        hubs = (hub for hub in self._links.get(id, ()) if not isinstance(hub, str))
        return sorted({Edge(id, str(target), hub[1], hub[2]) for hub in hubs for target in self._links[hub]})

    def downstream(self, ids: Iterable[str]) -> list[str]:
        """All that these can wake, nearest first."""
        seen: set[_Node] = set()
        queue: list[_Node] = list(ids)
        first = len(queue)
        for node in queue:
            fresh = [target for target in self._links.get(node, ()) if target not in seen]
            seen.update(fresh)
            queue += fresh
        return [node for node in queue[first:] if isinstance(node, str)]

    def upstream(self, ids: Iterable[str]) -> list[str]:
        """Those that wake one of these directly."""
        targets = set(ids)
        hubs = {hub for hub, heard in self._links.items() if not isinstance(hub, str) and targets.intersection(heard)}
        return [id for id in self._reflexes if hubs.intersection(self._links.get(id, ()))]

    def wakes(self, source: str, target: str) -> bool:
        return any(target in self._links[hub] for hub in self._links.get(source, ()))

    def cycle_through(self, id: str) -> list[str]:
        """The shortest loop from this reflex, or an empty list."""
        return self._path(id, id)

    @cached_property
    def _links(self) -> _Links:
        links: _Links = defaultdict(list)
        for id in sorted(self._reflexes):
            identity = self._reflexes[id].reflex.identity
            for kind, name, op in self._reflexes[id].watches:
                links[identity, kind, name, op].append(id)
        for id, compiled in self._reflexes.items():
            identity = compiled.reflex.identity
            hubs: list[_Hub] = [(identity, "run", id, None)]
            for topic in compiled.causes:
                hubs += [(identity, topic.kind, topic.name, op) for op in _heard_as(topic)]
            if heard := {hub for hub in hubs if hub in links}:
                links[id] = [*sorted(heard, key=str)] if len(heard) > 1 else [*heard]
        return dict(links)

    def _path(self, start: str, goal: str) -> list[str]:
        """The shortest way from `start` to `goal`, without `goal`."""
        came_from: dict[_Node, _Node] = {}
        queue: deque[_Node] = deque([start])
        while queue and goal not in came_from:
            node = queue.popleft()
            for target in self._links.get(node, ()):
                if target not in came_from:
                    came_from[target] = node
                    queue.append(target)
        if goal not in came_from:
            return []
        path = [came_from[goal]]
        while path[-1] != start:
            path.append(came_from[path[-1]])
        return [node for node in reversed(path) if isinstance(node, str)]

    def _cover(self) -> list[list[str]]:
        """For one tangle: short loops that take in every reflex, and then every edge, as far as the bound allows."""
        cycles: list[list[str]] = []
        nodes: set[str] = set()
        steps: set[tuple[str, str]] = set()
        by_node = (self.cycle_through(id) for id in self._reflexes if id not in nodes)
        by_edge = (
            [source] if source == target else [source, *self._path(target, source)]
            for id in self._reflexes
            for source, target, _, _ in self.edges_from(id)
            if (source, target) not in steps
        )
        for cycle in chain(by_node, by_edge):
            nodes.update(cycle)
            steps.update(pairwise([*cycle, cycle[0]]))
            least = cycle.index(min(cycle))
            cycles.append(cycle[least:] + cycle[:least])
            if len(cycles) == MAX_CYCLES:
                break
        return cycles


def spell(cycle: list[str]) -> str:
    """`a → b → a`, with the middle of a long loop left out."""
    names = cycle if len(cycle) <= 10 else [*cycle[:8], f"({len(cycle) - 9} more)", cycle[-1]]
    return " → ".join([*names, cycle[0]])


def _heard_as(topic: Topic) -> tuple[str | None, ...]:
    """The `op` of every trigger that this can meet."""
    if topic.kind != "write":
        return (None,)
    return (None, topic.op) if topic.op else (None, "insert", "update", "delete")


def _components(links: _Links) -> Iterator[list[_Node]]:
    """Tarjan's strongly connected components of more than one node, without recursion."""
    finished = len(links)
    low: dict[_Node, int] = {}
    open_nodes: list[_Node] = []
    for root in links:
        if root in low:
            continue
        low[root] = 0
        open_nodes.append(root)
        trail = [(root, iter(links[root]), 0)]
        while trail:
            node, targets, place = trail[-1]
            for target in targets:
                if target not in links:
                    continue
                if target not in low:
                    low[target] = len(open_nodes)
                    trail.append((target, iter(links[target]), len(open_nodes)))
                    open_nodes.append(target)
                    break
                low[node] = min(low[node], low[target])
            else:
                trail.pop()
                if low[node] < place:
                    low[trail[-1][0]] = min(low[trail[-1][0]], low[node])
                    continue
                group = open_nodes[place:]
                del open_nodes[place:]
                for member in group:
                    low[member] = finished
                if len(group) > 1:
                    yield group
