"""Keeps a subgraph's forecasts up to date with the store."""

import logging
from collections.abc import Callable

import numpy as np

from edge_agent.intake.clocks import next_origin
from edge_agent.serving.bulletins import bulletins
from edge_agent.serving.live import LiveError
from edge_agent.serving.tracking import Tracker
from edge_agent.settings import Settings
from edge_agent.storage.store import Store
from hazecast.arrays import Floats
from hazecast.forecasting import Forecaster, Rows
from hazecast.grid import Grid
from hazecast.hours import hour_text
from hazecast.inputs.windows import LOOKBACK
from hazecast.quality import EARLIER_HOURS, screen

log = logging.getLogger(__name__)

CORRECTION_SECONDS = 1.0  # late readings come in bursts, and one forecast covers them all


class Serving:
    def __init__(self, forecaster: Forecaster, store: Store, settings: Settings) -> None:
        self.forecaster = forecaster
        self.origin: int | None = None
        self.current: dict[str, bytes] = {}  # the latest message of each station
        self.stuck: dict[str, dict[str, str]] = {}  # why a station's variable is left out
        self.live_errors: dict[str, dict[str, float | None]] = {}
        self.drifted = False
        self.with_weather = 0  # the stations whose current forecast had any
        # Told of each forecast: its screened readings, their observed targets, and its rows.
        self.watcher: Callable[[Grid, dict[str, Floats], Rows], None] | None = None
        self._live = LiveError()
        self._store = store
        self._settings = settings
        self._correct_at: float | None = None
        self._repeats = 0  # forecasts of this origin that late area means have asked for
        self._tracker = self._tracker_for(forecaster)

    def adopt(self, forecaster: Forecaster) -> None:
        """Make the current hour due again. A station that has left is no longer ours to repeat."""
        if forecaster.bundle_version != self.forecaster.bundle_version:
            self._tracker = self._tracker_for(forecaster)
        self.forecaster, self._correct_at = forecaster, 0.0
        kept = set(forecaster.stations.ids)
        self.current = {key: value for key, value in self.current.items() if key in kept}

    def revised(self, hour: int, monotonic: float) -> None:
        """Note that the origins from `hour` on have other readings or weather."""
        if self.origin is not None and hour <= self.origin:
            soon = monotonic + CORRECTION_SECONDS
            self._correct_at = soon if self._correct_at is None else min(self._correct_at, soon)

    def heard(self, hour: int, monotonic: float) -> None:
        """The same for area means. The delay doubles, so they cost at most 12 forecasts an hour."""
        if self.origin is not None and hour <= self.origin and self._correct_at is None:
            self._correct_at = monotonic + CORRECTION_SECONDS * 2**self._repeats
            self._repeats += 1

    def due(self, closed: int | None, monotonic: float) -> int | None:
        """The origin to forecast from now, if any."""
        if closed is None:
            return None
        if closed == self.origin:
            return (
                closed if self._correct_at is not None and monotonic >= self._correct_at else None
            )
        if not self._settings.event:
            return closed
        store = self._store
        if self.origin is not None:
            after = self.origin + 1
            return next_origin(self.origin, closed, store.last_hour(after), store.first_hour(after))
        # The last run's final forecast may not have reached the broker, so it is made again.
        return min(store.recall("served") or closed, closed)

    def serve(self, origin: int) -> dict[str, bytes]:
        """Forecast from `origin`, and return the messages that changed."""
        store, settings, forecaster = self._store, self._settings, self.forecaster
        needed = forecaster.lookback + EARLIER_HOURS
        with store.transaction():
            store.prune(origin, settings.late_hours, max(settings.keep_hours, needed))
            if settings.event:
                store.remember("served", origin)
        new_hour = origin != self.origin
        self.origin, self._correct_at = origin, None
        self._repeats = 0 if new_hour else self._repeats
        if store.last_hour(origin + 1) is None:
            return {}  # nothing to forecast from yet, and nothing to withdraw
        grid = store.recent(origin + 1 - needed, origin + 1, forecaster.stations.ids)
        self.stuck = _leave_out_stuck(grid)
        grid = grid.between(origin + 1 - forecaster.lookback, origin + 1)
        weather = store.weather(origin, origin) if forecaster.weather else None
        informed = {weather.stations[x] for x in np.unique(weather.station)} if weather else set()
        self.with_weather = len(informed.intersection(grid.stations))
        areas = [area.name for area in forecaster.network.heard_areas]
        means = store.means.grid(grid.start, grid.end, areas) if areas else None
        rows = forecaster.forecast(grid, [origin], weather, means)
        # The models may look back for weeks, but scores and the page need the index of days.
        averaged = forecaster.standard.hours - 1 if forecaster.standard else 0
        observed = forecaster.observed(grid.between(grid.end - LOOKBACK - averaged, grid.end))
        if self._tracker:
            rows = self._tracker.adjusted(origin, observed["pm25"], rows, forecaster.model)
        self._live.note(origin, observed, rows)
        self.live_errors = {target: live.shown() for target, live in self._live.report().items()}
        self.drifted = self._live.drifted()
        before = self.current
        self.current = bulletins(grid, rows, forecaster.model, self.stuck)
        if self.watcher:
            self.watcher(grid, observed, rows)
        if new_hour:
            answered, stations = len(set(rows.station.tolist())), len(grid.stations)
            log.info("Forecast %d of %d stations from %s.", answered, stations, hour_text(origin))
        return {key: value for key, value in self.current.items() if value != before.get(key)}

    def _tracker_for(self, forecaster: Forecaster) -> Tracker | None:
        wanted = self._settings.learn and "pm25" in forecaster.columns
        return Tracker(forecaster.bundle_version, self._settings.state) if wanted else None


def _leave_out_stuck(grid: Grid) -> dict[str, dict[str, str]]:
    """Screen the grid in place, and name the sensors whose latest reading was left out.

    One that has since been silent for LOOKBACK hours is merely gone.
    """
    stuck: dict[str, dict[str, str]] = {}
    for fault in screen(grid):
        sensor = grid.series(fault.variable)[:, grid.stations.index(fault.station)]
        since = sensor[fault.hours[-1] - grid.start :]
        if len(since) <= LOOKBACK and np.isnan(since).all():
            stuck.setdefault(fault.station, {}).setdefault(fault.variable, fault.reason)
    return stuck
