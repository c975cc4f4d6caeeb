"""Directed graphs of any nodes, on rustworkx. networkx would add 0.1 s to every start."""

from collections.abc import Collection, Hashable, Iterable, Iterator, KeysView, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import chain, pairwise
from typing import Generic, Self, TypeVar

import rustworkx as rx

from fpviz.compiler.ir.walks import reachable

Node = TypeVar("Node", bound=Hashable)


class Graph(Generic[Node]):
    """Nodes and edges keep the order in which they were added."""

    def __init__(self, edges: Iterable[tuple[Node, Node]] = (), nodes: Iterable[Node] = ()) -> None:
        self._after: dict[Node, dict[Node, None]] = {node: {} for node in nodes}
        self.add(edges)

    @classmethod
    def of(cls, successors: Mapping[Node, Iterable[Node]]) -> Self:
        return cls(((node, to) for node, after in successors.items() for to in after), successors)

    def add(self, edges: Iterable[tuple[Node, Node]] = (), nodes: Iterable[Node] = ()) -> None:
        for node in nodes:
            self._after.setdefault(node, {})
        for source, target in edges:
            self._after.setdefault(source, {})[target] = None
            self._after.setdefault(target, {})

    def join(self, nodes: Sequence[Node]) -> None:
        """Each then leads to all the others."""
        self.add(chain(pairwise(nodes), pairwise(nodes[::-1])), nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._after)

    def __contains__(self, node: object) -> bool:
        return node in self._after

    def __getitem__(self, node: Node) -> KeysView[Node]:
        """Its successors."""
        return self._after[node].keys()

    def edges(self) -> Iterator[tuple[Node, Node]]:
        return ((node, to) for node, after in self._after.items() for to in after)

    def reversed(self) -> "Graph[Node]":
        return Graph(((to, node) for node, to in self.edges()), self)

    def descendants(self, *starts: Node, avoiding: Collection[Node] = ()) -> set[Node]:
        """A start is among them only if a path leads back to it. No path enters those avoided."""

        def following(node: Node) -> Iterator[Node]:
            return (to for to in self._after[node] if to not in avoiding)

        return set(reachable(chain.from_iterable(map(following, starts)), following))

    def reached(self, starts: Iterable[Node]) -> set[Node]:
        """The starts, which need not be in the graph, and their descendants."""
        return set(reachable(starts, lambda node: self._after.get(node, ())))

    def postorder(self, *starts: Node) -> list[Node]:
        """Of a depth-first search, which takes each node's edges in their order."""
        order, seen = [], set()
        for start in (each for each in starts if each not in seen):
            seen.add(start)
            path = [(start, iter(self._after[start]))]
            while path:
                for node in path[-1][1]:
                    if node not in seen:
                        seen.add(node)
                        path.append((node, iter(self._after[node])))
                        break
                else:
                    order.append(path.pop()[0])
        return order

    def cyclic(self) -> set[Node]:
        """The nodes that lie on a cycle."""
        cycles = (part for part in self._strong_parts() if len(part) > 1)
        return {node for node in self if node in self[node]}.union(*cycles)

    def in_order(self) -> list[list[Node]]:
        """The strongly connected parts, each after all that lead to it."""
        parts = self._strong_parts()
        home = {node: number for number, part in enumerate(parts) for node in part}
        sorter = TopologicalSorter({home[node]: () for node in self})
        for node, to in self.edges():
            if home[node] != home[to]:
                sorter.add(home[to], home[node])
        return [parts[number] for number in sorter.static_order()]

    def islands(self) -> list[set[Node]]:
        """The parts that edges join, whichever way they point."""
        graph, _ = self._indexed()
        return [{graph[n] for n in part} for part in rx.weakly_connected_components(graph)]

    def dominators(self, entry: Node) -> dict[Node, Node]:
        """The immediate one of each other node that the entry leads to."""
        graph, index = self._indexed()
        found = rx.immediate_dominators(graph, index[entry])
        return {graph[node]: graph[found[node]] for node in sorted(found) if node != index[entry]}

    def dominance_frontiers(self, entry: Node) -> dict[Node, set[Node]]:
        """The entry must lead to every node."""
        graph, index = self._indexed()
        found = rx.dominance_frontiers(graph, index[entry])
        return {graph[node]: {graph[n] for n in found[node]} for node in sorted(found)}

    def _strong_parts(self) -> list[list[Node]]:
        graph, _ = self._indexed()
        return [[graph[n] for n in part] for part in rx.strongly_connected_components(graph)]

    def _indexed(self) -> tuple["rx.PyDiGraph[Node, None]", dict[Node, int]]:
        graph: rx.PyDiGraph[Node, None] = rx.PyDiGraph()
        index = dict(zip(self, graph.add_nodes_from(list(self)), strict=True))
        graph.add_edges_from_no_data([(index[node], index[to]) for node, to in self.edges()])
        return graph, index
