"""A network's stations and the subgraphs that they belong to."""

from typing import Self

import numpy as np

from hazecast.arrays import Integers
from hazecast.errors import HazecastError, some
from hazecast.grid import Grid
from hazecast.record import Record
from hazecast.stations import Stations

# Finding each station's regions takes time and memory with the square of this.
MOST_STATIONS_IN_SUBGRAPH = 2500


class Member(Record):
    station: str
    lat: float
    lon: float
    subgraph: int


class Network(Record):
    """`neighbours[j]` lists the subgraphs that border subgraph `j`."""

    members: tuple[Member, ...]
    neighbours: tuple[tuple[int, ...], ...]

    @classmethod
    def of(
        cls, stations: Stations, subgraph: Integers, neighbours: tuple[tuple[int, ...], ...]
    ) -> Self:
        largest = np.bincount(subgraph).max()
        if largest > MOST_STATIONS_IN_SUBGRAPH:
            raise HazecastError(
                f"A subgraph may hold {MOST_STATIONS_IN_SUBGRAPH:,} stations and one would hold "
                f"{largest:,}: train with more --subgraphs."
            )
        members = (
            Member(station=station, lat=lat, lon=lon, subgraph=label)
            for station, lat, lon, label in zip(
                stations.ids, stations.lat, stations.lon, subgraph.tolist(), strict=True
            )
        )
        return cls(members=tuple(sorted(members, key=lambda m: m.station)), neighbours=neighbours)

    @property
    def stations(self) -> Stations:
        return Stations(
            tuple(member.station for member in self.members),
            np.array([member.lat for member in self.members]),
            np.array([member.lon for member in self.members]),
        )

    @property
    def subgraph(self) -> Integers:
        return np.array([member.subgraph for member in self.members])

    def only(self, subgraph: int) -> Self:
        """The same network with the stations of one subgraph alone."""
        if not 0 <= subgraph < len(self.neighbours):
            raise HazecastError(
                f"There is no subgraph {subgraph}: they count from 0 to {len(self.neighbours) - 1}."
            )
        members = tuple(member for member in self.members if member.subgraph == subgraph)
        return self.model_copy(update={"members": members})

    def joined_by(self, stations: Stations) -> Self:
        """Add stations, each to the subgraph of the nearest known one. Known ones may move."""
        known = self.stations
        labels = dict(zip(known.ids, self.subgraph.tolist(), strict=True))
        points = known.points()
        for station, point in zip(stations.ids, stations.points(), strict=True):
            if station not in labels:
                labels[station] = self.members[int(np.argmax(points @ point))].subgraph
        rest = known.take(np.flatnonzero(~np.isin(known.ids, stations.ids)))
        joined = Stations(
            rest.ids + stations.ids,
            np.append(rest.lat, stations.lat),
            np.append(rest.lon, stations.lon),
        )
        return self.of(joined, np.array([labels[name] for name in joined.ids]), self.neighbours)


def check_located(grid: Grid, stations: Stations) -> None:
    """Refuse readings that have no PM2.5, or that come from a station without coordinates."""
    if "pm25" not in grid.variables:
        raise HazecastError(
            "The readings have no pm25 column: name the right one with --column THEIRS=pm25."
        )
    unknown = sorted(set(grid.stations) - set(stations.ids))
    if unknown:
        raise HazecastError(
            f"The readings have no coordinates for {some(unknown)}: "
            "list every station in the file given as --stations."
        )
