import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecast.hourly import hourly_grid


def hour_value(variable, readings):
    """The value of hour 0 at one station, from (second, value) pairs."""
    second = np.array([second for second, _ in readings], np.int64)
    values = {variable: np.array([value for _, value in readings], np.float64)}
    return hourly_grid(["A"], np.zeros(len(second), int), second, values, 0, 1).values.item()


def test_readings_land_on_their_station_and_hour():
    values = {"pm25": np.array([1.0, 2.0])}
    grid = hourly_grid(["A", "B"], np.array([1, 0]), np.array([36_000, 43_199]), values, 10, 13)
    expected = [[np.nan, 1], [2, np.nan], [np.nan, np.nan]]
    np.testing.assert_array_equal(grid.series("pm25"), expected)


def test_a_burst_does_not_outweigh_the_rest_of_the_hour():
    assert hour_value("pm25", [(second, 100) for second in range(200)] + [(1800, 0)]) == 50


def test_of_two_values_for_one_second_the_later_stands():
    assert hour_value("pm25", [(5, 1), (5, 3), (5, np.nan), (5, -999)]) == 3


@pytest.mark.parametrize("readings", [[], [(0, -999)], [(0, 1e300), (9, np.nan)]])
def test_an_hour_without_a_believable_value_is_a_gap(readings):
    assert np.isnan(hour_value("pm25", readings))


def test_rain_adds_up_and_wind_averages_around_north():
    assert hour_value("rain", [(0, 1), (60, 2), (60, 2)]) == 3
    assert hour_value("wind_direction", [(0, 340), (600, 40)]) == pytest.approx(10)


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(0, 3599), st.integers(0, 500), min_size=1))
def test_order_and_repeats_do_not_change_an_hour(by_second):
    readings = list(by_second.items())
    assert hour_value("pm25", readings[::-1] * 2) == hour_value("pm25", readings)
