"""Where stations stand, and how far and in which direction they lie from each other."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hazecast.arrays import Floats, Integers

EARTH_RADIUS_KM = 6371.0
STATIONS_AT_ONCE = 64


@dataclass(frozen=True)
class Stations:
    """Station ids with their latitudes and longitudes in degrees."""

    ids: tuple[str, ...]
    lat: Floats
    lon: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, indices: Integers) -> "Stations":
        return Stations(tuple(self.ids[i] for i in indices), self.lat[indices], self.lon[indices])

    def __add__(self, other: "Stations") -> "Stations":
        lat, lon = np.append(self.lat, other.lat), np.append(self.lon, other.lon)
        return Stations(self.ids + other.ids, lat, lon)

    def points(self) -> Floats:
        """[station, 3] positions in km from the Earth's centre, which know no date line."""
        lat, lon = np.radians(self.lat), np.radians(self.lon)
        unit = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)
        return np.asarray(EARTH_RADIUS_KM * unit)

    def parts(self, count: int | None = None) -> Iterator[slice]:
        """The first `count` or all, a few at a time, so that no table of floats has every pair."""
        count = count or len(self)
        for first in range(0, count, STATIONS_AT_ONCE):
            yield slice(first, min(first + STATIONS_AT_ONCE, count))

    def distances_and_bearings(self, part: slice = slice(None)) -> tuple[Floats, Floats]:
        """[from, to] great-circle distances in km, and bearings in degrees clockwise from north.

        They lead from the stations of `part` to all.
        """
        lat, lon = np.radians(self.lat), np.radians(self.lon)
        sin, cos, turn = np.sin(lat), np.cos(lat), lon - lon[part, None]
        east = cos * np.sin(turn)
        north = cos[part, None] * sin - sin[part, None] * cos * np.cos(turn)
        up = sin[part, None] * sin + cos[part, None] * cos * np.cos(turn)
        distance = EARTH_RADIUS_KM * np.arctan2(np.hypot(east, north), up)
        return distance, np.degrees(np.arctan2(east, north)) % 360
