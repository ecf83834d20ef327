import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecast import forecasting
from hazecast.bundle import Bundle
from hazecast.files.readings import read_readings
from hazecast.runtime import Session

ORIGIN = datetime(2025, 2, 5, 7, tzinfo=UTC)
HEADER = "station,origin,lead,time,pm25,pm25_low,pm25_high,aqi,aqi_standard"
TIME, STATION = pl.col("time"), pl.col("station")


@pytest.fixture
def readings(trained):
    return pl.read_parquet(trained.readings)


@pytest.fixture
def forecast(hazecast, trained, tmp_path):
    def run(readings, *options, status=0):
        readings.write_parquet(tmp_path / "in.parquet")
        out = tmp_path / "out.parquet"
        arguments = (trained.bundle, tmp_path / "in.parquet", "--out", out, *options)
        said = hazecast("forecast", *arguments, status=status)
        return said if status else pl.read_parquet(out)

    return run


def test_each_station_gets_36_leads_from_the_last_hour(forecast, readings):
    rows = forecast(readings)
    assert ",".join(rows.columns) == HEADER
    assert rows["lead"].to_list() == list(range(1, 37)) * 8
    assert set(rows["origin"]) == {readings["time"].max()}
    assert ((rows["time"] - rows["origin"]).dt.total_hours() == rows["lead"]).all()
    assert rows["pm25"].is_between(rows["pm25_low"], rows["pm25_high"]).all()


def test_a_forecast_is_the_same_without_anything_after_its_origin(forecast, readings):
    start = (ORIGIN - timedelta(hours=21)).isoformat()
    backtest = forecast(readings, "--from", start, "--every", 7).filter(pl.col("origin") == ORIGIN)
    assert len(backtest) == 8 * 36
    assert_frame_equal(forecast(readings.filter(TIME <= ORIGIN)), backtest, check_exact=True)


def test_a_long_backtest_is_the_same_in_parts(forecast, readings, monkeypatch):
    whole = forecast(readings, "--from", ORIGIN.isoformat())
    monkeypatch.setattr("hazecast.forecasting.STATION_HOURS_PER_PART", 500)
    assert_frame_equal(forecast(readings, "--from", ORIGIN.isoformat()), whole, abs_tol=0.011)


def test_one_reading_is_enough_and_96_silent_hours_are_too_many(forecast):
    ages = {"sim-00": 0, "sim-01": 95, "sim-02": 96, "sim-03": 0}
    times = [ORIGIN - timedelta(hours=age) for age in ages.values()]
    rows = forecast(pl.DataFrame({"station": list(ages), "time": times, "pm25": [20.0, -3, 20, 0]}))
    assert set(rows["station"]) == {"sim-00", "sim-01", "sim-03"}
    assert rows["pm25"].is_between(0, 200).sum() == 3 * 36


def test_a_new_station_is_forecast_once_it_has_coordinates(forecast, readings, trained, tmp_path):
    twin = readings.filter(STATION == "sim-03").with_columns(station=pl.lit("007"))
    readings = pl.concat([readings, twin])
    assert "no coordinates for '007'" in forecast(readings, status=1)

    place = pl.read_csv(trained.stations).filter(STATION == "sim-03")
    place.with_columns(station=pl.lit("007")).write_csv(tmp_path / "new.csv")
    rows = forecast(readings, "--stations", tmp_path / "new.csv")
    new, old = (rows.filter(name == STATION)["pm25"].to_list() for name in ("007", "sim-03"))
    assert len(new) == 36
    assert new == pytest.approx(old, abs=0.011)


def test_mistakes_get_a_sentence_and_write_nothing(forecast, readings, tmp_path):
    assert "readings end at" in forecast(readings, "--from", "2026-01-01T00:00Z", status=1)
    assert "--timezone" in forecast(readings, "--from", "2025-02-01T00:00", status=1)
    assert "no pm25 column" in forecast(readings.drop("pm25"), status=1)
    assert not (tmp_path / "out.parquet").exists()


def test_evaluate_scores_the_rows_that_forecast_writes(
    hazecast, forecast, readings, trained, tmp_path
):
    span = ("--from", "2025-02-03T00:00Z", "--every", 2)
    said = hazecast("evaluate", trained.bundle, trained.readings, *span, "--json", tmp_path / "s")
    scores = json.loads((tmp_path / "s").read_text())["pm25"]
    met = forecast(readings, *span).join(readings.drop_nulls("pm25"), on=["station", "time"])
    mae = (met["pm25"] - met["pm25_right"]).abs().mean()
    assert scores["overall"]["cases"] == len(met)
    assert scores["overall"]["model"]["mae"] == pytest.approx(mae)
    assert scores["overall"]["skill"] > 0.1
    assert list(scores["by_band"]) == ["1-12", "13-24", "25-36"]
    assert list(scores["by_subgraph"]) == ["0", "1"]
    assert f"{mae:.2f}" in said
    assert "flatter" not in said


def test_evaluate_says_when_the_bundle_has_seen_the_period(hazecast, trained):
    span = ("--from", "2025-01-20T00:00Z", "--every", 50)
    assert "flatter" in hazecast("evaluate", trained.bundle, trained.readings, *span)


