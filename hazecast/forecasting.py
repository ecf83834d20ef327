"""The one path from readings to forecast rows, for `forecast`, `evaluate` and the agent."""

import hashlib
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from safetensors.numpy import load

from hazecast import intervals
from hazecast.aqi.catalogue import STANDARDS
from hazecast.aqi.standard import Standard
from hazecast.arrays import Flags, Floats, Integers
from hazecast.bundle import Bundle, ExportedModel
from hazecast.cpus import in_threads, usable_cpus
from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.inputs.stllm import HORIZON
from hazecast.inputs.windows import LOOKBACK
from hazecast.network import Network
from hazecast.runtime import Session, choose_device
from hazecast.stations import Stations
from hazecast.weather import WEATHER, Weather

log = logging.getLogger(__name__)

COLUMNS = (*intervals.COLUMNS, "aqi")
# Few enough station windows for a call's tensors to stay in the cache.
WINDOWS_PER_CALL = 256
MOST_WORKERS = 8  # each holds a call's tensors
# Bounds the memory of a long backtest.
STATION_HOURS_PER_PART = 500_000


@dataclass(frozen=True)
class Rows:
    """Forecast rows, ordered by origin, station and lead. `station` indexes `stations`.

    `standard` indexes `standards`: what to call the station's AQI, or "" if it has none. With a
    `threshold`, `values` also has the probability that PM2.5 passes it. A row is `informed` if its
    station had any forecast weather at its origin.
    """

    stations: tuple[str, ...]
    station: Integers
    origin: Integers
    lead: Integers
    values: dict[str, Floats]
    standards: tuple[str, ...]
    standard: Integers
    threshold: float | None = None
    informed: Flags | bool = False

    @property
    def time(self) -> Integers:
        return self.origin + self.lead

    @property
    def interval(self) -> tuple[Floats, Floats, Floats]:
        """PM2.5's median, low end and high end."""
        median, low, high = (self.values[name] for name in intervals.COLUMNS)
        return median, low, high

    def stretched(self, factors: Floats) -> Self:
        """With the interval's sides stretched by [side, row], and any probability to match."""
        low, high = intervals.stretched(factors, *self.interval)
        values = self.values | {"pm25_low": low, "pm25_high": high}
        return replace(self, values=values).against(self.threshold)

    def calibrated(self, calibration: intervals.Calibration | None) -> Self:
        if calibration is None:
            return self
        return self.stretched(calibration.factors(self.lead, self.informed))

    def against(self, threshold: float | None) -> Self:
        """With the probability of passing `threshold`, if there is one."""
        if threshold is None:
            return self
        chance = intervals.exceedance(threshold, *self.interval)
        values = self.values | {intervals.EXCEEDANCE: chance}
        return replace(self, values=values, threshold=threshold)


