"""Cutting each subgraph into the areas whose means its neighbours may see."""

from collections.abc import Iterator

import numpy as np

from hazecast.areas import FEWEST_STATIONS, Area
from hazecast.errors import HazecastError
from hazecast.network import Network
from hazecast.stations import Stations

# One more than a mean needs, so that an area outlasts a silent station.
SMALLEST = FEWEST_STATIONS + 1
LARGEST = 9


def with_areas(network: Network) -> Network:
    stations, labels = network.stations, network.subgraph
    areas = tuple(
        Area.of(label, part)
        for label, neighbours in enumerate(network.neighbours)
        if neighbours and np.count_nonzero(labels == label) >= FEWEST_STATIONS
        for part in _clusters(stations.take(np.flatnonzero(labels == label)))
    )
    if not areas:
        raise HazecastError(
            f"--area-means needs two subgraphs or more, one of them with {FEWEST_STATIONS} "
            "stations: give other --subgraphs, or leave it out."
        )
    return network.model_copy(update={"areas": areas})


def _clusters(stations: Stations) -> Iterator[Stations]:
    """Cut across the longest axis, where that leaves the least spread, until parts are small."""
    count = len(stations)
    if count <= LARGEST:
        yield stations
        return
    points = stations.points() - stations.points().mean(axis=0)
    axis = np.linalg.eigh(points.T @ points).eigenvectors[:, -1]
    along = points @ axis * np.sign(axis[np.abs(axis).argmax()])
    order = np.argsort(along, kind="stable")
    sizes = np.arange(SMALLEST, count - SMALLEST + 1)
    explained = np.cumsum(along[order])[sizes - 1] ** 2 / (sizes * (count - sizes))
    # Among equal cuts, as of stations in one place, the most even.
    evenest = np.argsort(np.abs(2 * sizes - count), kind="stable")
    for part in np.split(order, [sizes[evenest][explained[evenest].round(6).argmax()]]):
        yield from _clusters(stations.take(part))
