"""The readings to learn from, split in time for validation and in space into subgraphs."""

from dataclasses import dataclass

import numpy as np

from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.network import Network, check_located
from hazecast.stations import Stations
from trainer.partition import default_subgraphs, partition

FEWEST_HOURS = 10 * 24
VALIDATION_SHARE = 0.1
VALIDATION_HOURS = (3 * 24, 8 * 7 * 24)


@dataclass(frozen=True)
class History:
    """`split` is the first row of `grid` that no model trains on, as input or as truth."""

    grid: Grid
    split: int
    network: Network

    @property
    def training(self) -> Grid:
        return self.grid.between(self.grid.start, self.grid.start + self.split)

    def training_rows(self, horizon: int) -> range:
        return range(self.split - horizon)

    def validation_rows(self) -> range:
        return range(self.split - 1, len(self.grid.values))


def prepare_history(stations: Stations, grid: Grid, subgraphs: int | None) -> History:
    """Hold out the last tenth of the hours that have PM2.5, within 3 days and 8 weeks."""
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
    return History(grid.select(network.stations.ids), int(filled[-held_out]), network)
