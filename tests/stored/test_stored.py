"""A run and a bundle as format 1 wrote them, from simulated readings. They never change."""

from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

FOLDER = Path(__file__).parent / "format-1"


def assert_forecasts_as_it_did(hazecast, bundle, out):
    hazecast("forecast", bundle, FOLDER / "readings.parquet", "--out", out)
    expected = pl.read_parquet(FOLDER / "forecasts.parquet")
    assert_frame_equal(pl.read_parquet(out).select(expected.columns), expected, abs_tol=0.02)


def test_the_stored_bundle_forecasts_as_it_did(hazecast, tmp_path):
    assert_forecasts_as_it_did(hazecast, FOLDER / "bundle", tmp_path / "out.parquet")


def test_the_stored_run_exports_to_the_same_forecasts(hazecast, tmp_path, monkeypatch):
    monkeypatch.setattr("exporter.engines.WORTHWHILE", 1000)  # stay in float32
    hazecast("export", FOLDER / "run", "--out", tmp_path / "bundle", "--prune", 0)
    assert_forecasts_as_it_did(hazecast, tmp_path / "bundle", tmp_path / "out.parquet")
