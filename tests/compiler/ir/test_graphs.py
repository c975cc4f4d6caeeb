"""Against networkx, on random graphs."""

import random

import networkx as nx
import pytest

from fpviz.compiler.ir.graphs import Graph


@pytest.fixture(params=range(25))
def both(request):
    draws, nodes = random.Random(request.param), range(12)
    edges = [(draws.choice(nodes), draws.choice(nodes)) for _ in range(draws.randint(5, 30))]
    edges = [edge for edge in edges if edge[1] != 0]  # As no block leads to the entry.
    theirs = nx.DiGraph()
    theirs.add_nodes_from(nodes)
    theirs.add_edges_from(edges)
    return Graph(edges, nodes), theirs


def test_the_questions_have_networkxs_answers(both):
    ours, theirs = both
    assert ours.postorder(*ours) == list(nx.dfs_postorder_nodes(theirs))
    assert ours.cyclic() == {node for cycle in nx.simple_cycles(theirs) for node in cycle}
    assert ours.descendants(0, avoiding={3}) == nx.descendants(theirs.subgraph({*ours} - {3}), 0)
    assert ours.reversed().reached([5, "other"]) == nx.ancestors(theirs, 5) | {5, "other"}
    assert ours.dominators(0) == {n: d for n, d in nx.immediate_dominators(theirs, 0).items() if n}
    live = Graph.of({node: ours[node] for node in ours.reached([0])})
    assert live.dominance_frontiers(0) == nx.dominance_frontiers(theirs, 0)
    islands = nx.weakly_connected_components(theirs)
    assert sorted(map(sorted, ours.islands())) == sorted(map(sorted, islands))


def test_parts_come_after_all_that_lead_to_them(both):
    ours, theirs = both
    parts = ours.in_order()
    strong = nx.strongly_connected_components(theirs)
    assert sorted(map(sorted, parts)) == sorted(map(sorted, strong))
    rank = {node: number for number, part in enumerate(parts) for node in part}
    assert all(rank[node] <= rank[to] for node, to in theirs.edges)


def test_a_long_chain_needs_no_deep_stack():
    count = 50_000
    chain = Graph((n, n + 1) for n in range(count))
    assert chain.postorder(0)[0] == count
    assert chain.in_order()[-1] == [count]
    assert chain.dominators(0)[count] == count - 1