def test_aqi_covers_12_leads_and_names_its_standard(forecast, readings):
    gases = (pl.when(STATION != "sim-00").then(x).alias(x) for x in ("so2", "no2", "o3", "co"))
    rows = forecast(readings.with_columns(gases))
    assert (rows["aqi"].is_null() == (rows["lead"] > 12)).all()
    assert (rows["aqi_standard"].is_null() == (rows["lead"] > 12)).all()
    names = dict(rows.filter(lead=1).select("station", "aqi_standard").rows())
    assert names.pop("sim-00") == "us-epa particles-only"
    assert set(names.values()) == {"us-epa"}


def test_evaluate_scores_aqi_against_the_aqi_command(
    hazecast, forecast, readings, trained, tmp_path
):
    span = ("--from", "2025-02-03T00:00Z", "--every", 2)
    hazecast("evaluate", trained.bundle, trained.readings, *span, "--json", tmp_path / "s")
    hazecast("aqi", trained.readings, "--standard", "us-epa", "--out", tmp_path / "aqi.parquet")
    evaluation = json.loads((tmp_path / "s").read_text())
    met = forecast(readings, *span).join(
        pl.read_parquet(tmp_path / "aqi.parquet"), on=["station", "time"]
    )
    met = met.drop_nulls(["aqi", "aqi_right"])
    warned, unhealthy = met["aqi"] > 100, met["aqi_right"] > 100
    scores = evaluation["aqi"]
    assert evaluation["aqi_standard"] == "us-epa"
    assert scores["overall"]["model"]["mae"] == pytest.approx(
        (met["aqi"] - met["aqi_right"]).abs().mean()
    )
    assert scores["overall"]["skill"] > 0.05
    assert (
        scores["warnings"]["model"]["csi"]
        == (warned & unhealthy).sum() / (warned | unhealthy).sum()
    )


def test_a_clock_that_runs_ahead_of_the_network_is_pointed_out(forecast, readings, caplog):
    ahead = pl.when(STATION == "sim-00").then(TIME + timedelta(hours=30)).otherwise(TIME)
    forecast(readings.with_columns(time=ahead))
    assert "Most stations end 30 hours" in caplog.text
    assert "'sim-01', 'sim-02'" in caplog.text


def test_a_threshold_adds_one_last_column_that_agrees_with_the_interval(forecast, readings):
    plain = forecast(readings)
    for end, probability in (("pm25_low", 0.9), ("pm25", 0.5), ("pm25_high", 0.1)):
        rows = forecast(readings, "--threshold", plain[end][40])
        assert_frame_equal(rows.drop("pm25_exceedance"), plain, check_exact=True)
        assert (rows.columns[-1], rows[40, -1]) == ("pm25_exceedance", probability)
    assert "--threshold" in forecast(readings, "--threshold", "nan", status=2)


def test_evaluate_scores_the_probabilities_that_forecast_writes(
    hazecast, forecast, readings, trained, tmp_path
):
    threshold = round(readings["pm25"].quantile(0.7))
    span = ("--from", "2025-02-03T00:00Z", "--every", 2, "--threshold", threshold)
    said = hazecast("evaluate", trained.bundle, trained.readings, *span, "--json", tmp_path / "s")
    scores = json.loads((tmp_path / "s").read_text())["pm25"]["exceedance"]
    met = forecast(readings, *span).join(readings.drop_nulls("pm25"), on=["station", "time"])
    given, passed = met["pm25_exceedance"], met["pm25_right"] > threshold
    brier, unlikely = scores["brier"], given < 0.1
    assert brier["model"] == pytest.approx(((given - passed) ** 2).mean())
    assert brier["base_rate"] == pytest.approx(passed.var(ddof=0))
    assert brier["model"] < min(brier["base_rate"], brier["persistence"])
    assert scores["reliability"]["0.0-0.1"] == pytest.approx(
        {
            "cases": unlikely.sum(),
            "forecast": given.filter(unlikely).mean(),
            "observed": passed.filter(unlikely).mean(),
        }
    )
    assert f"{brier['model']:.4f}" in said


def test_large_subgraphs_go_in_bounded_calls_that_change_no_forecast(trained, monkeypatch):
    bundle, grid = Bundle.open(trained.bundle), read_readings([trained.readings])
    origins = [grid.end - 9, grid.end - 1]
    whole = forecasting.Forecaster(bundle).forecast(grid, origins)
    monkeypatch.setattr(forecasting, "WINDOWS_PER_CALL", 3)
    monkeypatch.setattr(forecasting, "usable_cpus", lambda: 4)
    forecaster, sizes, run = forecasting.Forecaster(bundle, device="cpu"), [], Session.__call__

    def counted(session, inputs):
        sizes.append(np.prod(inputs["past"].shape[:2]))
        return run(session, inputs)

    monkeypatch.setattr(Session, "__call__", counted)
    parted = forecaster.forecast(grid, origins)
    assert (max(sizes) <= 3, sum(sizes)) == (True, 2 * 8 * 2)
    for name, values in whole.values.items():
        np.testing.assert_allclose(parted.values[name], values, atol=0.011)
