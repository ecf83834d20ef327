"""One model of one subgraph, and the readings that it learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from safetensors.numpy import load

from edge_agent.learning.tensors import Tensors
from hazecast.areas import Surroundings
from hazecast.arrays import Integers
from hazecast.bundle import Bundle, ExportedModel, Variant
from hazecast.grid import Grid
from hazecast.inputs.catalogue import Inputs
from hazecast.inputs.windows import Windows
from hazecast.runtime import Session
from hazecast.stations import Stations
from hazecast.weather import Weather


@dataclass(frozen=True)
class Beyond:
    """The middles of the areas that a subgraph sees, and their means `between(start, end)`."""

    places: Stations
    between: Callable[[int, int], Grid]


def windows_of(
    inputs: Inputs, stations: Stations, grid: Grid, rows: Integers, beyond: Beyond | None
) -> Windows:
    """One subgraph's windows, as they are served."""
    labels = np.zeros(len(stations), int)
    if not beyond:
        return inputs.layout(stations, labels).windows(grid, rows)
    surroundings = Surroundings(beyond.places, np.ones((1, len(beyond.places)), bool))
    means = beyond.between(grid.start, grid.end)
    return inputs.layout(stations, labels, surroundings).windows(grid, rows, means)


@dataclass(frozen=True)
class Readings:
    """`between(start, end)` gives the hours of `stations`, of which none is before `first`.

    `weather` holds the forecasts that the agent had at the gate's origins.
    """

    stations: Stations
    first: int
    between: Callable[[int, int], Grid]
    weather: Weather | None = None
    beyond: Beyond | None = None


@dataclass(frozen=True)
class Pupil:
    bundle: Bundle
    name: str
    subgraph: int

    @property
    def exported(self) -> ExportedModel:
        return self.bundle.contents.models[self.name]

    @property
    def variant(self) -> Variant:
        return self.exported.variants[self.exported.subgraphs[self.subgraph].variant]

    @cached_property
    def original_bytes(self) -> bytes:
        """The bundle's own weights for this subgraph."""
        return self.bundle.folder.read(self.exported.subgraphs[self.subgraph].weights)

    @cached_property
    def original(self) -> Tensors:
        return load(self.original_bytes)

    def session(self, weights: Tensors, device: str) -> Session:
        return self.bundle.session_with(self.variant, weights, device)
