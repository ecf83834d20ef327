"""Hourly readings of a network, on a regular UTC grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hazecast.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Grid:
    """`values[h, s, v]` is variable `v` at station `s` in hour `start + h`, or NaN."""

    stations: tuple[str, ...]
    variables: tuple[str, ...]
    start: int
    values: Floats

    @property
    def end(self) -> int:
        """The hour after the last one."""
        return self.start + len(self.values)

    @property
    def mask(self) -> Flags:
        """True where there is a reading."""
        return ~np.isnan(self.values)

    def series(self, variable: str) -> Floats:
        """One variable as [hour, station]."""
        return self.values[:, :, self.variables.index(variable)]

    def filled_rows(self, variable: str) -> Integers:
        """The rows in which any station has this variable."""
        return np.flatnonzero(~np.isnan(self.series(variable)).all(axis=1))

    def between(self, start: int, end: int) -> "Grid":
        """The hours from `start` up to `end`. Those outside this grid are gaps."""
        if self.start <= start <= end <= self.end:
            values = self.values[start - self.start : end - self.start]
        else:
            values = np.full((max(end - start, 0), *self.values.shape[1:]), np.nan, np.float32)
            first, last = max(start, self.start), min(end, self.end)
            if first < last:
                values[first - start : last - start] = self.between(first, last).values
        return replace(self, start=start, values=values)

    def select(
        self, stations: Sequence[str] | None = None, variables: Sequence[str] | None = None
    ) -> "Grid":
        """The given stations and variables, in that order. Those this grid lacks are gaps."""
        stations = self.stations if stations is None else tuple(stations)
        variables = self.variables if variables is None else tuple(variables)
        values = _pick(self.values, self.stations, stations, axis=1)
        return Grid(stations, variables, self.start, _pick(values, self.variables, variables, 2))


def _pick(values: Floats, present: tuple[str, ...], wanted: tuple[str, ...], axis: int) -> Floats:
    if wanted == present:
        return values
    if not present:
        shape = (*values.shape[:axis], len(wanted), *values.shape[axis + 1 :])
        return np.full(shape, np.nan, np.float32)
    indices = _positions(present, wanted)
    picked = values.take(indices, axis)
    if (absent := indices < 0).any():
        np.moveaxis(picked, axis, 0)[absent] = np.nan
    return picked


@lru_cache(8)
def _positions(present: tuple[str, ...], wanted: tuple[str, ...]) -> Integers:
    position = {name: index for index, name in enumerate(present)}
    return np.array([position.get(name, -1) for name in wanted], np.intp)