class Forecaster:
    """Forecasts a whole network, or one subgraph of it, with any `stations` added.

    `learned` holds trainable weights, by model, that take the place of the bundle's. With a
    `threshold`, in µg/m³, rows give the probability that PM2.5 passes it.
    """

    def __init__(
        self,
        bundle: Bundle,
        subgraph: int | None = None,
        stations: Stations | None = None,
        device: str = "auto",
        learned: Mapping[str, bytes] | None = None,
        threshold: float | None = None,
    ) -> None:
        wish, device = device, choose_device(device)
        if wish == "auto":
            log.info("Forecasting on %s.", device)
        _keep_freed_memory()
        network = bundle.contents.network
        network = network if stations is None else network.joined_by(stations)
        network = network if subgraph is None else network.only(subgraph)
        self.network, self.stations, self.subgraph = network, network.stations, network.subgraph
        self.model, self.device, learned = bundle.version, device, learned or {}
        self.bundle_version = bundle.version
        if learned:
            self.model += "+" + hashlib.sha256(b"".join(learned.values())).hexdigest()[:8]
        models = bundle.contents.models.values()
        self._models = [
            _Model(bundle, model, network, device, learned.get(name))
            for name, model in bundle.contents.models.items()
        ]
        self.lookback, self.variables = bundle.contents.lookback, bundle.contents.variables
        self.weather = bundle.contents.weather
        self.columns = tuple(name for model in models for name in model.inputs.columns)
        self.threshold, self._calibration = threshold, bundle.contents.calibration
        if threshold is not None and "pm25" not in self.columns:
            raise HazecastError("A threshold needs PM2.5 forecasts, and this bundle has no stllm.")
        indexed = (model.inputs for model in models if model.inputs.kind == "cnn-bilstm")
        self.standard = next((STANDARDS[inputs.standard] for inputs in indexed), None)

    def forecast(
        self,
        grid: Grid,
        origins: Sequence[int],
        weather: Weather | None = None,
        means: Grid | None = None,
    ) -> Rows:
        """Rows for each station that has a reading in the 96 hours up to an origin.

        Nothing but `weather` tells the models of the hours after it. If the network has areas and
        their `means` are not given, they come from the readings in `grid`.
        """
        hours = np.asarray(origins)
        ahead = weather.ahead(hours, self.stations.ids) if weather and self.weather else None
        grid = grid.between(int(hours.min()) - self.lookback + 1, int(hours.max()) + 1)
        means = means or self.network.heard_means(grid)
        grid = grid.select(self.stations.ids, self.variables)
        values = np.full((len(COLUMNS), len(hours), len(self.stations), HORIZON), np.nan)
        for model in self._models:
            output = model.forecast(grid, hours - grid.start, ahead, means)
            for index, name in enumerate(model.inputs.columns):
                values[COLUMNS.index(name), ..., : output.shape[2]] = output[..., index]
        origin, station = np.nonzero(~np.isnan(values[..., 0]).all(axis=0))
        standard = np.zeros(len(station), int)
        if self.standard:
            labels = 1 + self.standard.label(_measured(self.standard, grid, hours))[origin, station]
            standard = np.where(
                np.isnan(values[COLUMNS.index("aqi"), origin, station, 0]), 0, labels
            )
        informed = np.zeros((len(hours), len(self.stations)), bool)
        if ahead is not None:
            informed[:] = ~np.isnan(ahead[..., np.isin(WEATHER, self.weather)]).all(axis=(2, 3))
        rows = Rows(
            self.stations.ids,
            station=np.repeat(station, HORIZON),
            origin=np.repeat(hours[origin], HORIZON),
            lead=np.tile(np.arange(1, HORIZON + 1), len(station)),
            values={name: values[i, origin, station].ravel() for i, name in enumerate(COLUMNS)},
            standards=("", *(self.standard.labels if self.standard else ())),
            standard=np.repeat(standard, HORIZON),
            informed=np.repeat(informed[origin, station], HORIZON),
        )
        return rows.calibrated(self._calibration).against(self.threshold)

    def observed(self, grid: Grid) -> dict[str, Floats]:
        """[hour, station] of each column that is scored against readings."""
        grid = grid.select(self.stations.ids, [x for x in grid.variables if x in self.variables])
        observed = {"pm25": grid.series("pm25")} if "pm25" in self.columns else {}
        if self.standard:
            # Not the official index, whose gaps depend on its value and would bias the scores.
            observed["aqi"] = self.standard.published(self.standard.worst(grid))
        return observed

    def backtest(
        self, grid: Grid, origins: range, weather: Weather | None = None
    ) -> Iterator[Rows]:
        """The rows of many origins, in parts."""
        hours = max(STATION_HOURS_PER_PART // len(self.stations), 1)
        count = max(hours // max(origins.step, 8), 1)
        for first in range(0, len(origins), count):
            yield self.forecast(grid, origins[first : first + count], weather)


def _keep_freed_memory() -> None:
    """Spare each forecast the page faults of fresh memory, which would take a third of its time.

    glibc keeps up to twice the largest mapped block that was ever freed: see mallopt(3).
    """
    np.empty(8 << 20, np.uint8)


def _measured(standard: Standard, grid: Grid, origins: Integers) -> Flags:
    """[origin, station, pollutant]: whether there is a reading in the 96 hours before."""
    measured = standard.measured(grid)
    return np.stack([measured[row + 1 - LOOKBACK : row + 1].any(0) for row in origins - grid.start])


class _Model:
    """One exported model, with a session for each subgraph that it serves."""

    def __init__(
        self,
        bundle: Bundle,
        model: ExportedModel,
        network: Network,
        device: str,
        learned: bytes | None,
    ) -> None:
        self.inputs, subgraph = model.inputs, network.subgraph
        self._layout = model.inputs.layout(network.stations, subgraph, network.surroundings)
        # An edge model's operators are too small to share among threads, so each takes whole calls.
        apart = device == "cpu" and bool(model.inputs.regions)
        self._workers, threads = (min(usable_cpus(), MOST_WORKERS), 1) if apart else (1, None)
        sessions: dict[str, Session] = {}
        self._pieces: list[tuple[Integers, Session]] = []
        for label in np.unique(subgraph):
            given = model.subgraphs[label]
            if given.weights not in sessions:
                variant = model.variants[given.variant]
                sessions[given.weights] = (
                    bundle.session(variant, given.weights, device, threads)
                    if learned is None
                    else bundle.session_with(variant, load(learned), device, threads)
                )
            members = np.flatnonzero(subgraph == label)
            pieces = np.array_split(
                members, math.ceil(len(members) / WINDOWS_PER_CALL) if apart else 1
            )
            self._pieces += [(piece, sessions[given.weights]) for piece in pieces]

    def forecast(
        self, grid: Grid, rows: Integers, ahead: Floats | None, means: Grid | None
    ) -> Floats:
        """[origin, station, lead, column], NaN for a station without a recent reading."""
        skipped = int(rows.min()) + 1 - self.inputs.lookback  # hours that only another model needs
        grid, rows = grid.between(grid.start + skipped, grid.end), rows - skipped
        windows = self._layout.windows(grid, rows, means)
        shape = (len(rows), len(grid.stations), windows.horizon, len(self.inputs.columns))
        output = np.empty(shape, np.float32)

        def call(part: slice, members: Integers, session: Session) -> None:
            weather = None if ahead is None else ahead[part, members]
            inputs = windows.inputs(rows[part, None], members[None], weather)
            output[part, members] = session(inputs)

        calls = []
        for members, session in self._pieces:
            count = max(WINDOWS_PER_CALL // len(members), 1)
            calls += [(slice(x, x + count), members, session) for x in range(0, len(rows), count)]
        in_threads(call, calls, self._workers)
        output[np.isnan(windows.latest[rows])] = np.nan
        return self.inputs.published(output)
