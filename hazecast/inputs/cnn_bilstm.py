"""Readings as the CNN-Bi-LSTM takes them: the last hours of a station and its nearest three."""

from typing import ClassVar, Literal

import numpy as np

from hazecast.aqi.catalogue import STANDARDS
from hazecast.aqi.names import StandardName
from hazecast.areas import Surroundings
from hazecast.arrays import Floats, Integers
from hazecast.grid import Grid
from hazecast.inputs.series import SeriesInputs, SeriesLayout, SeriesWindows
from hazecast.stations import Stations

HORIZON = 12
HOURS = 6
SITES = 4
PLACE_AND_TIME = ("latitude", "longitude", "distance", "hour", "weekday", "season")
MIDDLE_DISTANCE_KM = 25.0


class CnnBilstmInputs(SeriesInputs):
    """The target is the worst sub-index that exists, which is the official index where one is."""

    columns: ClassVar = ("aqi",)

    kind: Literal["cnn-bilstm"] = "cnn-bilstm"
    standard: StandardName

    @property
    def lookback(self) -> int:
        return super().lookback + STANDARDS[self.standard].hours - 1

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(scale.variable for scale in self.scales[1:]))

    def layout(
        self, stations: Stations, subgraph: Integers, surroundings: Surroundings | None = None
    ) -> "CnnBilstmLayout":
        return CnnBilstmLayout(self, stations, subgraph, surroundings)

    def published(self, output: Floats) -> Floats:
        return STANDARDS[self.standard].published(output.astype(np.float64))


class CnnBilstmLayout(SeriesLayout):
    def __init__(
        self,
        spec: CnnBilstmInputs,
        stations: Stations,
        subgraph: Integers,
        surroundings: Surroundings | None,
    ) -> None:
        super().__init__(spec, stations, subgraph, surroundings)
        self.standard, self.variables = STANDARDS[spec.standard], spec.variables
        # A subgraph of under four stations leaves sites empty, marked by a distance of NaN.
        self.sites = np.zeros((len(stations), SITES), np.intp)
        km = np.full((len(stations), SITES), np.nan)
        for members, _ in self.groups:
            group = stations.take(members)
            for part in group.parts():
                distance, _ = group.distances_and_bearings(part)
                np.fill_diagonal(distance[:, part], -1)
                nearest = np.argsort(distance, axis=1, kind="stable")[:, :SITES]
                place = members[part], slice(len(members))
                self.sites[place] = members[nearest]
                km[place] = np.take_along_axis(distance, nearest, axis=1).clip(0)
        distance = km / (km + MIDDLE_DISTANCE_KM)
        # [station, site, 3], from 0 to 1
        self.site_place = np.dstack([self.place[self.sites] / 8 + 0.5, distance])

    def windows(
        self, grid: Grid, rows: Integers | None = None, means: Grid | None = None
    ) -> "CnnBilstmWindows":
        return CnnBilstmWindows(self, self.with_areas(grid, means), rows)


class CnnBilstmWindows(SeriesWindows):
    _layout: CnnBilstmLayout

    def __init__(self, layout: CnnBilstmLayout, grid: Grid, rows: Integers | None) -> None:
        target = layout.standard.worst(grid.select(variables=layout.variables))
        super().__init__(layout, grid, target, HORIZON, rows)

    def inputs(
        self, row: Integers, station: Integers, ahead: Floats | None = None
    ) -> dict[str, Floats]:
        row, station = np.broadcast_arrays(row, station)
        layout, channels = self._layout, len(self._layout.spec.scales)
        place = layout.site_place[station]
        sites = np.empty((*row.shape, SITES, channels + len(PLACE_AND_TIME), HOURS), np.float32)
        sites[..., :channels, :] = self.channels.last(HOURS, layout.sites[station], row[..., None])
        sites[..., channels:-3, :] = place[..., None]
        hours = self.start + row + layout.solar_hours[station]
        sites[..., -3:, :] = _calendar(hours[..., None] + np.arange(1 - HOURS, 1))[:, :, None]
        sites[np.isnan(place[..., 2])] = np.nan
        # [window, station, site, feature, hour]
        return {"sites": sites, **super().inputs(row, station, ahead)}


def _calendar(solar_hours: Floats) -> Floats:
    """[..., 3, hour]: the hour of day, Monday to Friday or not, and the season, from 0 to 1."""
    days = (solar_hours // 24).astype(np.int64)
    month = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    weekday = (days + 3) % 7 < 5  # 1970-01-01 was a Thursday
    return np.stack([solar_hours % 24 / 24, weekday, (month - 2) % 12 // 3 / 3], axis=-2)
