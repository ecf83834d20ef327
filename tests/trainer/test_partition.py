from math import ceil, floor

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecast.errors import HazecastError
from hazecast.graph import station_graph
from hazecast.stations import Stations
from trainer.partition import partition
from trainer.regions import grow, middles


def stations_at(lat, lon):
    ids = tuple(f"s{index}" for index in range(len(lat)))
    return Stations(ids, np.array(lat, float), np.array(lon, float))


def towns(places, sizes, seed=0):
    middle = np.repeat(np.array(places, float), sizes, axis=0)
    lat, lon = (middle + np.random.default_rng(seed).normal(0, 0.05, middle.shape)).T
    return stations_at(lat, (lon + 180) % 360 - 180)


def country(seed):
    """About 600 stations in 120 towns of uneven size."""
    rng = np.random.default_rng(seed)
    return towns(rng.uniform([25, 100], [40, 120], (120, 2)), rng.geometric(0.2, 120), seed)


def groups(subgraph):
    return {frozenset(np.flatnonzero(subgraph == index)) for index in set(subgraph)}


def mean_km_from_middle(stations, subgraph):
    points = stations.points()
    return np.linalg.norm(points - middles(points, subgraph)[subgraph], axis=1).mean()


def assert_sound(stations, count):
    found = partition(stations, count)
    sizes, mean = np.bincount(found.subgraph), len(stations) / count
    assert sizes.max() <= max(1.2 * mean, ceil(mean))
    assert sizes.min() >= min(0.8 * mean, floor(mean))
    assert sorted(found.subgraph[found.centre]) == list(range(count))
    assert found.importance.min() > 0
    assert found.importance.sum() == pytest.approx(1)
    assert found.cut == station_graph(stations).cut(found.subgraph)
    for index, others in enumerate(found.neighbours):
        assert others == tuple(sorted(set(others) - {index}))
        assert all(type(other) is int and index in found.neighbours[other] for other in others)
    assert len(found.neighbours) == count
    assert nx.is_connected(nx.from_dict_of_lists(dict(enumerate(found.neighbours))))
    return found


@st.composite
def awkward_networks(draw):
    """Stations piled on a few spots, with the poles and both sides of the date line among them."""
    lat = st.sampled_from([-90, 0, 0.001, 45, 90]) | st.floats(-90, 90)
    lon = st.sampled_from([-180, 0, 179.999, 180]) | st.floats(-180, 180)
    spots = draw(st.lists(st.tuples(lat, lon, st.integers(1, 12)), min_size=1, max_size=10))
    lats, lons, sizes = zip(*spots, strict=True)
    stations = stations_at(np.repeat(lats, sizes), np.repeat(lons, sizes))
    return stations, draw(st.integers(1, len(stations)))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(awkward_networks(), st.integers(0, 1000))
def test_any_network_splits_soundly_and_alike_in_any_order(network, seed):
    stations, count = network
    found = assert_sound(stations, count)
    order = np.random.default_rng(seed).permutation(len(stations))
    shuffled = partition(stations.take(order), count)
    assert shuffled.subgraph.tolist() == found.subgraph[order].tolist()
    assert shuffled.centre.tolist() == found.centre[order].tolist()
    assert shuffled.importance.tolist() == found.importance[order].tolist()
    assert shuffled.neighbours == found.neighbours


@pytest.mark.parametrize(("size", "count"), [(1, 1), (2, 1), (2, 2), (12, 2), (12, 12), (50, 3)])
def test_small_networks_split_soundly_even_on_one_spot(size, count):
    assert_sound(towns([(40, 116)], [size]), count)
    assert_sound(stations_at([40] * size, [116] * size), count)


@pytest.mark.parametrize("count", [-1, 0, 4])
def test_an_impossible_count_is_refused_with_the_possible_range(count):
    with pytest.raises(HazecastError, match=rf"from 1 to .* \(3\), but is {count}\.$"):
        partition(towns([(40, 116)], [3]), count)


def test_towns_stay_whole_when_their_sizes_allow():
    found = partition(towns([(30, 100), (30, 110)], [41, 59]), 2)
    assert groups(found.subgraph) == {frozenset(range(41)), frozenset(range(41, 100))}
    assert found.cut == 0


def test_a_town_on_the_date_line_stays_whole():
    found = partition(towns([(0, 180), (0, 170), (0, -170)], [20] * 3), 3)
    assert groups(found.subgraph) == groups(np.arange(60) // 20)


def test_unlinked_towns_share_a_subgraph_with_the_nearest():
    found = partition(towns([(0, 0), (0, 20), (0, 1), (0, 21)], [15] * 4), 2)
    assert groups(found.subgraph) == groups(np.arange(60) // 15 % 2)


def test_subgraphs_without_shared_edges_neighbour_the_nearest():
    found = partition(towns([(0, 0), (0, 5), (0, 30), (0, 36)], [15] * 4), 4)
    chain = found.subgraph[::15].tolist()
    expected = nx.path_graph(chain)
    assert found.neighbours == tuple(tuple(sorted(expected[index])) for index in range(4))


def test_subgraphs_that_share_an_edge_are_neighbours():
    stations = country(0)
    graph, found = station_graph(stations), partition(stations, 8)
    pairs = zip(found.subgraph[graph.source], found.subgraph[graph.target], strict=True)
    assert all(one == other or other in found.neighbours[one] for one, other in pairs)


@pytest.mark.parametrize("seed", range(3))
def test_a_country_splits_compactly_around_centres_that_keep_their_edges(seed):
    stations = country(seed)
    graph, found = station_graph(stations), assert_sound(stations, 6)
    grown = grow(stations.points(), found.importance, 6)
    assert found.cut < min(0.02, graph.cut(grown) / 2)
    # Six equal squares would put the mean station about 280 km from its middle.
    assert mean_km_from_middle(stations, found.subgraph) < 320

    of_centre = found.centre[graph.source]
    assert np.all((found.subgraph[graph.source] == found.subgraph[graph.target])[of_centre])
    centres = np.flatnonzero(found.centre)
    ranked = centres[np.argsort(found.subgraph[centres])]
    assert ranked[0] == found.importance.argmax()
    assert np.all(np.diff(found.importance[ranked]) <= 0)
    assert found.importance[centres].min() > np.quantile(found.importance, 0.9)
