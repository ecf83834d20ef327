"""Grows compact regions of equal size from the most important stations."""

import numpy as np
from scipy.spatial import KDTree

from hazecast.arrays import Floats, Integers

_MOST_ROUNDS = 30
# A region in a plane borders six others on average.
_TRADING_PARTNERS = 7


def grow(points: Floats, importance: Floats, count: int) -> Integers:
    """The region of each station. Sizes differ by one at most."""
    members = _claim(points, importance, count)
    if 1 < count < len(points):
        _settle(points, members)
    region = np.empty(len(points), int)
    for index, stations in enumerate(members):
        region[stations] = index
    return region


def middles(points: Floats, group: Integers) -> Floats:
    """[group, 3] the mean position of each group."""
    sums = np.stack([np.bincount(group, axis) for axis in points.T], -1)
    return np.asarray(sums / np.bincount(group)[:, None])


def _claim(points: Floats, importance: Floats, count: int) -> list[Integers]:
    """In turn, the most important free station claims its share of the nearest free ones."""
    free = np.argsort(-importance, kind="stable")
    members: list[Integers] = []
    for left in range(count, 0, -1):
        share = len(free) // left
        if share == 1:
            members.append(free[:1])
            free = free[1:]
            continue
        offset = points[free] - points[free[0]]
        nearest = np.argpartition(np.einsum("ij,ij->i", offset, offset), share - 1)[:share]
        members.append(np.sort(free[nearest]))
        free = np.delete(free, nearest)
    return members


def _settle(points: Floats, members: list[Integers]) -> None:
    """Let regions trade stations one for one, since the last to claim got scattered leftovers."""
    middle = np.stack([points[stations].mean(axis=0) for stations in members])
    restless = set(range(len(members)))
    for _ in range(_MOST_ROUNDS):
        pairs = [pair for pair in _partners(points, members, middle) if restless & set(pair)]
        restless = set()
        for one, other in pairs:
            pool = np.concatenate([members[one], members[other]])
            # Sorting along the line between the middles gives the least squared distance to them.
            order = np.argsort(points[pool] @ (middle[other] - middle[one]), kind="stable")
            size = len(members[one])
            if order[:size].max() >= size:
                members[one], members[other] = pool[order[:size]], pool[order[size:]]
                for index in (one, other):
                    middle[index] = points[members[index]].mean(axis=0)
                    restless.add(index)
        if not restless:
            return


def _partners(points: Floats, members: list[Integers], middle: Floats) -> list[tuple[int, int]]:
    """Pairs of regions whose middles are near each other, or near one of the other's stations."""
    count = len(members)
    tree = KDTree(middle)
    near_middle = tree.query(middle, k=min(count, _TRADING_PARTNERS))[1]
    near_station = tree.query(points[np.concatenate(members)], k=2)[1]
    owner = np.repeat(np.arange(count), [len(stations) for stations in members])
    one = np.concatenate([np.arange(count).repeat(near_middle.shape[1]), owner.repeat(2)])
    other = np.concatenate([near_middle.ravel(), near_station.ravel()])
    pairs = np.unique((np.minimum(one, other) * count + np.maximum(one, other))[one != other])
    return [divmod(pair, count) for pair in pairs.tolist()]
