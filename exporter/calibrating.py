"""Calibrating a bundle's intervals on the run's validation hours, by split conformal prediction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hazecast import intervals
from hazecast.arrays import Floats, Integers
from hazecast.bundle import Bundle
from hazecast.fitting.weather_errors import as_forecast
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.history import History
from hazecast.inputs.stllm import HORIZON
from hazecast.intervals import TAIL, Calibration, Stretch
from hazecast.weather import HOURS_AHEAD, WEATHER, Weather

FORECASTS = 32_768
FEWEST_ORIGINS = 8  # for each subgraph
HOURS_APART = 3  # closer origins only repeat each other
LEADS = np.arange(1, HORIZON + 1)
# Stations share their episodes, so only spells of time can tell how sure a factor is.
SPELLS, FEWEST_SPELLS = 6, 3
MOST_FACTOR = 4.0
# Standard deviations of a factor's log: what a trained interval usually needs, and how far one day
# misleads about another season. No factor is shrunk by more than so many standard errors.
USUAL, ONE_DAY, MOST_SHRUNK = 0.1, 0.3, 2.0


class Outcomes(NamedTuple):
    """Each forecast's origin, and how far out its readings fell, as [forecast, lead]."""

    origin: Integers
    reach: Floats


def calibrate(bundle: Bundle, history: History, device: str) -> Calibration | None:
    """For a bundle without one, from what it forecasts. None if validation has too few readings."""
    grid, split, means = history.grid, history.split, history.means
    filled = grid.filled_rows("pm25")
    hours = grid.start + filled[filled >= split]
    origins, days = hours[hours + HORIZON <= hours[-1]] - 1, len(hours) / 24
    if not len(origins):
        return None
    count = max(min(FORECASTS // len(grid.stations), len(origins) // HOURS_APART), FEWEST_ORIGINS)
    rng = np.random.default_rng(0)
    plain: list[Outcomes] = []
    informed: list[Outcomes] = []
    for label in np.unique(history.network.subgraph).tolist():
        forecaster = Forecaster(bundle, label, device=device)
        own = grid.between(origins[0] + 1 - forecaster.lookback, grid.end)
        own = own.select(forecaster.stations.ids)
        # One origin from each of `count` parts, so that subgraphs sample different hours.
        drawn = np.array([rng.choice(x) for x in np.array_split(origins, min(count, len(origins)))])
        plain.append(_outcomes(forecaster, own, means, drawn, None))
        if forecaster.weather:
            informed.append(_outcomes(forecaster, own, means, drawn, _simulated(own, drawn, rng)))
    if stretch := fitted(plain, days):
        return Calibration(plain=stretch, informed=fitted(informed, days) if informed else None)
    return None


def fitted(outcomes: Sequence[Outcomes], days: float) -> Stretch | None:
    """The factors that leave a tenth of the readings beyond each end.

    They are shrunk towards 1 as far as the spells disagree, and as validation is short.
    """
    origin, reach = (np.concatenate(each) for each in zip(*outcomes, strict=True))
    spells = (reach[np.isin(origin, x)] for x in np.array_split(np.unique(origin), SPELLS))
    curves = [_curve(spell) for spell in spells if (~np.isnan(spell)).any(axis=0).all()]
    if len(curves) < FEWEST_SPELLS:
        return None
    variance = np.var(curves, axis=0, ddof=1) / len(curves) + ONE_DAY**2 / days
    curve, most = _curve(reach), MOST_SHRUNK * np.sqrt(variance)
    curve -= np.clip(curve * variance / (variance + USUAL**2), -most, most)
    low, high = np.exp(curve).round(4).tolist()
    return Stretch(low=low, high=high)


def _curve(reach: Floats) -> Floats:
    """[side, lead]: the log of the conformal factors, as a parabola in the log of the lead."""
    factors = np.nanquantile(reach, [TAIL, 1 - TAIL], axis=0) * [[-1], [1]]
    logs = np.log(factors.clip(1 / MOST_FACTOR, MOST_FACTOR))
    powers = np.vander(np.log(LEADS), 3)
    return np.asarray(powers @ np.linalg.lstsq(powers, logs.T)[0]).T


def _outcomes(
    forecaster: Forecaster,
    grid: Grid,
    means: Grid | None,
    origins: Integers,
    weather: Weather | None,
) -> Outcomes:
    rows = forecaster.forecast(grid, origins.tolist(), weather, means)
    truth = grid.series("pm25")[rows.time - grid.start, rows.station]
    reach = intervals.reach(truth, *rows.interval)
    if weather:
        reach = np.where(rows.informed, reach, np.nan)
    return Outcomes(rows.origin[::HORIZON], reach.reshape(-1, HORIZON))


def _simulated(grid: Grid, origins: Integers, rng: np.random.Generator) -> Weather:
    """An issue at each origin, as good or as poor as those of training."""
    observed = Weather.of(grid)
    values = as_forecast(observed.ahead(origins, grid.stations), rng).reshape(-1, len(WEATHER))
    issue, station, lead = np.indices((len(origins), len(grid.stations), HOURS_AHEAD))
    known, hour = origins[issue].ravel(), (origins[issue] + 1 + lead).ravel()
    order = np.argsort(hour, kind="stable")
    return Weather(grid.stations, station.ravel()[order], hour[order], known[order], values[order])
