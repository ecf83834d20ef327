"""Area means: all that a subgraph learns of the air beyond its border, if the operator asks.

An area is a fixed set of one subgraph's stations, and no two areas share one. The subgraphs next to
it see its mean as if that were one more station, in its middle.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from hazecast.arrays import Flags, Floats, Integers
from hazecast.errors import HazecastError, some
from hazecast.grid import Grid
from hazecast.record import Record
from hazecast.stations import Stations
from hazecast.variables import POLLUTANTS

FEWEST_STATIONS = 3
DECIMALS = 2
HOURS_AT_ONCE = 48


class Area(Record):
    subgraph: int
    stations: tuple[str, ...] = Field(min_length=FEWEST_STATIONS)
    lat: float
    lon: float

    @classmethod
    def of(cls, subgraph: int, stations: Stations) -> Self:
        x, y, z = stations.points().mean(axis=0)
        lat, lon = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).round(4)
        return cls(subgraph=subgraph, stations=tuple(sorted(stations.ids)), lat=lat, lon=lon)

    @property
    def name(self) -> str:
        """The same in every bundle whose area has these very stations."""
        return hashlib.sha256(json.dumps(self.stations).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Surroundings:
    """The middles of some areas, by name. `heard` is [subgraph, area]: which sees which."""

    places: Stations
    heard: Flags


def check_disjoint(areas: Sequence[Area]) -> None:
    """The means of areas that overlap could give a reading away, as could a repeated station."""
    counts = Counter(station for area in areas for station in area.stations)
    if repeated := [station for station, count in counts.items() if count > 1]:
        raise HazecastError(
            f"The bundle's areas name {some(repeated)} more than once: train again."
        )


def area_means(grid: Grid, areas: Sequence[Area]) -> Grid:
    """Each area's mean of each pollutant, under its name. One of under three readings is a gap.

    A zero is in the mean but is not one of the three: devices send it for a sensor that they lack.
    """
    pollutants = tuple(name for name in grid.variables if name in POLLUTANTS)
    grid = grid.select([name for area in areas for name in area.stations], pollutants)
    sizes = np.array([len(area.stations) for area in areas], int)
    values = np.empty((len(grid.values), len(areas), len(pollutants)), np.float32)
    for first in range(0, len(values), HOURS_AT_ONCE):
        hours = slice(first, first + HOURS_AT_ONCE)
        values[hours] = _means(grid.values[hours], sizes)
    return Grid(tuple(area.name for area in areas), pollutants, grid.start, values)


def _means(readings: Floats, sizes: Integers) -> Floats:
    """[hour, area, pollutant], from [hour, each area's stations in turn, pollutant]."""
    firsts = np.cumsum(sizes) - sizes
    sums, counts, hiding = np.zeros((3, len(readings), len(sizes), readings.shape[2]))
    # One station after another, in float64, so that a sum is the same for any span of hours.
    for rank in range(sizes.max(initial=0)):
        each = readings.take(firsts + np.minimum(rank, sizes - 1), axis=1)
        known = ~np.isnan(each) & (rank < sizes)[:, None]
        sums += np.where(known, each, 0)
        counts += known
        hiding += known & (each != 0)
    counts[hiding < FEWEST_STATIONS] = np.nan
    return np.asarray(sums / counts).round(DECIMALS)
