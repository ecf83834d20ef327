"""Gives each region a centre, and the centre its neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hazecast.arrays import Flags, Floats, Integers
from hazecast.graph import Graph
from trainer.moves import SizeLimits

# A centre keeps others out of its nearest stations, to this share of a region's size.
_ELBOW_ROOM = 0.25


@dataclass(frozen=True)
class Centres:
    """Regions after their centres have drawn their neighbours in."""

    region: Integers
    centre: Flags
    pinned: Flags  # the centres, and the neighbours that share their region


def choose_centres(
    graph: Graph, points: Floats, importance: Floats, region: Integers, limits: SizeLimits
) -> Centres:
    """Pick each region's most important station that is clear of other centres and keeps its edges.

    A region with no such station takes its most important one, with as many edges as fit.
    """
    region, load = region.copy(), np.bincount(region)
    links, tree = graph.matrix(), KDTree(points)
    room = max(1, int(_ELBOW_ROOM * graph.size / len(load)))
    centre, pinned, crowded = np.zeros((3, graph.size), bool)
    has_centre = np.zeros(len(load), bool)
    ranking = np.argsort(-importance, kind="stable").tolist()
    for choosy in (True, False):
        for station in ranking:
            home = region[station]
            if has_centre[home] or (choosy and crowded[station]):
                continue
            around = links.indices[links.indptr[station] : links.indptr[station + 1]]
            abroad = around[region[around] != home]
            joining = _those_who_fit(abroad[~pinned[abroad]], region, home, load, limits)
            if choosy and len(joining) < len(abroad):
                continue
            np.subtract.at(load, region[joining], 1)
            load[home] += len(joining)
            region[joining] = home
            has_centre[home] = centre[station] = pinned[station] = True
            pinned[around[region[around] == home]] = True
            crowded[tree.query(points[station], k=room)[1]] = True
    return Centres(region, centre, pinned)


def _those_who_fit(
    stations: Integers, region: Integers, target: int, load: Integers, limits: SizeLimits
) -> list[int]:
    """As many of the stations as can move to the target region within the size limits."""
    spare = {int(home): int(load[home]) - limits.fewest for home in region[stations]}
    fitting = []
    for station, home in zip(stations.tolist(), region[stations].tolist(), strict=True):
        if spare[home] > 0:
            spare[home] -= 1
            fitting.append(station)
    return fitting[: limits.most - load[target]]
