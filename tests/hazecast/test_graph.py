import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecast.graph import SHORTEST_EDGE_KM, station_graph
from hazecast.stations import Stations


def stations_at(lat, lon):
    ids = tuple(f"s{index}" for index in range(len(lat)))
    return Stations(ids, np.array(lat, float), np.array(lon, float))


def edges(stations, neighbours=8):
    graph = station_graph(stations, neighbours)
    ids = np.array(stations.ids)
    return set(zip(ids[graph.source], ids[graph.target], strict=True))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 60), st.integers(0, 1000))
def test_stations_link_when_either_is_among_the_eight_nearest_of_the_other(size, seed):
    rng = np.random.default_rng(seed)
    stations = stations_at(rng.uniform(-90, 90, size), rng.uniform(-180, 180, size))
    km = stations.distances_and_bearings()[0]
    near = km.argsort(axis=1).argsort(axis=1) <= 8
    expected = np.where((near | near.T) & ~np.eye(size, dtype=bool), km, 0)
    np.testing.assert_allclose(station_graph(stations).matrix().toarray(), expected, atol=1e-6)


def test_an_edge_crosses_the_date_line():
    lengths = station_graph(stations_at([0] * 4, [179.5, -179.5, 170, 171]), 1).matrix()
    assert lengths.nnz == 4
    assert lengths[0, 1] == pytest.approx(111.195, abs=1e-3)


def test_a_crowd_on_one_spot_has_short_edges_and_no_hub():
    graph = station_graph(stations_at([40] * 200, [116] * 200))
    degree = np.bincount(graph.source)
    assert 8 <= degree.min() <= degree.max() <= 12
    assert np.all(graph.source != graph.target)
    assert np.all(graph.km == SHORTEST_EDGE_KM)


def test_ties_break_the_same_way_in_any_order():
    lat, lon = np.divmod(np.arange(75) % 25, 5)
    stations = stations_at(lat, lon)
    assert edges(stations.take(np.random.default_rng(0).permutation(75))) == edges(stations)


def test_the_cut_is_the_share_of_edges_between_groups():
    chain = station_graph(stations_at([0] * 5, [0, 1, 3, 6, 10]), 1)
    assert chain.cut(np.array([0, 0, 1, 1, 1])) == 0.25


def test_a_lone_station_has_no_edges_to_cut():
    assert station_graph(stations_at([0], [0])).cut(np.array([0])) == 0
