import warnings

import numpy as np
import pytest

from hazecast.inputs.background import Background, BackgroundLayout, BackgroundWindows
from hazecast.inputs.channels import Channels
from hazecast.inputs.neighbourhoods import Group
from hazecast.stations import Stations

SPEC = Background(
    mean_days=(1, 7, 28),
    norm_days=7,
    rings_km=(25, 150),
    ring_lags=(0, 24),
    sectors_km=(25, 250),
    sector_lags=(0, 6),
    sector_channels=(1,),
    waves=2,
)
STATIONS = Stations(("home", "twin", "north"), np.array([0, 0, 1.0]), np.zeros(3))
HOURS = 1500
SIZES = {
    "means": 3,
    "spreads": 2,
    "cycle": 24,
    "norms": 2,
    "anomalies": 2,
    "rings": 8,
    "sectors": 18,
}


def readings(seed, gaps=0.2):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(3, 2, HOURS)).astype(np.float32)
    return np.where(rng.random(values.shape) < gaps, np.nan, values)


def features(values, row, rows=None, spec=SPEC):
    """Those of the first station, by name."""
    layout = BackgroundLayout(
        spec, STATIONS, [Group(np.arange(3), np.arange(3))], np.zeros((3, 2), np.float32)
    )
    padded = np.pad(values, ((0, 0), (0, 0), (spec.target_hours, 0)), constant_values=np.nan)
    channels = Channels(padded, first=-spec.target_hours)
    rows = np.array([row]) if rows is None else rows
    windows = BackgroundWindows(layout, channels, channels, rows)
    found = windows.features(np.array([row]), np.array([0]), np.float32([0.5]))[0]
    assert len(found) == spec.features(2)
    return dict(zip(SIZES, np.split(found, np.cumsum(list(SIZES.values()))), strict=False))


@pytest.mark.parametrize("row", [700, 1100, HOURS - 1])
def test_each_feature_is_the_mean_that_it_is_named_for(row):
    values = readings(row)

    def last(days, lag=0):
        return values[..., row - lag + 1 - 24 * days : row - lag + 1]

    def anomalies(lag):
        return values[..., row - lag] - np.nanmean(last(7, lag), axis=2)

    def rings(lag):
        return np.stack([np.nanmean(anomalies(lag)[:2], axis=0), anomalies(lag)[2]], axis=1).ravel()

    day, week, month = (np.nanmean(last(days)[0, 0]) for days in (1, 7, 28))
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "means": [day - 0.5, week - 0.5, 2 * (month - week)],
            "spreads": [np.nanstd(last(days)[0, 0]) for days in (7, 28)],
            "cycle": 2 * (np.nanmean(last(28)[0, 0].reshape(28, 24), axis=0) - month),
            "norms": np.nanmean(last(7)[0], axis=1),
            "anomalies": anomalies(0)[0],
            "rings": [*rings(0), *2 * (rings(0) - rings(24))],
        }
    found = features(values, row)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=0.01, err_msg=name)
    np.testing.assert_allclose(found["sectors"][:2], anomalies(0)[1:, 1], atol=0.01)
    assert np.isnan(found["sectors"][2:9]).all()


def test_a_sensors_steady_bias_changes_nothing_for_its_neighbours():
    values = readings(0, gaps=0)
    before, after = (
        features(values, 900),
        features(values + np.float32([0, 3, -2])[:, None, None], 900),
    )
    for name in SIZES:
        np.testing.assert_allclose(after[name], before[name], atol=0.02)


@pytest.mark.parametrize("stride", [1, 7, 600])
def test_features_do_not_depend_on_which_other_origins_are_served(stride):
    values = readings(stride)
    alone, among = (
        features(values, 1200),
        features(values, 1200, np.arange(1200 % stride, HOURS, stride)),
    )
    for name in SIZES:
        np.testing.assert_array_equal(among[name], alone[name])


def test_with_a_week_of_history_the_month_says_nothing():
    assert features(readings(0), 7 * 24 - 1)["means"][2] == 0
