import numpy as np
import pytest

from hazecast.errors import HazecastError
from hazecast.network import MOST_STATIONS_IN_SUBGRAPH, Network
from hazecast.stations import Stations

NETWORK = Network.of(
    Stations(("west", "east"), np.array([0.0, 0]), np.array([100.0, 179])),
    np.array([0, 1]),
    ((1,), (0,)),
)


def test_a_new_station_joins_its_nearest_station_across_the_date_line():
    joined = NETWORK.joined_by(Stations(("new",), np.array([0.0]), np.array([-179.0])))
    labels = {member.station: member.subgraph for member in joined.members}
    assert labels == {"west": 0, "east": 1, "new": 1}


def test_a_known_station_that_moves_keeps_its_subgraph():
    moved = NETWORK.joined_by(Stations(("west",), np.array([1.0]), np.array([178.0])))
    assert [(x.station, x.lon, x.subgraph) for x in moved.only(0).members] == [("west", 178, 0)]


def test_an_oversized_subgraph_is_refused():
    count = MOST_STATIONS_IN_SUBGRAPH + 1
    stations = Stations(tuple(map(str, range(count))), np.zeros(count), np.zeros(count))
    with pytest.raises(HazecastError, match="more --subgraphs"):
        Network.of(stations, np.zeros(count, int), ((),))


def test_distance_and_bearing_follow_the_great_circle():
    stations = Stations(
        ("a", "north", "east"), np.array([0.0, 1, 0]), np.array([179.5, 179.5, -179.5])
    )
    distance, bearing = stations.distances_and_bearings()
    assert distance[0] == pytest.approx([0, 111.195, 111.195], abs=1e-3)
    assert [bearing[0, 1], bearing[0, 2], bearing[1, 0]] == pytest.approx([0, 90, 180])
