"""The readings that models learn from, split in time for validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from hazecast.arrays import Integers
from hazecast.grid import Grid
from hazecast.inputs.catalogue import Inputs
from hazecast.inputs.origins import thinned
from hazecast.inputs.windows import Windows
from hazecast.network import Network
from hazecast.record import Record

# What a run keeps of the training hours, for the exporter to recover a pruned model on.
STATION_HOURS_KEPT = 3_000_000
STRETCH_HOURS = 14 * 24
FEWEST_STRETCHES = 4
LEAD_IN_HOURS = 5 * 24
VALIDATION_LEAD_IN_HOURS = 28 * 24
ENOUGH_SAMPLES = 1_000_000


class Span(Record):
    """The hours and variables of a history. No model has trained on the hours from `split` on."""

    start: int
    split: int
    end: int
    variables: tuple[str, ...]


@dataclass(frozen=True)
class History:
    """`split` is the first row of `grid` that no model trains on, as input or as truth.

    `origins` are the rows before it that training may use. `means` are those of the areas that the
    network's members see, if it has any.
    """

    grid: Grid
    split: int
    origins: Integers
    network: Network
    means: Grid | None = None

    @property
    def training(self) -> Grid:
        return self.grid.between(self.grid.start, self.grid.start + self.split)

    @property
    def span(self) -> Span:
        start, end = self.grid.start, self.grid.end
        return Span(start=start, split=start + self.split, end=end, variables=self.grid.variables)

    def training_rows(self, horizon: int) -> Integers:
        return self.origins[self.origins + horizon < self.split]

    def validation_rows(self) -> Integers:
        return np.arange(self.split - 1, len(self.grid.values))

    def offered_rows(self) -> Integers:
        """The origins that training and validation draw from."""
        return thinned(self.grid, np.union1d(self.origins, self.validation_rows()), ENOUGH_SAMPLES)

    def windows(self, inputs: Inputs) -> Windows:
        """The papers' models have no regions to prepare, and so get every origin."""
        network = self.network
        layout = inputs.layout(network.stations, network.subgraph, network.surroundings)
        rows = self.offered_rows() if inputs.regions else None
        return layout.windows(self.grid, rows, self.means)

    def abridged(self) -> bytes:
        """The validation hours, and stretches of the training hours from all of its seasons."""
        count = max(
            STATION_HOURS_KEPT // len(self.grid.stations) // STRETCH_HOURS, FEWEST_STRETCHES
        )
        origins = filled = self.training.filled_rows("pm25")
        if count * STRETCH_HOURS < len(filled):
            starts = filled[np.linspace(0, len(filled) - STRETCH_HOURS, count).astype(int)]
            origins = (starts[:, None] + np.arange(LEAD_IN_HOURS, STRETCH_HOURS)).ravel()
        stretches = origins[:, None] - np.arange(LEAD_IN_HOURS + 1)
        validation = np.arange(self.split - VALIDATION_LEAD_IN_HOURS, len(self.grid.values))
        rows = np.union1d(stretches.clip(0), validation.clip(0))
        return save({"origins": origins, "rows": rows, "values": self.grid.values[rows]})

    @classmethod
    def from_abridged(cls, data: bytes, span: Span, network: Network) -> Self:
        stored = load(data)
        values = np.full((span.end - span.start, *stored["values"].shape[1:]), np.nan, np.float32)
        values[stored["rows"]] = stored["values"]
        grid = Grid(network.stations.ids, span.variables, span.start, values)
        split = span.split - span.start
        return cls(grid, split, stored["origins"], network, network.heard_means(grid))
