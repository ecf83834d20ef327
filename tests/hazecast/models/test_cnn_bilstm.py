import numpy as np
import pytest
import torch

from hazecast.demo.simulation import simulate
from hazecast.stations import Stations
from trainer.cnn_bilstm_presets import edge, paper
from trainer.settings import Settings

STATIONS, GRID = simulate(stations=5, days=12)


def ready(preset, grid=GRID, stations=STATIONS, subgraph=(0, 0, 0, 0, 0)):
    design = preset(GRID, stations, Settings())
    windows = design.inputs.layout(stations, np.array(subgraph)).windows(grid)
    inputs = windows.inputs(np.array([[110]]), np.arange(5)[None])
    return design, {name: torch.from_numpy(x) for name, x in inputs.items()}, windows


def test_the_paper_preset_is_the_published_network():
    design, inputs, _ = ready(paper)
    convolution, lstm = design.model.convolve[0], design.model.lstm
    assert design.model.rows.shape == (3, 6)
    assert (convolution.out_channels, convolution.kernel_size) == (32, (3, 3))
    assert (lstm.num_layers, lstm.hidden_size, lstm.bidirectional) == (2, 64, True)
    assert lstm.dropout == 0.2
    assert inputs["sites"].nan_to_num().min() >= 0
    assert inputs["sites"].nan_to_num().max() <= 1
    assert design.model(**inputs).shape == (1, 5, 12, 1)


def test_the_sites_are_a_station_and_its_three_nearest_in_its_subgraph():
    line = Stations(STATIONS.ids, np.zeros(5), np.array([0, 0.9, 0.2, 0.5, 0.1]))
    _, inputs, _ = ready(paper, stations=line, subgraph=(0, 0, 0, 0, 1))
    sites = inputs["sites"][0]
    torch.testing.assert_close(sites[0, :, :3], sites[[0, 2, 3, 1], 0, :3], equal_nan=True)
    assert sites[4, 1:].isnan().all()
    # Row 110 is 14:00 on Sunday 5 January: a weekend in winter.
    assert sites[0, 0, -3:, -1].tolist() == pytest.approx([14 / 24, 0, 1])


def test_the_untrained_edge_model_is_persistence():
    design, inputs, windows = ready(edge)
    forecast = design.model.eval()(**inputs)[0, :, :, 0].detach()
    np.testing.assert_allclose(forecast, np.tile(windows.latest[110], (12, 1)).T, rtol=1e-4)


@pytest.mark.parametrize("preset", [edge, paper])
def test_gaps_put_no_nan_in_an_index_or_a_gradient(preset):
    design, inputs, _ = ready(preset, GRID.between(0, 200))
    torch.nn.init.normal_(design.model.output.weight, std=0.01)
    design.model(**inputs).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in design.model.parameters())
