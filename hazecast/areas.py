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

from hazecast.arrays import Flags
from hazecast.errors import HazecastError, some
from hazecast.grid import Grid
from hazecast.record import Record
from hazecast.stations import Stations
from hazecast.variables import VARIABLES

FEWEST_STATIONS = 3
DECIMALS = 2
POLLUTANTS = tuple(name for name, x in VARIABLES.items() if x.kind == "concentration")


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
    values = np.empty((len(grid.values), len(areas), len(pollutants)), np.float32)
    end = 0
    for index, area in enumerate(areas):
        first, end = end, end + len(area.stations)
        # One addition a station, in float64, so that the sum is the same for any span of hours.
        sums, counts, hiding = np.zeros((3, len(values), len(pollutants)))
        for readings in grid.values[:, first:end].swapaxes(0, 1):
            known = ~np.isnan(readings)
            sums += np.where(known, readings, 0)
            counts += known
            hiding += known & (readings != 0)
        counts[hiding < FEWEST_STATIONS] = np.nan
        values[:, index] = (sums / counts).round(DECIMALS)
    return Grid(tuple(area.name for area in areas), pollutants, grid.start, values)
