"""The one gate that every candidate passes: local, received, blended, or an earlier version."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge_agent.learning.pupil import Beyond, windows_of
from edge_agent.learning.tensors import Tensors
from hazecast.arrays import Floats
from hazecast.forecasting import WINDOWS_PER_CALL
from hazecast.grid import Grid
from hazecast.inputs.catalogue import Inputs
from hazecast.inputs.stllm import QUANTILES
from hazecast.runtime import Session
from hazecast.stations import Stations
from hazecast.weather import Weather

# Shares of the MAE to win by. Days hold few episodes, so other weights often win them by chance,
# while those that build on the serving weights seldom lose much.
MARGIN, MARGIN_TO_REPLACE = 0.002, 0.025
SOUND = 0.1  # the share by which the MAE or the interval may be worse
FEWEST_ORIGINS = 12
MOST_FORECASTS = 2048


class Errors(NamedTuple):
    """`interval` is the mean pinball loss of the interval's ends, or 0 for a model without."""

    mae: float
    interval: float


def sound(candidate: Errors, serving: Errors) -> bool:
    """Whether weights are near enough to the serving ones to blend with, or to train from."""
    return all(
        ours <= (1 + SOUND) * theirs for ours, theirs in zip(candidate, serving, strict=True)
    )


def passes(candidate: Errors, serving: Errors, margin: float) -> bool:
    return candidate.mae < (1 - margin) * serving.mae and sound(candidate, serving)


class Gate:
    """Forecasts of the hours from `start` to the grid's end, made as they would be served."""

    def __init__(
        self,
        inputs: Inputs,
        stations: Stations,
        grid: Grid,
        start: int,
        session: Callable[[Tensors], Session],
        weather: Weather | None = None,
        beyond: Beyond | None = None,
    ) -> None:
        grid = grid.between(start - inputs.lookback, grid.end).select(variables=inputs.variables)
        rows = np.arange(inputs.lookback - 1, len(grid.values))
        windows = windows_of(inputs, stations, grid, rows, beyond)
        rows = rows[windows.scorable[rows].any(axis=1)]
        self.open = len(rows) >= FEWEST_ORIGINS
        count = min(max(MOST_FORECASTS // len(stations), FEWEST_ORIGINS), len(rows))
        rows = rows[np.linspace(0, len(rows) - 1, count).astype(int), None]
        everyone = np.arange(len(stations))[None]
        step = max(WINDOWS_PER_CALL // len(stations), 1)
        self._batches = []
        for part in (rows[x : x + step] for x in range(0, count, step)):
            ahead = weather.ahead(grid.start + part[:, 0], stations.ids) if weather else None
            self._batches.append(windows.inputs(part, everyone, ahead))
        answered = ~np.isnan(windows.latest[rows, everyone])[..., None]
        self._truth: Floats = np.where(answered, windows.truth(rows, everyone), np.nan)
        self._session = session

    def errors(self, weights: Tensors) -> Errors:
        session, known = self._session(weights), ~np.isnan(self._truth)
        output = np.concatenate([session(batch) for batch in self._batches])[known]
        if not np.isfinite(output).all():
            return Errors(math.inf, math.inf)
        error = self._truth[known][:, None] - output.astype(np.float64)
        ends = error[:, 1:]
        quantiles = np.array(QUANTILES[: ends.shape[1]])
        pinball = np.maximum(quantiles * ends, (quantiles - 1) * ends).sum(axis=1)
        return Errors(float(np.abs(error[:, 0]).mean()), float(pinball.mean()))
