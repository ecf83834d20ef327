"""Readings as STLLM takes them."""

from typing import ClassVar, Literal

import numpy as np

from hazecast.areas import Surroundings
from hazecast.arrays import Floats, Integers
from hazecast.grid import Grid
from hazecast.inputs.series import SeriesInputs, SeriesLayout, SeriesWindows
from hazecast.stations import Stations
from hazecast.variables import VARIABLES

HORIZON = 36
QUANTILES = (0.1, 0.9)  # the ends of the interval


class StllmInputs(SeriesInputs):
    columns: ClassVar = ("pm25", "pm25_low", "pm25_high")

    kind: Literal["stllm"] = "stllm"

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(scale.variable for scale in self.scales))

    def layout(
        self, stations: Stations, subgraph: Integers, surroundings: Surroundings | None = None
    ) -> "StllmLayout":
        return StllmLayout(self, stations, subgraph, surroundings)

    def published(self, output: Floats) -> Floats:
        return np.clip(output.astype(np.float64), 0, VARIABLES["pm25"].highest).round(2)


class StllmLayout(SeriesLayout):
    def windows(
        self, grid: Grid, rows: Integers | None = None, means: Grid | None = None
    ) -> SeriesWindows:
        grid = self.with_areas(grid, means)
        return SeriesWindows(self, grid, grid.series("pm25"), HORIZON, rows)
