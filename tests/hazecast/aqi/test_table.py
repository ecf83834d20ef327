import polars as pl
import pytest
from polars.testing import assert_frame_equal

HEADER = "station,time,pm25,pm10,so2,no2,o3,co\n"


@pytest.fixture
def aqi(hazecast, tmp_path):
    def run(text, *options):
        (tmp_path / "in.csv").write_text(text)
        said = hazecast("aqi", tmp_path / "in.csv", "--out", tmp_path / "out.csv", *options)
        return said, pl.read_csv(tmp_path / "out.csv").drop("station", "time").rows()

    return run


def test_rows_name_their_category_primary_pollutants_and_standard(aqi):
    _, rows = aqi(
        HEADER + "a,2026-03-01T00:00Z,35,9,9,9,9,1\n"
        "b,2026-03-01T00:00Z,60,120,9,9,9,1\n"
        "c,2026-03-01T00:00Z,9,9,9,9,300,1\n"
        "d,2026-03-01T00:00Z,40,,9,9,9,1\n"
    )
    assert rows == [
        (50, "excellent", None, "cn-2026"),
        (100, "good", "pm25 pm10", "cn-2026"),
        (150, "lightly polluted", "o3", "cn-2026"),
        (None, None, None, "cn-2026"),
    ]


def test_a_network_without_gases_gets_an_index_named_for_that(aqi):
    said, rows = aqi("station,time,pm25\na,2026-03-01T00:00Z,7\n")
    assert rows == [(10, "excellent", None, "cn-2026 particles-only")]
    assert "particles-only" in said


def test_a_network_with_some_gases_is_told_why_its_index_has_gaps(aqi):
    text = "station,time,pm25,no2\na,2026-03-01T00:00Z,7,40\n"
    said, rows = aqi(text)
    assert rows == [(None, None, None, "cn-2026")]
    assert "Without pm10, so2, o3, co" in said
    assert aqi(text, "--particles-only")[1] == [(10, "excellent", None, "cn-2026 particles-only")]


def test_averages_carry_across_chunks(hazecast, network_files, tmp_path, monkeypatch):
    arguments = ("aqi", network_files[0], "--standard", "us-epa", "--out")
    hazecast(*arguments, tmp_path / "whole.parquet")
    monkeypatch.setattr("hazecast.aqi.table.CHUNK_ROWS", 100)
    hazecast(*arguments, tmp_path / "chunks.parquet")
    whole, chunks = (pl.read_parquet(tmp_path / f"{x}.parquet") for x in ("whole", "chunks"))
    assert whole["aqi"].count() > 7000
    assert_frame_equal(whole, chunks)


def test_a_station_without_gases_is_named_for_that_in_a_mixed_network(aqi, tmp_path):
    text = "station,time,pm25,no2\na,2026-03-01T00:00Z,7,30\nb,2026-03-01T00:00Z,7,\n"
    _, rows = aqi(text, "--standard", "eu")
    assert rows == [(3, "moderate", "no2", "eu"), (2, "fair", "pm25", "eu particles-only")]
    assert ",3,moderate" in (tmp_path / "out.csv").read_text()
