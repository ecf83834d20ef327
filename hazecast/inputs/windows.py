"""What the inputs of every model have in common."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from hazecast.arrays import Flags, Floats, Integers

LOOKBACK = 96
"""A station gets a forecast if it has a reading in this many hours up to the origin."""
STALE_HOURS = 24
"""A forecast is stale once its station has had no reading for this many hours."""


def latest_readings(series: Floats) -> tuple[Floats, Integers]:
    """For [hour, station], the latest reading within LOOKBACK hours, else NaN, and its age."""
    hour = np.arange(len(series), dtype=np.int32)[:, None]
    taken = np.maximum.accumulate(np.where(np.isnan(series), -LOOKBACK, hour), axis=0)
    age = hour - taken
    stations = np.arange(series.shape[1])
    latest = series.take(np.maximum(taken, 0) * np.intp(len(stations)) + stations)
    return np.where(age < LOOKBACK, latest, np.nan), np.minimum(age, LOOKBACK).astype(np.int8)


class Windows(ABC):
    """A model's view of a span of readings.

    Methods take `row`, the origin counted from the span's first hour, and `station`, as arrays that
    broadcast to [window, station]. Only `rows` are served. Inputs use no reading after the origin.
    """

    def __init__(self, target: Floats, horizon: int, rows: Integers) -> None:
        self.horizon, self.rows = horizon, rows
        self._series, first = target, max(int(rows.min()) + 1 - LOOKBACK, 0)
        self.latest = np.full(target.shape, np.nan, np.float32)
        self.age = np.full(target.shape, LOOKBACK, np.int8)
        self.latest[first:], self.age[first:] = latest_readings(target[first:])

    @cached_property
    def _target(self) -> Floats:
        return np.pad(self._series.T, ((0, 0), (0, self.horizon)), constant_values=np.nan)

    def truth(self, row: Integers, station: Integers) -> Floats:
        """[window, station, lead] readings of the target after the origin, NaN in gaps."""
        return self._target[station[..., None], row[..., None] + np.arange(1, self.horizon + 1)]

    @abstractmethod
    def hindsight(self, row: Integers, station: Integers) -> Floats | None:
        """[window, station, lead, WEATHER] as observed after the origin, if the model takes any.

        Like `truth`, it is never for a forecast that is served or scored.
        """

    @cached_property
    def scorable(self) -> Flags:
        """[row, station]: whether a forecast can be made, and has a reading to meet."""
        seen = np.cumsum(~np.isnan(self._target), axis=1, dtype=np.int32)
        served = np.isin(np.arange(len(self.latest)), self.rows)[:, None] & ~np.isnan(self.latest)
        return (seen[:, self.horizon :] > seen[:, : -self.horizon]).T & served

    @abstractmethod
    def inputs(
        self, row: Integers, station: Integers, ahead: Floats | None = None
    ) -> dict[str, Floats]:
        """The model's arguments by name: float32, [window, station, ...], NaN in gaps.

        `ahead` is the forecast weather, [window, station, lead, WEATHER].
        """
