"""A network's stations and the subgraphs that they belong to."""

from typing import Self

import numpy as np
from pydantic import Field

from hazecast.areas import Area, Surroundings, area_means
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
    """`neighbours[j]` lists the subgraphs that border subgraph `j`.

    With `areas`, each subgraph sees the means of its neighbours' areas.
    """

    members: tuple[Member, ...]
    neighbours: tuple[tuple[int, ...], ...]
    # Out of the repr, from which a run's fingerprint is taken, and of earlier formats.
    areas: tuple[Area, ...] = Field(default=(), repr=False, exclude_if=lambda areas: not areas)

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

    @property
    def format(self) -> int:
        """The lowest format of a run or a bundle whose readers accept this network."""
        return 4 if self.areas else 1

    @property
    def heard_areas(self) -> tuple[Area, ...]:
        """The areas that any of the members see."""
        labels = {member.subgraph for member in self.members}
        near = {other for label in labels for other in self.neighbours[label]}
        return tuple(area for area in self.areas if area.subgraph in near)

    @property
    def surroundings(self) -> Surroundings | None:
        if not (areas := self.heard_areas):
            return None
        lat, lon = np.array([(area.lat, area.lon) for area in areas]).T
        heard = np.array([[area.subgraph in near for area in areas] for near in self.neighbours])
        return Surroundings(Stations(tuple(area.name for area in areas), lat, lon), heard)

    def heard_means(self, grid: Grid) -> Grid | None:
        """What the neighbours' agents would send, worked out from their readings in `grid`."""
        return area_means(grid, areas) if (areas := self.heard_areas) else None

    def only(self, subgraph: int) -> Self:
        """The same network with the stations of one subgraph alone."""
        if not 0 <= subgraph < len(self.neighbours):
            raise HazecastError(
                f"There is no subgraph {subgraph}: they count from 0 to {len(self.neighbours) - 1}."
            )
        members = tuple(member for member in self.members if member.subgraph == subgraph)
        return self.model_copy(update={"members": members})

    def joined_by(self, stations: Stations) -> Self:
        """Add stations, each to the nearest one's subgraph and to no area. Known ones may move."""
        known = self.stations
        labels = dict(zip(known.ids, self.subgraph.tolist(), strict=True))
        points = known.points()
        for station, point in zip(stations.ids, stations.points(), strict=True):
            if station not in labels:
                labels[station] = self.members[int(np.argmax(points @ point))].subgraph
        joined = known.take(np.flatnonzero(~np.isin(known.ids, stations.ids))) + stations
        network = self.of(joined, np.array([labels[name] for name in joined.ids]), self.neighbours)
        return network.model_copy(update={"areas": self.areas})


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
