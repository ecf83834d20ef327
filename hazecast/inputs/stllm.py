"""Readings as STLLM takes them."""

from typing import ClassVar, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hazecast.arrays import Floats, Integers
from hazecast.grid import Grid
from hazecast.inputs.regions import Regions, region_count
from hazecast.inputs.scaling import Frame, Scale
from hazecast.inputs.windows import LOOKBACK, Windows
from hazecast.record import Record
from hazecast.stations import Stations
from hazecast.variables import VARIABLES

HORIZON = 36
# The latest PM2.5, its age, four waves of the solar hour, and two coordinates.
CONTEXT = 8


class StllmInputs(Record):
    """`scales` come from the training hours, and the first is PM2.5's.

    A station also sees the mean PM2.5 of its subgraph's other stations in the regions that
    `rings_km` bound, at `lags` hours before the origin.
    """

    columns: ClassVar = ("pm25", "pm25_low", "pm25_high")
    lookback: ClassVar = LOOKBACK

    kind: Literal["stllm"] = "stllm"
    scales: tuple[Scale, ...]
    frame: Frame
    rings_km: tuple[float, ...]
    lags: tuple[int, ...]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(scale.variable for scale in self.scales))

    def layout(self, stations: Stations, subgraph: Integers) -> "StllmLayout":
        return StllmLayout(self, stations, subgraph)

    def published(self, output: Floats) -> Floats:
        return np.clip(output.astype(np.float64), 0, VARIABLES["pm25"].highest).round(2)


class StllmLayout:
    def __init__(self, spec: StllmInputs, stations: Stations, subgraph: Integers) -> None:
        self.spec = spec
        self.place = spec.frame.place(stations)
        self.solar_hours = stations.lon / 15
        groups = [np.flatnonzero(subgraph == label) for label in np.unique(subgraph)]
        self.regions = [(x, Regions(stations.take(x), spec.rings_km)) for x in groups if spec.lags]

    def windows(self, grid: Grid) -> "StllmWindows":
        return StllmWindows(self, grid)


class StllmWindows(Windows):
    def __init__(self, layout: StllmLayout, grid: Grid) -> None:
        super().__init__(grid.series("pm25"), HORIZON)
        self._layout, self._start, spec = layout, grid.start, layout.spec
        shape = (len(grid.stations), len(spec.scales), LOOKBACK - 1 + len(grid.values))
        channels = np.full(shape, np.nan, np.float32)
        for index, scale in enumerate(spec.scales):
            channels[:, index, LOOKBACK - 1 :] = scale.apply(grid.series(scale.variable).T)
        self._history = sliding_window_view(channels, LOOKBACK, axis=2)

        longest = max(spec.lags, default=0)
        pm25 = channels[:, 0, LOOKBACK - 1 - longest :]
        self._lag_rows = longest - np.array(spec.lags, int)
        # Half precision, as this is the largest array in training.
        self._regions = np.empty((*pm25.shape, region_count(spec.rings_km)), np.float16)
        for members, regions in layout.regions:
            self._regions[members] = regions.means(pm25[members])

    def inputs(self, row: Integers, station: Integers) -> dict[str, Floats]:
        row, station = np.broadcast_arrays(row, station)
        layout = self._layout
        angle = ((self._start + row) % 24 + layout.solar_hours[station]) * (2 * np.pi / 24)
        context = [
            layout.spec.scales[0].apply(self.latest[row, station]),
            np.log1p(self.age[row, station], dtype=np.float32),
            *(wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)),
            *np.moveaxis(layout.place[station], -1, 0),
        ]
        regions = self._regions[station[..., None], row[..., None] + self._lag_rows]
        return {
            "history": self._history[station, :, row],  # [window, station, channel, hour]
            "regions": regions.astype(np.float32),  # [window, station, lag, region]
            "context": np.stack(context, axis=-1, dtype=np.float32),
        }
