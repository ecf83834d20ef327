"""The means of each station's regions, worked out once for the hours that some origins need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hazecast.arrays import Floats, Integers
from hazecast.inputs.regions import SECTORS, Regions, region_count
from hazecast.stations import Stations

# Few enough for a subgraph's sums to stay in the cache.
HOURS_AT_ONCE = 48
MOST_PAIRS_KEPT = 300**2  # of a viewer and a station, at up to 250 bytes for both models

Series = Callable[[Integers, Integers], Floats]
"""From some stations and rising rows to [station, row, channel]. Rows before 0 are gaps."""


class Group(NamedTuple):
    """A subgraph's stations, and all that they see: themselves first, and then any areas."""

    members: Integers
    seen: Integers


class Neighbourhoods:
    """The regions of every member of the groups."""

    def __init__(
        self,
        stations: Stations,
        groups: list[Group],
        rings_km: tuple[float, ...],
        sectors: int = SECTORS,
    ) -> None:
        self.stations = sum(len(group.members) for group in groups)
        self.count = region_count(rings_km, sectors)
        keep = sum(len(x.members) * len(x.seen) for x in groups) <= MOST_PAIRS_KEPT
        self.groups = [
            (x, Regions(stations.take(x.seen), rings_km, sectors, len(x.members), keep))
            for x in groups
            if self.count
        ]


class RegionMeans:
    """Of a series with that many `channels`, at `lags` hours before each of `rows`."""

    def __init__(
        self,
        neighbourhoods: Neighbourhoods,
        series: Series,
        channels: int,
        rows: Integers,
        lags: tuple[int, ...],
    ) -> None:
        self._lags = np.array(lags, int)
        hours = np.unique(rows[:, None] - self._lags)
        self._first = int(hours[0]) if len(hours) else 0
        # Out of bounds for an hour that was left out.
        self._slot = np.full(int(rows.max(initial=0)) + 1 - self._first, len(hours))
        self._slot[hours - self._first] = np.arange(len(hours))
        shape = (neighbourhoods.stations, len(hours), channels, neighbourhoods.count)
        self._means = np.empty(shape, np.float16)
        for (members, seen), regions in neighbourhoods.groups:
            for first in range(0, len(hours), HOURS_AT_ONCE):
                part = slice(first, first + HOURS_AT_ONCE)
                values = series(seen, hours[part])
                means = regions.means(values.reshape(len(seen), -1))
                self._means[members, part] = means.reshape(
                    len(members), *values.shape[1:], regions.count
                )

    def at(self, row: Integers, station: Integers) -> Floats:
        """[..., lag, channel, region]"""
        slots = self._slot[row[..., None] - self._lags - self._first]
        return self._means[station[..., None], slots].astype(np.float32)
