"""The undirected graph that links each station to its nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hazecast.arrays import Floats, Integers
from hazecast.stations import EARTH_RADIUS_KM, Stations

NEIGHBOURS = 8
# Shortest paths and inverse distances both need a positive length between co-located stations.
SHORTEST_EDGE_KM = 0.1
_SPREAD_KM = 1e-5
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Graph:
    """Edges between `size` stations. Each is listed once in either direction."""

    size: int
    source: Integers
    target: Integers
    km: Floats

    def matrix(self) -> csr_array:
        """[station, station] edge lengths in km."""
        return csr_array((self.km, (self.source, self.target)), shape=(self.size, self.size))

    def cut(self, group: Integers) -> float:
        """The share of edges whose ends lie in different groups."""
        return float(np.mean(group[self.source] != group[self.target])) if len(self.km) else 0.0


def station_graph(stations: Stations, neighbours: int = NEIGHBOURS) -> Graph:
    """Link two stations when either is among the other's nearest, by great-circle distance."""
    size = len(stations)
    order = canonical_order(stations)
    points = distinct_points(stations)[order]
    # Rank 1 is the station itself, since no two points are the same.
    count = min(neighbours + 1, size)
    found = KDTree(points).query(points, k=range(1, count + 1))[1][:, 1:]
    one, other = np.repeat(order, count - 1), order[found.ravel()]
    source, target = np.divmod(np.union1d(one * size + other, other * size + one), size)

    true_points = stations.points()
    chord = np.linalg.norm(true_points[source] - true_points[target], axis=1)
    km = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))
    return Graph(size, source, target, np.maximum(km, SHORTEST_EDGE_KM))


def canonical_order(stations: Stations) -> Integers:
    """An order that does not depend on how the stations were listed, to break ties by."""
    return np.lexsort((np.array(stations.ids), stations.lon, stations.lat))


def distinct_points(stations: Stations) -> Floats:
    """[station, 3] positions in km, with co-located stations set centimetres apart on a spiral.

    Left on one spot, a crowd would all link to the same few of its members, and a search for
    neighbours among them would take quadratic time.
    """
    points = stations.points()
    spot = np.unique(points.round(6), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((np.array(stations.ids), spot))
    rank = np.empty(len(stations))
    rank[order] = np.arange(len(stations)) - np.searchsorted(spot[order], spot[order])

    lon = np.radians(stations.lon)
    east = np.stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)], -1)
    north = np.cross(points / EARTH_RADIUS_KM, east)
    radius, angle = _SPREAD_KM * np.sqrt(rank)[:, None], _GOLDEN_ANGLE * rank[:, None]
    return np.asarray(points + radius * (np.cos(angle) * east + np.sin(angle) * north))
