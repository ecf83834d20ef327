import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecast.demo.simulation import simulate
from hazecast.errors import HazecastError
from hazecast.network import Network
from hazecast.stations import Stations
from trainer.areas import with_areas
from trainer.preparation import prepare_history, within
from trainer.settings import Settings
from trainer.stllm_presets import edge
from trainer.workspace import fingerprint


def network(lat, lon, subgraph, neighbours=((1,), (0,))):
    stations = Stations(tuple(f"{x:04}" for x in range(len(lat))), np.array(lat), np.array(lon))
    return Network.of(stations, np.array(subgraph), neighbours)


@given(st.integers(3, 80), st.integers(1, 2), st.sampled_from([0, 0.01, 5]), st.integers(0, 99))
def test_areas_share_out_every_subgraph_of_three_stations_or_more(large, small, spread, seed):
    places = 40 + spread * np.random.default_rng(seed).normal(size=(2, large + small))
    cut = with_areas(network(*places, [0] * large + [1] * small))
    assert sorted(x for area in cut.areas for x in area.stations) == list(cut.stations.ids[:large])
    assert all(min(large, 4) <= len(area.stations) <= 9 for area in cut.areas)
    assert (cut.only(0).heard_areas, cut.only(1).heard_areas) == ((), cut.areas)


def test_towns_stay_whole_even_on_the_date_line():
    lon = np.array([179.9, -179.9] * 3 + [170.0] * 7 + [-170.0] * 5 + [0.0])
    cut = with_areas(network(np.zeros(19), lon, [0] * 18 + [1]))
    found = sorted((len(area.stations), abs(area.lon)) for area in cut.areas)
    assert found == [(5, 170), (6, 180), (7, 170)]


@pytest.mark.parametrize(
    ("subgraph", "neighbours"), [([0] * 4, ((),)), ([0, 0, 1, 1], ((1,), (0,)))]
)
def test_a_network_with_nothing_to_exchange_is_refused(subgraph, neighbours):
    with pytest.raises(HazecastError, match="--area-means needs"):
        with_areas(network(np.arange(4.0), np.zeros(4), subgraph, neighbours))


def test_areas_exist_only_on_request_and_make_another_run():
    plain, asked = (prepare_history(*simulate(8, 12), 2, areas=x) for x in (False, True))
    assert (plain.network.areas, plain.means, plain.network.format) == ((), None, 1)
    assert "areas" not in plain.network.model_dump()
    assert (len(asked.network.areas), asked.network.format) == (2, 4)
    assert len({fingerprint(Settings(), x.network, x.grid) for x in (plain, asked)}) == 2


def test_a_subgraphs_own_stage_sees_the_inputs_that_the_base_saw(backbone):
    history = prepare_history(*simulate(8, 12), 2, areas=True)
    inputs = edge(
        history.training, history.network.stations, Settings(backbone=str(backbone))
    ).inputs
    members, row = np.flatnonzero(history.network.subgraph == 1), np.array([[250]])
    whole = history.windows(inputs).inputs(row, members[None])
    own = within(history, 1).windows(inputs).inputs(row, np.arange(len(members))[None])
    blind = prepare_history(*simulate(8, 12), 2).windows(inputs).inputs(row, members[None])
    for name in whole:
        np.testing.assert_array_equal(own[name], whole[name])
    assert np.isnan(whole["regions"]).sum() < np.isnan(blind["regions"]).sum()
