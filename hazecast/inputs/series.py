"""What both models see: scaled readings, the regions around a station, and the time and place."""

from functools import cached_property

import numpy as np
from pydantic import Field

from hazecast.areas import Surroundings
from hazecast.arrays import Floats, Integers
from hazecast.cpus import one_blas_thread
from hazecast.grid import Grid
from hazecast.inputs.background import Background, BackgroundLayout, BackgroundWindows
from hazecast.inputs.channels import Channels
from hazecast.inputs.neighbourhoods import Group, Neighbourhoods, RegionMeans
from hazecast.inputs.outlook import outlook
from hazecast.inputs.regions import region_count
from hazecast.inputs.scaling import Frame, Scale
from hazecast.inputs.windows import LOOKBACK, Windows
from hazecast.record import Record
from hazecast.stations import Stations
from hazecast.weather import WEATHER

# The latest target, its age, four waves of the solar hour, and two coordinates.
CONTEXT = 8


class SeriesInputs(Record):
    """`scales` come from the training hours, and the first is the target's.

    A station also sees the mean target of its subgraph's other stations in the regions that
    `rings_km` bound, at `lags` hours before the origin, and each of its own channels at the origin
    and `trend_lags` hours before. `weather` names the variables whose forecasts it can take.
    """

    scales: tuple[Scale, ...]
    frame: Frame
    rings_km: tuple[float, ...]
    lags: tuple[int, ...]
    trend_lags: tuple[int, ...] = ()
    # Not stored when empty, so that such a model still fits an earlier format.
    weather: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    background: Background | None = Field(default=None, exclude_if=lambda given: not given)

    @property
    def format(self) -> int:
        """The lowest format of a run or a bundle whose readers accept these inputs."""
        return 3 if self.background else 2 if self.weather else 1

    @property
    def lookback(self) -> int:
        """The hours up to an origin that have any bearing on its forecast."""
        return self.background.target_hours if self.background else LOOKBACK

    @property
    def regions(self) -> int:
        return region_count(self.rings_km)

    @property
    def features(self) -> int:
        """How many numbers the regions, the trends and the context make, with their masks."""
        trends = len(self.scales) * (1 + len(self.trend_lags))
        return 2 * (len(self.lags) * self.regions + trends) + CONTEXT


class SeriesLayout:
    """What the inputs need to know of where stations stand, worked out once."""

    def __init__(
        self,
        spec: SeriesInputs,
        stations: Stations,
        subgraph: Integers,
        surroundings: Surroundings | None = None,
    ) -> None:
        self.spec, self._areas = spec, surroundings.places.ids if surroundings else ()
        self.place = spec.frame.place(stations)
        self.solar_hours = stations.lon / 15
        self.groups = []
        for label in np.unique(subgraph):
            members = np.flatnonzero(subgraph == label)
            areas = np.flatnonzero(surroundings.heard[label] if surroundings else [])
            self.groups.append(Group(members, np.append(members, len(stations) + areas)))
        stations = stations + surroundings.places if surroundings else stations
        self.regions = Neighbourhoods(stations, self.groups, spec.rings_km)
        self.background = spec.background and BackgroundLayout(
            spec.background, stations, self.groups, self.place
        )

    def with_areas(self, grid: Grid, means: Grid | None) -> Grid:
        """The stations and then the areas. Those that `means` lacks are gaps."""
        if not self._areas:
            return grid
        means = (means or grid.select(())).between(grid.start, grid.end)
        values = np.hstack([grid.values, means.select(self._areas, grid.variables).values])
        return Grid(grid.stations + self._areas, grid.variables, grid.start, values)


class SeriesWindows(Windows):
    """`grid` holds the layout's stations and areas, in its order, and every scaled variable.

    Given `rows`, it serves those origins alone, and is much quicker to make.
    """

    def __init__(
        self, layout: SeriesLayout, grid: Grid, target: Floats, horizon: int, rows: Integers | None
    ) -> None:
        rows = np.arange(len(grid.values)) if rows is None else rows
        super().__init__(target[:, : len(layout.place)], horizon, rows)  # areas are only seen
        self._layout, self._grid, self.start, spec = layout, grid, grid.start, layout.spec
        series = [target, *(grid.series(scale.variable) for scale in spec.scales[1:])]
        after = int(rows.min()) + 1
        reach = max(spec.background.channel_hours if spec.background else 0, LOOKBACK)
        self.channels = channels = Channels.scaled(spec.scales, series, after - reach)
        self._trend_lags = np.array([0, *spec.trend_lags])

        def targets(stations: Integers, hours: Integers) -> Floats:
            return channels.at(stations[:, None], hours, slice(1))

        self._background = None
        with one_blas_thread():
            self._regions = RegionMeans(layout.regions, targets, 1, rows, spec.lags)
            if layout.background:
                long = Channels.scaled(spec.scales[:1], [target], after - spec.lookback)
                self._background = BackgroundWindows(layout.background, channels, long, rows)

    def hindsight(self, row: Integers, station: Integers) -> Floats | None:
        if not self._layout.spec.weather:
            return None
        return self._weather[row[..., None] + np.arange(1, self.horizon + 1), station[..., None]]

    @cached_property
    def _weather(self) -> Floats:
        grid = self._grid.select(variables=WEATHER)
        return grid.between(grid.start, grid.end + self.horizon).values

    def inputs(
        self, row: Integers, station: Integers, ahead: Floats | None = None
    ) -> dict[str, Floats]:
        row, station = np.broadcast_arrays(row, station)
        layout = self._layout
        angle = ((self.start + row) % 24 + layout.solar_hours[station]) * (2 * np.pi / 24)
        context = [
            layout.spec.scales[0].apply(self.latest[row, station]),
            np.log1p(self.age[row, station], dtype=np.float32),
            *(wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)),
            *np.moveaxis(layout.place[station], -1, 0),
        ]
        regions = self._regions.at(row, station)[..., 0, :]
        recent = self.channels.at(station[..., None], row[..., None] - self._trend_lags)
        inputs = {
            "past": self.channels.last(LOOKBACK, station, row, 0),  # [window, station, hour]
            "recent": recent.swapaxes(2, 3).copy(),  # [window, station, channel, lag]
            "regions": regions,  # [window, station, lag, region]
            "context": np.stack(context, axis=-1, dtype=np.float32),
        }
        if self._background:
            inputs["background"] = self._background.features(row, station, context[0])
        if variables := layout.spec.weather:
            if ahead is None:
                ahead = np.full((*row.shape, self.horizon, len(WEATHER)), np.nan, np.float32)
            inputs["weather"] = outlook(ahead[:, :, : self.horizon], variables)
        return inputs
