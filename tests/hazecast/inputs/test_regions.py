import numpy as np

from hazecast.inputs.regions import STEP, Regions, summands
from hazecast.stations import Stations

RINGS = (25, 150, 400)


def test_each_neighbour_falls_in_the_region_of_its_distance_and_bearing():
    places = {
        "home": (0, 0, 1),
        "twin": (0, 0, 2),
        "near": (0.1, 0, 4),
        "north": (1, 0, 5),
        "east": (0, 1, 6),
        "far south-west": (-2, -2, 7),
        "silent": (-1, 0, np.nan),
        "beyond": (20, 0, 9),
    }
    lat, lon, value = np.array(list(places.values()), np.float32).T
    means = Regions(Stations(tuple(places), lat, lon), RINGS).means(value[:, None])[0, 0]
    assert {i: x for i, x in enumerate(means) if not np.isnan(x)} == {0: 3, 1: 5, 3: 6, 14: 7}


def test_a_mean_does_not_depend_on_how_many_hours_are_computed():
    rng = np.random.default_rng(0)
    stations = Stations(tuple(map(str, range(300))), *rng.uniform(0, 3, (2, 300)))
    series = rng.normal(size=(300, 200)).astype(np.float32)
    regions = Regions(stations, RINGS)
    np.testing.assert_array_equal(regions.means(series)[:, 77:78], regions.means(series[:, 77:78]))


def test_a_station_that_only_is_seen_counts_for_the_viewers_with_kept_tables_or_without():
    rng = np.random.default_rng(0)
    stations = Stations(tuple(map(str, range(150))), *rng.uniform(0, 3, (2, 150)))
    series = rng.normal(size=(150, 5)).astype(np.float32)
    expected = Regions(stations, RINGS).means(series)[:70]
    for keep in (False, True):
        found = Regions(stations, RINGS, viewers=70, keep=keep).means(series)
        np.testing.assert_array_equal(found, expected)


def test_summands_are_the_nearest_steps_with_zeros_and_no_count_in_gaps():
    series = np.random.default_rng(0).uniform(-40, 40, (3, 999)).astype(np.float32)
    series[:, :4] = [np.nan, STEP / 2, -3 * STEP / 2, 0]
    terms = summands(series)
    np.testing.assert_array_equal(terms[:, 0], np.nan_to_num(np.rint(series / STEP) * STEP))
    np.testing.assert_array_equal(terms[:, 1], ~np.isnan(series))
