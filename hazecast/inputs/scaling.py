"""Bringing readings and coordinates to the size that models expect."""

from typing import Literal, Self

import numpy as np

from hazecast.arrays import Floats
from hazecast.grid import Grid
from hazecast.record import Record
from hazecast.stations import Stations
from hazecast.variables import VARIABLES

Shape = Literal["linear", "log", "east", "north"]
# Log noise is large near zero, so logs are taken of the reading plus this share of the mean.
LOG_OFFSET = 0.1
# A variable that never moved in training must not explode when it does.
LIMIT = 20.0


class Scale(Record):
    """One input channel: `(shape(reading) - centre) / spread`."""

    variable: str
    shape: Shape
    offset: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def standard(cls, variable: str, shape: Shape, series: Floats) -> Self:
        """The scale that gives `series` zero mean and unit variance."""
        readings = series[~np.isnan(series)]
        offset = max(LOG_OFFSET * float(readings.mean()), 1e-3) if shape == "log" else 0.0
        shaped = _shaped(readings, shape, offset)
        centre, spread = float(shaped.mean()), max(float(shaped.std()), 1e-2)
        return cls(variable=variable, shape=shape, offset=offset, centre=centre, spread=spread)

    @classmethod
    def min_max(cls, variable: str, series: Floats) -> Self:
        """The scale that takes `series` to between 0 and 1."""
        lowest, highest = float(np.nanmin(series)), float(np.nanmax(series))
        return cls(variable=variable, shape="linear", centre=lowest, spread=highest - lowest or 1)

    def apply(self, readings: Floats) -> Floats:
        scaled = _shaped(readings, self.shape, self.offset)
        scaled -= self.centre
        scaled /= self.spread
        return scaled.clip(-LIMIT, LIMIT, out=scaled)


def _shaped(readings: Floats, shape: Shape, offset: float) -> Floats:
    """A new array, worked on in place: fresh memory costs more than the arithmetic."""
    shaped = np.array(readings, order="C")
    if shape == "log":
        shaped.clip(0, np.inf, out=shaped)
        shaped += offset
        np.log(shaped, out=shaped)
    elif shape != "linear":
        wave = np.sin if shape == "east" else np.cos
        wave(np.radians(shaped, out=shaped), out=shaped)
    return shaped


def measured_variables(grid: Grid) -> list[str]:
    return [x for x in VARIABLES if x in grid.variables and not np.isnan(grid.series(x)).all()]


def standard_scales(grid: Grid) -> tuple[Scale, ...]:
    """A channel for each variable that has readings, and two for a direction."""
    shapes: dict[str, tuple[Shape, ...]] = {
        "concentration": ("log",),
        "amount": ("log",),
        "level": ("linear",),
        "direction": ("east", "north"),
    }
    return tuple(
        Scale.standard(name, shape, grid.series(name))
        for name in measured_variables(grid)
        for shape in shapes[VARIABLES[name].kind]
    )


class Frame(Record):
    """The middle and the extent of a network, in degrees."""

    lat: float
    lon: float
    spread: float

    @classmethod
    def around(cls, stations: Stations) -> Self:
        x, y, _ = stations.points().mean(axis=0)
        middle = cls(lat=stations.lat.mean(), lon=np.degrees(np.arctan2(y, x)), spread=1)
        spread = float(np.sqrt(np.mean(middle._offsets(stations) ** 2)))
        return middle.model_copy(update={"spread": max(spread, 0.01)})

    def place(self, stations: Stations) -> Floats:
        """[station, 2], clipped so that a new station far away looks like one on the rim."""
        return np.clip(self._offsets(stations) / self.spread, -4, 4).astype(np.float32)

    def _offsets(self, stations: Stations) -> Floats:
        east = (stations.lon - self.lon + 180) % 360 - 180
        return np.stack([stations.lat - self.lat, east], axis=-1)
