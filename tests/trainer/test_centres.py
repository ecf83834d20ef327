import numpy as np

from hazecast.graph import Graph
from trainer.centres import choose_centres
from trainer.moves import SizeLimits


def choose_on_a_road(most_important, limits):
    """Forty stations in a chain, split between 19 and 20."""
    station = np.arange(40)
    graph = Graph(40, np.r_[0:39, 1:40], np.r_[1:40, 0:39], np.ones(78))
    importance = np.zeros(40)
    importance[most_important] = np.arange(len(most_important), 0, -1)
    return choose_centres(graph, np.outer(station, [1.0, 0, 0]), importance, station // 20, limits)


def test_a_centre_on_the_border_draws_its_neighbour_in():
    chosen = choose_on_a_road([19, 30], SizeLimits(16, 24))
    assert chosen.region.tolist() == [0] * 21 + [1] * 19
    assert np.flatnonzero(chosen.pinned).tolist() == [18, 19, 20, 29, 30, 31]


def test_a_station_too_near_a_centre_is_passed_over():
    chosen = choose_on_a_road([19, 21, 30], SizeLimits(16, 24))
    assert np.flatnonzero(chosen.centre).tolist() == [19, 30]


def test_a_station_whose_neighbours_do_not_fit_is_passed_over():
    chosen = choose_on_a_road([19, 5, 30], SizeLimits(20, 20))
    assert np.flatnonzero(chosen.centre).tolist() == [5, 30]
    assert chosen.region.tolist() == [0] * 20 + [1] * 20
