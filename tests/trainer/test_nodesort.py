import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecast.graph import Graph, station_graph
from hazecast.stations import Stations
from trainer import nodesort


def graph_of(size, edges):
    one, other, km = (np.array(column) for column in zip(*edges, strict=True))
    return Graph(size, np.r_[one, other], np.r_[other, one], np.r_[km, km].astype(float))


def scattered(size):
    lat, lon = np.random.default_rng(0).uniform(0, 10, (2, size))
    return station_graph(Stations(tuple(map(str, range(size))), lat, lon))


def networkx_betweenness(graph):
    peer = nx.from_scipy_sparse_array(graph.matrix())
    found = nx.betweenness_centrality(peer, weight="weight", normalized=False)
    return [found[station] for station in range(graph.size)]


CHAIN = graph_of(4, [(0, 1, 1), (1, 2, 2), (2, 3, 4)])


def test_betweenness_counts_the_pairs_on_either_side_of_a_station():
    assert nodesort.betweenness(CHAIN).tolist() == [0, 2, 2, 0]


def test_betweenness_agrees_with_networkx_across_batches(monkeypatch):
    graph = scattered(80)
    monkeypatch.setattr(nodesort, "_BATCH_EDGES", 7 * len(graph.km))
    np.testing.assert_allclose(nodesort.betweenness(graph), networkx_betweenness(graph))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.dictionaries(
        st.sampled_from([(one, other) for one in range(12) for other in range(one)]),
        st.integers(1, 2),
        min_size=1,
    )
)
def test_betweenness_agrees_with_networkx_on_tied_paths_and_separate_components(lengths):
    graph = graph_of(12, [(*pair, km) for pair, km in lengths.items()])
    np.testing.assert_allclose(nodesort.betweenness(graph), networkx_betweenness(graph), atol=1e-9)


def test_sampled_betweenness_is_near_the_exact_one():
    graph = scattered(400)
    exact, sampled = nodesort.betweenness(graph), nodesort.betweenness(graph, most_sources=100)
    assert sampled.sum() == pytest.approx(exact.sum(), rel=0.05)
    assert np.corrcoef(exact, sampled)[0, 1] > 0.9


def test_a_step_favours_the_neighbour_with_more_betweenness():
    steps = nodesort.transitions(CHAIN, np.array([0.0, 2, 2, 0])).toarray()
    assert steps[:, 1].tolist() == [0.25, 0, 0.75, 0]
    np.testing.assert_allclose(steps.sum(axis=0), 1)


def test_steps_are_even_where_no_neighbour_has_betweenness():
    triangle = graph_of(3, [(0, 1, 1), (1, 2, 1), (0, 2, 1)])
    assert nodesort.transitions(triangle, np.zeros(3)).toarray()[:, 0].tolist() == [0, 0.5, 0.5]


def test_damping_grows_with_remoteness_whatever_the_unit_of_distance():
    remoteness = np.array([1, 2 / 3, 4 / 3, 4])
    expected = 0.85 * remoteness / (remoteness + 7 / 6)
    in_metres = Graph(4, CHAIN.source, CHAIN.target, CHAIN.km * 1000)
    np.testing.assert_allclose(nodesort.damping(CHAIN), expected)
    np.testing.assert_allclose(nodesort.damping(in_metres), expected)


def test_rank_solves_equation_7():
    graph = scattered(40)
    steps, beta = nodesort.transitions(graph, nodesort.betweenness(graph)), nodesort.damping(graph)
    solved = np.linalg.solve(np.eye(40) - np.diag(beta) @ steps.toarray(), (1 - beta) / 40)
    np.testing.assert_allclose(nodesort.rank(steps, beta), solved / solved.sum())


def test_rank_with_even_steps_and_constant_damping_is_pagerank():
    graph = scattered(40)
    peer = nx.from_scipy_sparse_array(graph.matrix())
    expected = nx.pagerank(peer, weight=None, tol=1e-13, max_iter=500)
    found = nodesort.rank(nodesort.transitions(graph, np.zeros(40)), np.full(40, 0.85))
    np.testing.assert_allclose(found, [expected[station] for station in range(40)])


def test_the_station_that_joins_two_towns_is_the_most_important():
    towns = [(0, 1, 1), (1, 2, 1), (0, 2, 1), (4, 5, 1), (5, 6, 1), (4, 6, 1)]
    roads = [(station, 3, 20) for station in (0, 1, 2, 4, 5, 6)]
    assert nodesort.importance(graph_of(7, towns + roads)).argmax() == 3
