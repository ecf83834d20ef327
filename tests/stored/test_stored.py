"""A run, a bundle and learned weights as each format wrote them, from simulated readings.

They never change.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load

from edge_agent.learning.learner import Learner
from edge_agent.learning.ledger import Ledger
from edge_agent.learning.pupil import Pupil
from edge_agent.serving.tracking import Tracker
from edge_agent.settings import Settings
from edge_agent.storage.bundles import Bundles
from exporter.family import Family
from hazecast.bundle import Bundle
from hazecast.files.readings import read_readings
from hazecast.forecasting import Forecaster
from hazecast.intervals import sides
from hazecast.run import Run

FOLDER = Path(__file__).parent / "format-1"


def assert_forecasts_as_it_did(hazecast, bundle, out, but=()):
    hazecast("forecast", bundle, FOLDER / "readings.parquet", "--out", out)
    expected = pl.read_parquet(FOLDER / "forecasts.parquet").drop(but)
    assert_frame_equal(pl.read_parquet(out).select(expected.columns), expected, abs_tol=0.02)


def test_the_stored_bundle_forecasts_as_it_did(hazecast, tmp_path):
    assert_forecasts_as_it_did(hazecast, FOLDER / "bundle", tmp_path / "out.parquet")


def test_the_stored_run_exports_to_the_same_forecasts(hazecast, tmp_path):
    hazecast("export", FOLDER / "run", "--out", tmp_path / "bundle", "--prune", 0)
    calibrated = ("pm25_low", "pm25_high")
    assert_forecasts_as_it_did(hazecast, tmp_path / "bundle", tmp_path / "out.parquet", calibrated)
    assert Bundle.open(tmp_path / "bundle").contents.calibration


def test_the_stored_bundle_of_format_2_forecasts_with_weather_as_it_did(hazecast, tmp_path):
    readings, stored = FOLDER / "readings.parquet", FOLDER.with_name("format-2")
    expected = pl.read_parquet(stored / "forecasts.parquet")
    options = ("--weather", readings, "--from", expected["origin"][0].isoformat(), "--every", 99)
    hazecast("forecast", stored / "bundle", readings, *options, "--out", tmp_path / "out.parquet")
    found = pl.read_parquet(tmp_path / "out.parquet").select(expected.columns)
    assert_frame_equal(found, expected, abs_tol=0.02)


@pytest.mark.parametrize(
    ("folder", "name", "layer"),
    [
        ("format-2", "stllm", "outlook.output.weight"),
        ("format-2", "cnn-bilstm", "outlook.output.weight"),
        ("format-3", "stllm", "review.token.weight"),
        ("format-4", "stllm", "habits.reversion.weight"),
    ],
)
def test_a_stored_run_of_a_later_format_still_fits_its_models(folder, name, layer):
    family = Family.load(Run.open(FOLDER.with_name(folder) / "run"), name, 0)
    weights = next(iter(family.weights.values()))
    assert layer in weights
    assert {x: w.shape for x, w in family.model.trainable().items()} == {
        x: w.shape for x, w in weights.items()
    }


def test_what_an_agent_learned_under_format_1_still_serves(tmp_path):
    state = shutil.copytree(FOLDER / "state", tmp_path / "state")
    bundles = Bundles(Bundle.open(FOLDER / "bundle"), state)
    bundle = bundles.serving()
    pupil = Pupil(bundle, "stllm", 0)
    ledger = Ledger.open(bundles.learned(bundle), bundle, 0)
    learned = load(Learner({"stllm": pupil}, ledger, Settings(0, state)).learned()["stllm"])
    assert learned["output.bias"] == pytest.approx(pupil.original["output.bias"] + 0.25)
    assert [(each.kind, each.origin) for each in ledger.entries.events] == [
        ("promotion", "agent-1")
    ]
    assert ledger.entries.models["stllm"].heard == {"agent-1": 1799000000001}
    assert bundles.choice.sequence == 1799000000000


def test_an_agents_intervals_of_format_1_are_still_adjusted(tmp_path):
    bundle, grid = Bundle.open(FOLDER / "bundle"), read_readings([FOLDER / "readings.parquet"])
    tracker = Tracker(bundle.version, shutil.copytree(FOLDER / "state", tmp_path / "state"))
    forecaster = Forecaster(bundle, 0)
    rows = forecaster.forecast(grid, [grid.end - 1])
    adjusted = tracker.adjusted(grid.end - 1, forecaster.observed(grid)["pm25"], rows, "any")
    found = np.log(sides(*adjusted.interval) / sides(*rows.interval))[:, [0, 35]]
    np.testing.assert_allclose(found, [[-0.1, 0.2], [0.3, 0.4]], atol=0.01)


def test_the_stored_bundle_of_format_3_forecasts_from_its_background_as_it_did(hazecast, tmp_path):
    stored, out = FOLDER.with_name("format-3"), tmp_path / "out.parquet"
    hazecast("forecast", stored / "bundle", stored / "readings.parquet", "--out", out)
    expected = pl.read_parquet(stored / "forecasts.parquet")
    assert_frame_equal(pl.read_parquet(out).select(expected.columns), expected, abs_tol=0.02)
    contents = Bundle.open(stored / "bundle").contents
    assert contents.calibration
    assert len(contents.models["cnn-bilstm"].trials) == 2


def test_the_stored_bundle_of_format_4_forecasts_from_area_means_as_it_did(hazecast, tmp_path):
    stored, out = FOLDER.with_name("format-4"), tmp_path / "out.parquet"
    expected = pl.read_parquet(stored / "forecasts.parquet")
    hazecast("forecast", stored / "bundle", stored / "readings.parquet", "--out", out)
    assert_frame_equal(pl.read_parquet(out).select(expected.columns), expected, abs_tol=0.02)

    bundle, grid = Bundle.open(stored / "bundle"), read_readings([stored / "readings.parquet"])
    forecaster = Forecaster(bundle, 0)
    own = expected.filter(pl.col("station").is_in(forecaster.stations.ids))["pm25"].to_numpy()
    informed, alone = (
        forecaster.forecast(x, [grid.end - 1]).values["pm25"]
        for x in (grid, grid.select(forecaster.stations.ids))
    )
    assert np.abs(informed - own).max() <= 0.02 < np.abs(alone - own).max()
