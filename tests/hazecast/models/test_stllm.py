import numpy as np
import pytest
import torch

from hazecast.demo.simulation import simulate
from trainer import stllm_presets
from trainer.settings import Settings

STATIONS, GRID = simulate(stations=5, days=12)


def ready(preset, backbone, grid=GRID):
    torch.manual_seed(0)
    design = preset(GRID, STATIONS, Settings(backbone=str(backbone)))
    windows = design.inputs.layout(STATIONS, np.zeros(5, int)).windows(grid)
    inputs = windows.inputs(np.array([[150], [200]]), np.arange(5)[None])
    return design.model.eval(), {name: torch.from_numpy(x) for name, x in inputs.items()}, windows


def test_the_untrained_edge_model_is_persistence(backbone):
    model, inputs, windows = ready(stllm_presets.edge, backbone)
    forecast = model(**inputs)[..., 0].detach()
    expected = np.repeat(windows.latest[[150, 200]][..., None], 36, axis=2)
    np.testing.assert_allclose(forecast, expected, rtol=1e-4)


@pytest.mark.parametrize("preset", [stllm_presets.edge, stllm_presets.paper])
def test_gaps_put_no_nan_in_a_forecast_or_a_gradient(preset, backbone):
    model, inputs, _ = ready(preset, backbone, GRID.between(0, 300))
    assert inputs["past"].isnan().all()
    torch.nn.init.normal_(model.output.weight, std=0.01)
    output = model.train()(**inputs)
    model.loss(output, torch.ones(2, 5, 36)).mean().backward()
    assert output.isfinite().all()
    assert (output[..., 1] < output[..., 0]).all()
    assert (output[..., 0] < output[..., 2]).all()
    assert all(weight.grad.isfinite().all() for weight in model.trainable().values())


@pytest.mark.parametrize("preset", [stllm_presets.edge, stllm_presets.paper])
def test_only_attention_and_mlps_of_gpt2_are_frozen(preset, backbone):
    model, _, _ = ready(preset, backbone)
    assert {name.split(".", 3)[3].rpartition(".")[0] for name in model.frozen()} == {
        *("attention.query", "attention.key", "attention.value"),
        "attention.merge",
        "expand",
        "contract",
    }
    assert {"gpt2.positions", "gpt2.layers.0.mlp_norm.weight"} <= model.trainable().keys()


def test_the_paper_model_attends_across_stations_whatever_their_order(backbone):
    model, inputs, _ = ready(stllm_presets.paper, backbone)
    torch.nn.init.normal_(model.output.weight, std=0.1)
    with torch.no_grad():
        before = model(**inputs)
        flipped = model(**{name: value.flip(1) for name, value in inputs.items()})
        inputs["past"][:, 0] += 5
        after = model(**inputs)
    torch.testing.assert_close(flipped.flip(1), before, atol=1e-2, rtol=1e-4)
    assert (after - before)[:, 1:].abs().max() > 0.1
