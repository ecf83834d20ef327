"""Scaled readings, laid out so that a station's hours lie side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hazecast.arrays import Floats, Integers
from hazecast.inputs.scaling import Scale

EVERY = slice(None)


@dataclass(frozen=True)
class Channels:
    """`values` is [station, channel, hour], from row `first` on. Rows before 0 are gaps."""

    values: Floats
    first: int

    @classmethod
    def scaled(cls, scales: Sequence[Scale], series: Sequence[Floats], first: int) -> Self:
        """From a series of [row, station] for each scale."""
        (rows, stations), gaps = series[0].shape, max(-first, 0)
        values = np.empty((stations, len(scales), rows - first), np.float32)
        values[..., :gaps] = np.nan
        for index, (scale, readings) in enumerate(zip(scales, series, strict=True)):
            values[:, index, gaps:] = scale.apply(readings[first + gaps :].T)
        return cls(values, first)

    def at(self, station: Integers, row: Integers, channel: slice = EVERY) -> Floats:
        """[..., channel]"""
        return self.values[station, channel, row - self.first]

    def last(
        self, hours: int, station: Integers, row: Integers, channel: int | slice = EVERY
    ) -> Floats:
        """[..., hour] of one channel or [..., channel, hour] of several, ending with the row."""
        spans = sliding_window_view(self.values, hours, axis=2)
        return np.asarray(spans[station, channel, row + 1 - hours - self.first])
