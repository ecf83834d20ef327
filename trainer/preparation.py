"""Checking the readings, and splitting them in time for validation and in space into subgraphs."""

import numpy as np

from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.history import History
from hazecast.network import Network, check_located
from hazecast.stations import Stations
from trainer.partition import default_subgraphs, partition

FEWEST_HOURS = 10 * 24
VALIDATION_SHARE = 0.1
VALIDATION_HOURS = (3 * 24, 26 * 7 * 24)


def prepare_history(stations: Stations, grid: Grid, subgraphs: int | None) -> History:
    """Hold out the last tenth of the hours that have PM2.5, within 3 days and 26 weeks."""
    check_located(grid, stations)
    filled = np.flatnonzero(~np.isnan(grid.series("pm25")).all(axis=1))
    if len(filled) < FEWEST_HOURS:
        raise HazecastError(
            f"Training needs PM2.5 in at least {FEWEST_HOURS} hours ({FEWEST_HOURS // 24} days), "
            f"and the readings have it in {len(filled)}."
        )
    held_out = int(np.clip(VALIDATION_SHARE * len(filled), *VALIDATION_HOURS))
    parts = partition(stations, subgraphs or default_subgraphs(len(stations)))
    network = Network.of(stations, parts.subgraph, parts.neighbours)
    split = int(filled[-held_out])
    return History(grid.select(network.stations.ids), split, np.arange(split), network)
