"""Checking the readings, and splitting them in time for validation and in space into subgraphs."""

import logging

import numpy as np

from hazecast.aqi.standard import Standard
from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.history import History
from hazecast.inputs.scaling import measured_variables
from hazecast.network import Network, check_located
from hazecast.stations import Stations
from trainer.partition import default_subgraphs, partition

log = logging.getLogger(__name__)

WEEK = 7 * 24
FEWEST_HOURS = 10 * 24
VALIDATION_SHARE = 0.1
VALIDATION_HOURS = (3 * 24, 26 * 7 * 24)


def prepare_history(stations: Stations, grid: Grid, subgraphs: int | None) -> History:
    """Hold out the last tenth of the hours that have PM2.5, within 3 days and 26 weeks."""
    check_located(grid, stations)
    filled = grid.filled_rows("pm25")
    if len(filled) < FEWEST_HOURS:
        raise HazecastError(
            f"Training needs PM2.5 in at least {FEWEST_HOURS} hours ({FEWEST_HOURS // 24} days), "
            f"and the readings have it in {len(filled)}."
        )
    held_out = int(np.clip(VALIDATION_SHARE * len(filled), *VALIDATION_HOURS))
    parts = partition(stations, subgraphs or default_subgraphs(len(stations)))
    network = Network.of(stations, parts.subgraph, parts.neighbours)
    split = int(filled[-held_out])
    early = measured_variables(grid.between(grid.start, grid.start + split))
    if late := [name for name in grid.variables if name not in early]:
        log.warning("No model will use %s: readings begin too late to train on.", ", ".join(late))
    return History(grid.select(network.stations.ids), split, np.arange(split), network)


def check_index(history: History, standard: Standard) -> None:
    """Refuse readings that give no index to learn, before time goes into another model."""
    grid = history.grid
    for first, end in ((0, history.split), (history.split, len(grid.values))):
        weeks = (
            grid.between(grid.start + x, grid.start + min(x + WEEK, end))
            for x in range(first, end, WEEK)
        )
        if all(np.isnan(standard.worst(week)).all() for week in weeks):
            raise HazecastError(
                f"The readings are too sparse for a {standard.name} index, which averages "
                "consecutive hours: choose another --standard, or --model stllm."
            )
