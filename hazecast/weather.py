"""Forecast weather, and what was known of it at each origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hazecast.arrays import Floats, Integers
from hazecast.grid import Grid
from hazecast.hourly import hourly_grid
from hazecast.hours import SECONDS_PER_HOUR
from hazecast.variables import POLLUTANTS, VARIABLES

WEATHER = tuple(name for name in VARIABLES if name not in POLLUTANTS)
HOURS_AHEAD = 36
UPPER_BOUND = (
    "The weather has no issued column, so any of it may be used at any origin. If it was observed, "
    "the results are an upper bound on what forecast weather can give."
)


@dataclass(frozen=True)
class Weather:
    """Row `i` says that `stations[station[i]]` will have `values[i]`, by WEATHER, in `hour[i]`.

    Origins from `known[i]` on may use it, and all may if `known` is None. Rows are in order of
    their hour. Within an hour, a later row's values replace an earlier one's.
    """

    stations: tuple[str, ...]
    station: Integers
    hour: Integers
    known: Integers | None
    values: Floats

    @classmethod
    def of(cls, grid: Grid) -> Self:
        """A grid's weather, as if it had been known all along."""
        values = grid.select(variables=WEATHER).values
        row, station = np.nonzero(~np.isnan(values).all(axis=2))
        return cls(grid.stations, station, grid.start + row, None, values[row, station])

    @classmethod
    def issued(
        cls,
        stations: Sequence[str],
        station: Integers,
        second: Integers,
        issued: Integers,
        values: Mapping[str, Floats],
    ) -> Self:
        """From timed values, each with the second of its issue. No earlier origin may use it."""
        keys = np.stack([second // SECONDS_PER_HOUR, issued, station])
        order = np.lexsort(keys[::-1])
        first = np.ones(len(order), bool)
        first[1:] = np.diff(keys[:, order]).any(axis=0)
        hour, issued, station = keys[:, order[first]]
        # The hourly rule of readings, on a grid of one hour with a place for each row to come.
        row, within = np.cumsum(first) - 1, second[order] % SECONDS_PER_HOUR
        ordered = {name: column[order] for name, column in values.items()}
        grid = hourly_grid([""] * len(hour), row, within, ordered, 0, 1).select(variables=WEATHER)
        return cls(tuple(stations), station, hour, -(-issued // SECONDS_PER_HOUR), grid.values[0])

    @property
    def variables(self) -> tuple[str, ...]:
        """Those that have a value."""
        columns = zip(WEATHER, self.values.T, strict=True)
        return tuple(name for name, column in columns if not np.isnan(column).all())

    def ahead(self, origins: Integers, stations: Sequence[str]) -> Floats:
        """[origin, station, lead, variable]: the latest that each origin may use, or NaN."""
        shape = (len(origins), len(stations), HOURS_AHEAD, len(WEATHER))
        ahead, place = np.full(shape, np.nan, np.float32), self._places(stations)
        for out, origin in zip(ahead, origins.tolist(), strict=True):
            self._fill(out, place, origin + 1, origin)
        return ahead

    def latest(self, stations: Sequence[str], start: int, end: int) -> Grid:
        """The last word on each of these hours, of those issued before `end`."""
        values = np.full((end - start, len(stations), len(WEATHER)), np.nan, np.float32)
        self._fill(values.swapaxes(0, 1), self._places(stations), start, end - 1)
        return Grid(tuple(stations), WEATHER, start, values)

    def _places(self, stations: Sequence[str]) -> Integers:
        position = {name: index for index, name in enumerate(stations)}
        return np.array([position.get(name, -1) for name in self.stations], np.intp)

    def _fill(self, out: Floats, place: Integers, start: int, origin: int) -> None:
        """`out` is [station, hour from `start`, variable]."""
        rows = slice(*np.searchsorted(self.hour, [start, start + out.shape[1]]))
        station, hour = place[self.station[rows]], self.hour[rows] - start
        usable = station >= 0
        if self.known is not None:
            usable &= self.known[rows] <= origin
        for column, values in enumerate(self.values[rows].T):
            kept = usable & ~np.isnan(values)
            out[station[kept], hour[kept], column] = values[kept]
