"""Moves the borders between regions to where they cut few edges.

Stations merge into ever larger clusters, and borders move at every scale from the largest down,
because a town changes sides as a whole where none of its stations would alone.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hazecast.arrays import Flags, Floats, Integers
from hazecast.graph import Graph
from trainer.moves import Clusters, Mover, SizeLimits
from trainer.regions import middles

# What scatter costs against cut edges. Without it, a region could trail far along a chain of towns.
_COMPACTNESS = 0.3
# Clusters stay small enough to change sides within the size limits.
_LARGEST_CLUSTER = 0.25
_LEAST_SHRINKAGE = 0.9


def refine(
    graph: Graph, points: Floats, region: Integers, pinned: Flags, limits: SizeLimits, rounds: int
) -> Integers:
    """Regions that cut fewer edges. Pinned stations stay, and no move breaks the size limits."""
    links = csr_array(graph.matrix() > 0, dtype=int)
    for seed in range(rounds):
        middle = middles(points, region)
        share = graph.size / len(middle)
        scatter = np.bincount(region, ((points - middle[region]) ** 2).sum(axis=1)) / share
        # A border is as long as the root of its region's size, so this keeps the two costs level.
        scale = np.sqrt(_COMPACTNESS / np.sqrt(share) / max(np.median(scatter), 1e-12))
        stations = Clusters(links, np.ones(graph.size, int), points * scale, pinned)
        rng = np.random.default_rng(seed)
        region = _refine_level(stations, region, KDTree(middle * scale), limits, rng)
    return region


def _refine_level(
    clusters: Clusters,
    region: Integers,
    middle: KDTree,
    limits: SizeLimits,
    rng: np.random.Generator,
) -> Integers:
    parent = _pair_up(clusters, region, _LARGEST_CLUSTER * limits.most, rng)
    count = parent.max() + 1
    if count < _LEAST_SHRINKAGE * len(region):
        coarse = np.empty(count, int)
        coarse[parent] = region
        region = _refine_level(_merge(clusters, parent), coarse, middle, limits, rng)[parent]
    return Mover(clusters, region, middle, limits).improve()


def _pair_up(
    clusters: Clusters, region: Integers, largest: float, rng: np.random.Generator
) -> Integers:
    """Number the clusters so that tightly linked pairs within a region share a number."""
    links, size = clusters.links.tocoo(), clusters.size
    one, other = links.row, links.col
    allowed = (one < other) & (region[one] == region[other]) & (size[one] + size[other] <= largest)
    one, other = one[allowed], other[allowed]
    # The noise gives each round other clusters, and so other moves to try.
    tightness = links.data[allowed] ** 2 / (size[one] * size[other]) * rng.uniform(1, 2, len(one))
    order = np.argsort(-tightness)

    parent, single = list(range(len(size))), [True] * len(size)
    for first, second in zip(one[order].tolist(), other[order].tolist(), strict=True):
        if single[first] and single[second]:
            single[first] = single[second] = False
            parent[second] = first
    return np.unique(parent, return_inverse=True)[1]


def _merge(clusters: Clusters, parent: Integers) -> Clusters:
    size = np.bincount(parent, clusters.size).astype(int)
    links = clusters.links.tocoo()
    one, other = parent[links.row], parent[links.col]
    between = one != other
    moments = [np.bincount(parent, axis * clusters.size) for axis in clusters.position.T]
    return Clusters(
        csr_array((links.data[between], (one[between], other[between])), shape=(len(size),) * 2),
        size,
        np.stack(moments, -1) / size[:, None],
        np.bincount(parent, clusters.pinned) > 0,
    )
