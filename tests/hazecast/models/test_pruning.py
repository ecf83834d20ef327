import numpy as np
import pytest
import torch

from hazecast.demo.simulation import simulate
from hazecast.fitting.importance import importance
from hazecast.fitting.samples import Samples
from hazecast.models.pruning import Cut, strongest
from trainer import cnn_bilstm_presets, stllm_presets
from trainer.settings import Settings
from trainer.thinning import Thinning

STATIONS, GRID = simulate(stations=4, days=12)
SUBGRAPH = np.zeros(4, int)
PRESETS = [
    stllm_presets.edge,
    stllm_presets.paper,
    cnn_bilstm_presets.edge,
    cnn_bilstm_presets.paper,
]


def ready(preset, backbone):
    torch.manual_seed(0)
    design = preset(GRID, STATIONS, Settings(backbone=str(backbone)))
    model = design.model.eval()
    torch.nn.init.normal_(model.output.weight, std=0.05)
    windows = design.inputs.layout(STATIONS, SUBGRAPH).windows(GRID)
    samples = Samples(windows, np.arange(100, 200), SUBGRAPH, SUBGRAPH == 0, model.couples_stations)
    return model, samples, next(samples.draw(np.random.default_rng(0), 8, "cpu")).inputs


def size(model):
    return sum(weight.numel() for weight in model.parameters())


@pytest.mark.parametrize("preset", PRESETS)
def test_dead_units_rank_last_and_cutting_them_changes_nothing(preset, backbone):
    model, samples, inputs = ready(preset, backbone)
    axes = {name: axis for name, axis in model.axes().items() if axis.units > 1}
    with torch.no_grad():
        for axis in axes.values():
            for name, dim in axis.spans.items():
                model.get_parameter(name).unflatten(dim, (axis.units, -1)).select(dim, 1).zero_()
    scores = importance(model, samples)
    assert all(scores[name][1] == 0 < scores[name].max() for name in axes)

    smaller = Cut({name: strongest(scores[name], x.units - 1) for name, x in axes.items()}).of(
        model
    )
    assert size(smaller) < size(model)
    assert smaller.frozen().keys() == model.frozen().keys()
    torch.testing.assert_close(smaller(**inputs), model(**inputs), rtol=1e-4, atol=1e-3)


@torch.no_grad()
def test_dropping_a_layer_that_adds_nothing_keeps_the_one_above(backbone):
    model, _, inputs = ready(stllm_presets.paper, backbone)
    first = model.gpt2.layers[0]
    for weight in (*first.attention.merge.parameters(), *first.contract.parameters()):
        weight.zero_()
    smaller = Cut({}, ("gpt2.layers.0",)).of(model)
    assert len(smaller.shape.gpt2.layers) == 1
    torch.testing.assert_close(smaller(**inputs), model(**inputs))


def test_heads_thin_after_every_two_subgraphs_and_a_receiver_takes_those_it_keeps(backbone):
    model, samples, _ = ready(stllm_presets.paper, backbone)
    thinning = Thinning(model, 6, importance(model, samples))
    assert [thinning.level(position) for position in range(6)] == [0, 0, 1, 1, 2, 2]
    assert [x.shape.gpt2.layers[0].heads for x in thinning.models] == [3, 2, 1]
    assert [x.shape.block.heads for x in thinning.models] == [4, 3, 1]
    for giver, receiver in ((0, 0), (0, 2), (1, 1), (1, 2)):
        handed = thinning.handed(thinning.models[giver].trainable(), giver, receiver)
        torch.testing.assert_close(handed, thinning.models[receiver].trainable())
