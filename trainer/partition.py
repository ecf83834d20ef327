"""Splits a network into balanced, compact subgraphs around its most important stations."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from hazecast.arrays import Flags, Floats, Integers
from hazecast.errors import HazecastError
from hazecast.graph import Graph, canonical_order, distinct_points, station_graph
from hazecast.stations import Stations
from trainer import nodesort
from trainer.borders import refine
from trainer.centres import choose_centres
from trainer.moves import SizeLimits
from trainer.regions import grow

# How far a subgraph's size may lie from the mean. The first borders use less than all of it,
# which leaves the centres room to draw their neighbours in.
SIZE_SLACK = 0.2
_FIRST_SLACK = 0.15


@dataclass(frozen=True)
class Partition:
    """Stations split into subgraphs, which count from 0 by the importance of their centres."""

    subgraph: Integers  # [station]
    importance: Floats  # [station] NodeSort values, which sum to 1
    centre: Flags  # [station] true for one station of each subgraph
    neighbours: tuple[tuple[int, ...], ...]  # [subgraph] symmetric, and connected as a graph
    cut: float  # the share of the station graph's edges that join two subgraphs


def partition(stations: Stations, subgraphs: int) -> Partition:
    """Split stations into subgraphs. The result does not depend on the order they come in."""
    if not 1 <= subgraphs <= len(stations):
        raise HazecastError(
            f"The number of subgraphs must be from 1 to the number of stations "
            f"({len(stations):,}), but is {subgraphs:,}."
        )
    order = canonical_order(stations)
    stations = stations.take(order)
    graph, points = station_graph(stations), distinct_points(stations)
    importance = nodesort.importance(graph)
    subgraph, centre = _split(graph, points, importance, subgraphs)
    back = np.argsort(order)
    neighbours = _neighbours(graph, points, subgraph)
    return Partition(
        subgraph[back], importance[back], centre[back], neighbours, graph.cut(subgraph)
    )


def _split(graph: Graph, points: Floats, importance: Floats, count: int) -> tuple[Integers, Flags]:
    """The subgraph of each station, and which stations are centres."""
    mean = graph.size / count
    first, final = SizeLimits.around(mean, _FIRST_SLACK), SizeLimits.around(mean, SIZE_SLACK)
    region = grow(points, importance, count)
    region = refine(graph, points, region, np.zeros(graph.size, bool), first, rounds=8)
    chosen = choose_centres(graph, points, importance, region, final)
    region = refine(graph, points, chosen.region, chosen.pinned, final, rounds=4)

    centres = np.flatnonzero(chosen.centre)
    ranked = centres[np.argsort(-importance[centres], kind="stable")]
    return np.argsort(region[ranked])[region], chosen.centre


def _neighbours(graph: Graph, points: Floats, subgraph: Integers) -> tuple[tuple[int, ...], ...]:
    """Subgraphs that share an edge, and those with the nearest stations across a gap."""
    one, other = subgraph[graph.source], subgraph[graph.target]
    links = nx.empty_graph(int(subgraph.max()) + 1)
    links.add_edges_from(zip(one[one < other].tolist(), other[one < other].tolist(), strict=True))

    island = np.empty(len(links), int)
    for number, members in enumerate(nx.connected_components(links)):
        island[list(members)] = number
    links.add_edges_from(subgraph[pair].tolist() for pair in _bridges(points, island[subgraph]))
    return tuple(tuple(sorted(links[index])) for index in range(len(links)))


def _bridges(points: Floats, island: Integers) -> list[list[int]]:
    """The pairs of stations that join all islands over the least distance, by Prim's method."""
    bridges = []
    gap, across = np.full(len(points), np.inf), np.zeros(len(points), int)
    joined, apart = np.flatnonzero(island == 0), np.flatnonzero(island != 0)
    while len(apart):
        distance, nearest = KDTree(points[joined]).query(points[apart])
        closer = distance < gap[apart]
        gap[apart[closer]], across[apart[closer]] = distance[closer], joined[nearest[closer]]
        station = apart[gap[apart].argmin()]
        bridges.append([int(station), int(across[station])])
        joining = island[apart] == island[station]
        joined, apart = apart[joining], apart[~joining]
    return bridges


def default_subgraphs(stations: int) -> int:
    """About 150 stations each, as in the paper's network."""
    return max(round(stations / 150), 1)
