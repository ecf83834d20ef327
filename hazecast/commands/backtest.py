"""What `forecast` and `evaluate` both do first: open a bundle, read the data, choose origins."""

import logging
from dataclasses import dataclass
from pathlib import Path

from hazecast.bundle import Bundle
from hazecast.errors import HazecastError
from hazecast.files.reading_options import ReadingOptions
from hazecast.files.readings import read_hour, read_readings
from hazecast.files.stations import read_stations
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.hours import hour_text
from hazecast.network import check_located

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backtest:
    bundle: Bundle
    forecaster: Forecaster
    grid: Grid
    origins: range


def prepare(
    bundle_path: Path,
    data: tuple[Path, ...],
    reading: ReadingOptions,
    stations: Path | None,
    start: str | None,
    every: int,
) -> Backtest:
    first = None if start is None else read_hour(start, reading)
    bundle = Bundle.open(bundle_path)
    forecaster = Forecaster(bundle, stations=read_stations(stations, reading) if stations else None)
    grid = read_readings(data, reading)
    check_located(grid, forecaster.stations)
    absent = [name for name in forecaster.variables if name not in grid.variables]
    if absent:
        log.warning("The readings have no %s, which the bundle would use.", ", ".join(absent))
    origins = range(grid.end - 1 if first is None else first, grid.end, every)
    if not origins:
        raise HazecastError(
            f"--from is {hour_text(origins.start)}, but the readings end at "
            f"{hour_text(grid.end - 1)}."
        )
    # Origins before the first reading have nothing to forecast from.
    origins = origins[len(range(origins.start, grid.start, every)) :]
    return Backtest(bundle, forecaster, grid, origins)
