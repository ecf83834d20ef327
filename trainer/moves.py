"""Fiduccia-Mattheyses search: moves clusters of stations between regions, even at a loss."""

import heapq
from dataclasses import dataclass
from math import ceil, dist, floor

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hazecast.arrays import Flags, Floats, Integers

# How many moves a search makes past its best point before it gives up.
_PATIENCE = 25
_MOST_SEARCHES = 3


@dataclass(frozen=True)
class SizeLimits:
    """The fewest and the most stations that a region may have."""

    fewest: int
    most: int

    @classmethod
    def around(cls, mean: float, slack: float) -> "SizeLimits":
        """Within `slack` times the mean size, or as near as whole stations allow."""
        fewest = min(ceil(mean * (1 - slack)), floor(mean))
        return cls(fewest, max(floor(mean * (1 + slack)), ceil(mean)))


@dataclass(frozen=True)
class Clusters:
    """Groups of stations that move as one."""

    links: csr_array  # [cluster, cluster] the number of edges between them
    size: Integers
    position: Floats  # scaled so that a squared distance of 1 costs a station one cut edge
    pinned: Flags


class Mover:
    """Lowers the cut edges plus the squared distances from stations to their region's middle."""

    def __init__(
        self, clusters: Clusters, region: Integers, middle: KDTree, limits: SizeLimits
    ) -> None:
        self._clusters, self._limits = clusters, limits
        self._nearest = middle.query(clusters.position)[1]
        # The search reads single items, which lists do several times faster than arrays.
        self._region: list[int] = region.tolist()
        self._load: list[int] = np.bincount(region, clusters.size).astype(int).tolist()
        self._size: list[int] = clusters.size.tolist()
        self._middle: list[list[float]] = middle.data.tolist()
        self._position: list[list[float]] = clusters.position.tolist()
        self._start: list[int] = clusters.links.indptr.tolist()
        self._other: list[int] = clusters.links.indices.tolist()
        self._edges: list[int] = clusters.links.data.tolist()

    def improve(self) -> Integers:
        """The region of each cluster, after searching until nothing more is gained."""
        for _ in range(_MOST_SEARCHES):
            if not self._search():
                break
        return np.array(self._region)

    def _search(self) -> bool:
        """Make the cheapest move again and again, then go back to the best point on the way."""
        settled = set(np.flatnonzero(self._clusters.pinned).tolist())
        offers = {cluster: self._best_move(cluster) for cluster in self._on_border()}
        queue = [(*move, cluster) for cluster, move in offers.items() if move]
        heapq.heapify(queue)
        # Moves that a full or a spent region has blocked, to try again when its size changes.
        blocked: dict[int, list[tuple[float, int, int]]] = {}
        undo: list[tuple[int, int]] = []
        cost = 0.0
        gained = False
        while queue and len(undo) < _PATIENCE:
            change, target, cluster = entry = heapq.heappop(queue)
            if cluster in settled or offers[cluster] != (change, target):
                continue
            if (obstacle := self._obstacle(cluster, target)) is not None:
                blocked.setdefault(obstacle, []).append(entry)
                continue
            home = self._region[cluster]
            self._move(cluster, target)
            settled.add(cluster)
            undo.append((cluster, home))
            cost += change
            if cost < -1e-9:
                cost, undo, gained = 0.0, [], True
            for waiting in blocked.pop(home, []) + blocked.pop(target, []):
                heapq.heappush(queue, waiting)
            for other in self._other[self._start[cluster] : self._start[cluster + 1]]:
                if other not in settled:
                    offers[other] = move = self._best_move(other)
                    if move:
                        heapq.heappush(queue, (*move, other))
        for cluster, home in undo:
            self._move(cluster, home)
        return gained

    def _on_border(self) -> list[int]:
        """Clusters that touch another region, or have no links and lie nearer to another."""
        region, links = np.array(self._region), self._clusters.links
        degree = np.diff(links.indptr)
        owner = np.arange(len(region)).repeat(degree)
        border = (degree == 0) & (self._nearest != region)
        border[owner[region[owner] != region[links.indices]]] = True
        return list(np.flatnonzero(border & ~self._clusters.pinned).tolist())

    def _best_move(self, cluster: int) -> tuple[float, int] | None:
        """The change in cost and the target of a cluster's cheapest move."""
        edges_to: dict[int, int] = {}
        for link in range(self._start[cluster], self._start[cluster + 1]):
            region = self._region[self._other[link]]
            edges_to[region] = edges_to.get(region, 0) + self._edges[link]
        if not edges_to:
            edges_to[int(self._nearest[cluster])] = 0
        home, size, position = self._region[cluster], self._size[cluster], self._position[cluster]
        kept = edges_to.pop(home, 0)
        if not edges_to:
            return None
        staying = size * dist(position, self._middle[home]) ** 2 - kept
        return min(
            (size * dist(position, self._middle[target]) ** 2 - edges - staying, target)
            for target, edges in edges_to.items()
        )

    def _obstacle(self, cluster: int, target: int) -> int | None:
        """The region whose size limit forbids a move, if any."""
        home, size = self._region[cluster], self._size[cluster]
        if self._load[target] + size > self._limits.most:
            return target
        return home if self._load[home] - size < self._limits.fewest else None

    def _move(self, cluster: int, target: int) -> None:
        self._load[self._region[cluster]] -= self._size[cluster]
        self._load[target] += self._size[cluster]
        self._region[cluster] = target
