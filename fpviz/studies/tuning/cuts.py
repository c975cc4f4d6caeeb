"""Which knobs are worth lowering together.

GPUMixer (Laguna, Wood, Singh and Bagchi, 2019) looks for connected operations whose arithmetic
outweighs the conversions at their border. With measured counts and costs for weights, the best
union of such sets is a minimum cut of the data-flow graph.
"""

from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import Any

import networkx as nx
from networkx.algorithms.flow import boykov_kolmogorov

from fpviz.compiler.frontend.source_model.model import Flow, type_of
from fpviz.studies.tuning.costs import CONVERT, SIMPLE, Item, kind_of
from fpviz.studies.tuning.space import Choice, Space

# Each knob that differs from the source is charged this share of the time, shared among all knobs,
# so that a patch leaves alone what makes no difference.
_CHARGE_FOR_CHANGES = 0.02
_UNITS = 10**9  # In the whole time. NetworkX's flows are exact only in integers.


def needed_costs(space: Space) -> set[Item]:
    return {
        (kind_of(operation.op), precision)
        for number in space.free
        for operation in space.knobs[number].operations
        for precision in (*space.types, "native")
        if space.can_be(number, precision)
    }


class Step:
    """From a `start`, the choice between two neighbouring precisions at each knob that has one."""

    def __init__(
        self, space: Space, costs: Mapping[Item, float], start: Choice, high: str, low: str
    ) -> None:
        self.space, self.start, self.high, self.low, self._costs = space, start, high, low, costs
        self.knobs = [
            n for n in space.free if space.precision(start, n) == high and space.can_be(n, low)
        ]
        whole = sum(self._cost(n, space.precision(start, n)) for n in space.free) or 1.0
        charge = _CHARGE_FOR_CHANGES / max(len(space.free), 1)
        self._gains = {}
        for number in self.knobs:
            written = space.knobs[number].precision
            saved = self._cost(number, high) - self._cost(number, low)
            due = charge if space.rounds(number) else charge / 4  # A new type reads best of all.
            self._gains[number] = saved / whole + due * ((written == low) - (written == high))
        self._borders: list[tuple[int, set[int], float, float]] = []
        for flow in space.graph.flows if low != "native" else ():
            readers = {knob for knob, _ in flow.readers} - {flow.source}
            if readers and not self._gains.keys().isdisjoint({flow.source, *readers}):
                weight = self._conversions(flow) * costs[CONVERT, low] / whole
                casts = len(flow.readers) if space.knobs[flow.source].precision == high else 0
                self._borders.append((flow.source, readers, weight, charge * casts / 2))

    def _cost(self, number: int, precision: str) -> float:
        space, knob, costs = self.space, self.space.knobs[number], self._costs
        seconds = sum(
            space.executions(each) * costs.get((kind_of(each.op), precision), 0.0)
            for each in knob.operations
        )
        # A load or a store is taken to cost what an addition of that width does.
        flows = space.graph.flows if knob.buffers else ()
        moves = (flow for flow in flows if number == flow.source or number in dict(flow.readers))
        return seconds + sum(map(self._conversions, moves)) * costs.get((SIMPLE, precision), 0.0)

    def _conversions(self, flow: Flow) -> float:
        counts = self.space.block_counts
        read = max(counts[block] for _, block in flow.readers)
        return flow.lanes * min(read, sum(counts[block] for block in flow.made_in) or read)

    def choice(self, lowered: Collection[int]) -> dict[int, str]:
        return {**self.start, **dict.fromkeys(lowered, self.low)}

    def _is_low(self, number: int, lowered: Collection[int]) -> bool:
        """By this step, or from the start."""
        if number in lowered:
            return True
        return type_of(self.space.precision(self.start, number)) in ("half", self.low)

    def rounding(self, lowered: frozenset[int]) -> frozenset[int]:
        """Those that add error: the operations, and the variables that are given wider values."""
        narrowing = {
            reader
            for source, readers, *_ in self._borders
            if not self._is_low(source, lowered)
            for reader in readers
        }
        return frozenset(n for n in lowered if self.space.rounds(n) or n in narrowing)

    def gain(self, lowered: Collection[int], conversions: float = 1.0) -> float:
        """The share of the time that the model expects these knobs to save."""
        added = self._border_cost(lowered) - self._border_cost(())
        return sum(self._gains[number] for number in lowered) - conversions * added

    def _border_cost(self, lowered: Collection[int]) -> float:
        side = partial(self._is_low, lowered=lowered)
        return sum(cost for at, ends, cost, _ in self._borders if {*map(side, ends)} - {side(at)})

    def cut(
        self,
        kept: Collection[int] = (),
        lowered: Collection[int] = (),
        penalties: Mapping[int, float] | None = None,
        conversions: float = 1.0,
    ) -> frozenset[int]:
        """The knobs to lower for the most gain, less penalties, with some already decided.

        `conversions` scales their cost.
        """
        network: Any = nx.DiGraph()
        network.add_nodes_from(("low", "high"))

        def node(number: int) -> Hashable:
            if self._is_low(number, lowered):
                return "low"
            return number if number in self._gains and number not in kept else "high"

        def link(tail: Hashable, head: Hashable, weight: float) -> None:
            """The weight is paid if the tail is low and the head is high."""
            if weight and tail not in (head, "high") and head != "low":
                before = network.get_edge_data(tail, head, {"capacity": 0})["capacity"]
                network.add_edge(tail, head, capacity=before + round(min(weight, 1e6) * _UNITS) + 1)

        for number in self.knobs:
            gain = self._gains[number] - (penalties or {}).get(number, 0.0)
            link("low", node(number), max(gain, 0))
            link(node(number), "high", max(-gain, 0))
        # However many readers have the other type, a value is converted once.
        for index, (source, readers, cost, clutter) in enumerate(self._borders):
            weight = conversions * cost + clutter
            link(node(source), ("widened", index), weight)
            link(("narrowed", index), node(source), weight)
            for reader in map(node, readers):
                link(("widened", index), reader, weight)
                link(reader, ("narrowed", index), weight)
        _, (low_side, _) = nx.minimum_cut(network, "low", "high", flow_func=boykov_kolmogorov)
        return frozenset(number for number in self.knobs if node(number) in low_side)

    def sets(self, lowered: Collection[int]) -> list[frozenset[int]]:
        """The connected parts, the least gainful first."""
        graph: Any = nx.Graph()
        graph.add_nodes_from(lowered)
        for source, readers, *_ in self._borders:
            nx.add_path(graph, [number for number in (source, *readers) if number in lowered])
        return sorted(map(frozenset, nx.connected_components(graph)), key=self.gain)
