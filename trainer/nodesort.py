"""NodeSort: PageRank steered by betweenness and damped by distance (STLLM-ECS, section 4.2)."""

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import spsolve_triangular

from hazecast.arrays import Floats, Integers
from hazecast.graph import Graph

GAMMA = 0.85
# Betweenness is exact up to this many stations, and sampled beyond so that its cost stays linear.
MOST_SOURCES = 512
# Sources are searched in batches of about this many (source, edge) pairs, which bounds memory.
_BATCH_EDGES = 500_000
# Each step of equation 7 shrinks the error by GAMMA or better, and 0.85 ** 170 is 1e-12.
_STEPS = 170


def importance(graph: Graph) -> Floats:
    """Each station's NodeSort value. They sum to 1."""
    return rank(transitions(graph, betweenness(graph)), damping(graph))


def betweenness(graph: Graph, most_sources: int = MOST_SOURCES) -> Floats:
    """Equation 4: the share of shortest paths through each station, summed over pairs of others."""
    lengths = graph.matrix()
    sources, stands_for = _sample_sources(lengths, most_sources)
    batch = max(1, _BATCH_EDGES // max(1, len(graph.km)))
    total = np.zeros(graph.size)
    for start in range(0, len(sources), batch):
        total += _dependencies(graph, lengths, sources[start : start + batch]).sum(axis=0)
    return total * stands_for / 2  # each pair was counted from both ends


def transitions(graph: Graph, centrality: Floats) -> csr_array:
    """Equation 5: [to, from] chances of a step, in proportion to the betweenness of its end."""
    # Many stations lie on no shortest path. Adding one path keeps the sum from being zero.
    pull = centrality[graph.target] + 1
    chance = pull / np.bincount(graph.source, pull, graph.size)[graph.source]
    return csr_array((chance, (graph.target, graph.source)), shape=(graph.size, graph.size))


def damping(graph: Graph) -> Floats:
    """Equation 6: γ / Σ 1/d, scaled into (0, γ] so that the median station gets γ / 2."""
    if not len(graph.km):
        return np.full(graph.size, GAMMA)
    remoteness = 1 / np.bincount(graph.target, 1 / graph.km, graph.size)
    return np.asarray(GAMMA * remoteness / (remoteness + np.median(remoteness)))


def rank(steps: csr_array, beta: Floats) -> Floats:
    """Equation 7: the fixed point of PR = β LK' PR + (1 - β) / N, scaled to sum to 1."""
    value = np.full(len(beta), 1 / len(beta))
    for _ in range(_STEPS):
        value = beta * (steps @ value) + (1 - beta) / len(beta)
    return np.asarray(value / value.sum())


def _sample_sources(lengths: csr_array, most: int) -> tuple[Integers, float]:
    """Sources spread evenly over the components, and how many stations each stands for."""
    by_component = np.argsort(connected_components(lengths)[1], kind="stable")
    count = min(most, len(by_component))
    stride = len(by_component) / count
    return by_component[((np.arange(count) + 0.5) * stride).astype(int)], stride


def _dependencies(graph: Graph, lengths: csr_array, sources: Integers) -> Floats:
    """[source, station] shares of the shortest paths from a source that pass through a station.

    Brandes' two sweeps are triangular systems once stations are numbered by distance from the
    source, so a whole batch is solved as one block-diagonal matrix without a Python loop.
    """
    distance = dijkstra(lengths, indices=sources)
    size = distance.size
    place = np.empty(distance.shape, np.int32)
    np.put_along_axis(place, distance.argsort(axis=1), np.arange(size).reshape(place.shape), 1)

    distance[np.isinf(distance)] = np.nan  # so that no edge out of reach compares equal
    via = distance.take(graph.source, axis=1) + graph.km
    on_a_path = np.flatnonzero(via == distance.take(graph.target, axis=1))
    row, edge = np.divmod(on_a_path, max(1, len(graph.km)))
    steps = (place[row, graph.target[edge]], place[row, graph.source[edge]])
    system = csc_array((np.full(len(edge), -1.0), steps), shape=(size, size))

    is_source = np.zeros(size)
    is_source[:: graph.size] = 1
    paths = spsolve_triangular(system, is_source, lower=True, unit_diagonal=True)
    per_path = np.divide(1, paths, out=np.zeros(size), where=paths > 0)
    onward = spsolve_triangular(system.T, per_path, lower=False, unit_diagonal=True)
    return np.asarray((paths * (onward - per_path) * (1 - is_source))[place])
