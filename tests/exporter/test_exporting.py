from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from hazecast.bundle import Bundle
from hazecast.demo.simulation import simulate
from hazecast.models.catalogue import build
from hazecast.run import Run, checkpoint_file, frozen_file
from hazecast.runtime import Session


@pytest.fixture(scope="module")
def large_network():
    return simulate(stations=300, days=6, seed=3)


@pytest.mark.parametrize("name", ["stllm", "cnn-bilstm"])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_the_graph_matches_torch_at_any_size_with_any_weights(trained, large_network, name, count):
    run, bundle, (stations, grid) = (
        Run.open(trained.run),
        Bundle.open(trained.bundle),
        large_network,
    )
    exported = bundle.contents.models[name]
    model = build(exported.inputs, exported.shape).eval()
    model.assign(safetensors.torch.load(run.folder.read(frozen_file(name))))
    weights = safetensors.numpy.load(run.folder.read(checkpoint_file(name, 0)))
    rng = np.random.default_rng(0)
    weights = {x: w + rng.normal(0, 0.02, w.shape).astype(np.float32) for x, w in weights.items()}
    model.assign({x: torch.from_numpy(w) for x, w in weights.items()})

    windows = exported.inputs.layout(stations, np.zeros(300, int)).windows(grid)
    inputs = windows.inputs(np.array([[120]]), np.arange(count)[None])
    with torch.no_grad():
        expected = model(**{x: torch.from_numpy(value) for x, value in inputs.items()})
    found = Session(bundle.folder.read(exported.graph), weights)(inputs)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-2)


def test_a_bundle_holds_no_readings_no_pickle_and_no_paths(trained):
    for file in trained.bundle.iterdir():
        assert file.suffix in (".json", ".onnx", ".safetensors")
        assert "readings" not in file.name
        assert str(Path(torch.__file__).parent).encode() not in file.read_bytes()


def test_a_graph_that_differs_from_torch_is_not_written(hazecast, trained, tmp_path, monkeypatch):
    run = Session.__call__
    monkeypatch.setattr(Session, "__call__", lambda self, inputs: run(self, inputs) + 0.5)
    said = hazecast("export", trained.run, "--out", tmp_path / "bundle", status=1)
    assert "differs from torch" in said
    assert not (tmp_path / "bundle").exists()


def test_the_paper_preset_goes_from_readings_to_forecasts(
    hazecast, network_files, backbone, tmp_path
):
    readings, stations = network_files
    run, bundle, out = tmp_path / "run", tmp_path / "bundle", tmp_path / "out.parquet"
    options = (
        "--preset",
        "paper",
        "--backbone",
        backbone,
        "--steps",
        1,
        "--batch",
        2,
        "--trials",
        0,
    )
    hazecast("train", readings, "--stations", stations, "--out", run, *options)
    hazecast("export", run, "--out", bundle)
    hazecast("forecast", bundle, readings, "--out", out)
    assert pl.read_parquet(out)["pm25"].is_between(1, 200).sum() == 8 * 36
    assert pl.read_parquet(out)["aqi"].count() == 8 * 12
