import shutil
from pathlib import Path

import onnxruntime
import pytest

from hazecast.bundle import Bundle
from hazecast.errors import HazecastError
from hazecast.forecasting import Forecaster
from hazecast.run import Run, Trial
from hazecast.runtime import CUDA, Session, choose_device
from hazecast.sealed import seal

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def forecast(hazecast, trained, tmp_path):
    def run(*options, bundle=trained.bundle, status=1):
        out = ("--out", tmp_path / "out.csv")
        return hazecast("forecast", bundle, trained.readings, *out, *options, status=status)

    choose_device.cache_clear()
    yield run
    choose_device.cache_clear()


def test_habits_need_format_4_even_without_areas(trained):
    run, bundle = Run.open(trained.run), Bundle.open(trained.bundle)
    assert not bundle.contents.network.areas
    assert (run.folder.manifest.format, bundle.folder.manifest.format) == (4, 4)


@pytest.mark.parametrize("stored", [1, 2])
def test_a_bundle_says_the_lowest_format_whose_readers_know_its_keys(stored, tmp_path):
    old = Bundle.open(STORED / f"format-{stored}/bundle")
    seal(tmp_path, "bundle", old.contents, {})
    manifest = Bundle.open(tmp_path).folder.manifest
    assert (manifest.format, manifest.contents) == (stored, old.folder.manifest.contents)

    trials = (Trial(values={"width": 16}, mae=9.5, seconds=1),)
    searched = old.contents.models["cnn-bilstm"].model_copy(update={"trials": trials})
    models = old.contents.models | {"cnn-bilstm": searched}
    seal(tmp_path, "bundle", old.contents.model_copy(update={"models": models}), {})
    new = Bundle.open(tmp_path)
    assert (new.folder.manifest.format, new.contents.models["cnn-bilstm"].trials) == (3, trials)


def test_a_threshold_is_refused_by_a_bundle_that_forecasts_no_pm25():
    bundle = Bundle.open(STORED / "format-1/bundle")
    del bundle.contents.models["stllm"]
    with pytest.raises(HazecastError, match="no stllm"):
        Forecaster(bundle, threshold=0)


def test_any_truncated_or_missing_file_is_refused(forecast, trained, tmp_path):
    copy = shutil.copytree(trained.bundle, tmp_path / "bundle")
    for file in sorted(copy.iterdir()):
        whole = file.read_bytes()
        file.write_bytes(whole[:-2])
        assert file.name in forecast(bundle=copy)
        file.unlink()
        assert file.name in forecast(bundle=copy)
        file.write_bytes(whole)


@pytest.mark.parametrize("fault", [1.05, float("nan")])
def test_hardware_that_computes_wrongly_is_refused(forecast, monkeypatch, fault):
    run = Session.__call__
    monkeypatch.setattr(Session, "__call__", lambda self, inputs: run(self, inputs) * fault)
    assert "from its stored example" in forecast()


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="has the GPU package")
def test_cuda_is_refused_without_the_gpu_package_and_auto_names_its_choice(forecast, caplog):
    assert "it needs onnxruntime-gpu" in forecast("--device", "cuda")
    forecast(status=0)
    assert "Forecasting on cpu." in caplog.messages


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="has the GPU package")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_is_refused_when_the_session_falls_back_to_the_cpu(forecast, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    assert "would run on the CPU: check the GPU" in forecast("--device", "cuda")
    assert choose_device("auto") == "cpu"
