import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from hazecast.demo.simulation import simulate
from hazecast.run import Run
from trainer.preparation import prepare_history
from trainer.stages import handoff_order

TIME = pl.col("time")


@pytest.fixture
def arguments(network_files, backbone, tmp_path):
    def make(readings=network_files[0], stations=network_files[1], out="run", steps=8):
        return [
            *("train", readings, "--stations", stations, "--out", tmp_path / out),
            *("--backbone", backbone, "--steps", steps, "--batch", 16, "--trials", 0),
        ]

    return make


def weights(path):
    return Run.open(path).folder.manifest.files


def test_no_training_window_reaches_into_validation():
    history = prepare_history(*simulate(stations=3, days=50), None)
    assert history.split == 45 * 24 == len(history.training.values)
    assert history.training_rows(36)[-1] + 36 == history.split - 1
    assert history.validation_rows()[0] + 1 == history.split


def test_each_subgraph_starts_from_a_neighbour_trained_before_it():
    order = list(handoff_order(((2,), (3,), (0, 3), (1, 2))))
    assert order == [(None, 0), (0, 2), (2, 3), (3, 1)]
    assert list(handoff_order(((),))) == [(None, 0)]


def test_a_subgraph_keeps_its_own_weights_only_where_they_validate_better(trained):
    first, second = Run.open(trained.run).contents.models["stllm"].checkpoints
    assert (first.started_from, second.started_from) == (None, 0)
    for checkpoint in (first, second):
        assert checkpoint.specialised == (checkpoint.tried_mae < 0.99 * checkpoint.base_mae)


def test_hours_from_until_on_leave_no_trace(hazecast, arguments, network_files, tmp_path):
    early = pl.read_parquet(network_files[0]).filter(datetime(2025, 1, 20, tzinfo=UTC) > TIME)
    early.write_parquet(tmp_path / "early.parquet")
    hazecast(*arguments(tmp_path / "early.parquet", out="cut"))
    hazecast(*arguments(), "--until", "2025-01-20T08:00+08:00")
    assert weights(tmp_path / "run") == weights(tmp_path / "cut")


def test_a_killed_command_resumes_to_the_same_run(hazecast, arguments, tmp_path):
    options = [*map(str, arguments(steps=60)), "--subgraphs", "2"]
    command = [sys.executable, "-m", "hazecast", *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("run/*/*.safetensors")):
            time.sleep(0.01)
        process.kill()
    assert "not a finished run" in hazecast("export", tmp_path / "run", "--out", tmp_path, status=1)
    assert "--overwrite" in hazecast(*options, "--seed", 1, status=1)
    hazecast(*options)
    hazecast(*arguments(steps=60, out="straight"), "--subgraphs", 2)
    assert weights(tmp_path / "run") == weights(tmp_path / "straight")
    assert not (tmp_path / "run" / "unfinished-training").exists()


def test_a_finished_run_is_replaced_only_when_asked(hazecast, arguments, tmp_path):
    hazecast(*arguments())
    before = (tmp_path / "run" / "run.json").read_bytes()
    hazecast(*arguments())
    assert "--overwrite" in hazecast(*arguments(), "--seed", 1, status=1)
    assert (tmp_path / "run" / "run.json").read_bytes() == before
    hazecast(*arguments(), "--seed", 1, "--overwrite")
    assert (tmp_path / "run" / "run.json").read_bytes() != before


def test_one_station_with_only_pm25_is_enough(hazecast, arguments, network_files, tmp_path):
    one = pl.read_parquet(network_files[0]).filter(station="sim-00")
    one.select("station", "time", "pm25").write_csv(tmp_path / "one.csv")
    pl.read_csv(network_files[1]).head(1).write_csv(tmp_path / "place.csv")
    hazecast(*arguments(tmp_path / "one.csv", tmp_path / "place.csv", steps=60))
    model = Run.open(tmp_path / "run").contents.models["stllm"]
    assert model.inputs.variables == ("pm25",)
    assert model.base.mae < 0.95 * model.base.persistence_mae


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.drop("pm25"), "no pm25 column"),
        (lambda x: x.drop("time"), "time"),
        (lambda x: x.with_columns(TIME.dt.replace_time_zone(None)), "--timezone"),
        (lambda x: x.with_columns(pl.col("station").replace("sim-01", "lost")), "for 'lost'"),
        (lambda x: x.filter(TIME.dt.ordinal_day() < 4), "at least 240 hours"),
    ],
)
def test_unusable_readings_get_one_sentence(
    hazecast, arguments, network_files, tmp_path, change, message
):
    change(pl.read_parquet(network_files[0])).write_parquet(tmp_path / "bad.parquet")
    (line,) = hazecast(*arguments(tmp_path / "bad.parquet"), status=1).splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_partition_writes_a_row_for_each_station(hazecast, network_files, tmp_path):
    out = tmp_path / "parts.csv"
    said = hazecast("partition", "--stations", network_files[1], "--subgraphs", 2, "--out", out)
    parts = pl.read_csv(out)
    assert parts.columns == ["station", "subgraph", "importance", "centre"]
    assert np.bincount(parts["subgraph"]).tolist() == [4, 4]
    assert sorted(parts.filter("centre")["subgraph"]) == [0, 1]
    assert "neighbours: 1" in said


def test_minutes_end_a_run_that_has_steps_left(hazecast, arguments, tmp_path):
    hazecast(*arguments(steps=10**9), "--minutes", 0.25, "--subgraphs", 2)
    models = Run.open(tmp_path / "run").contents.models
    assert all(1 <= model.base.steps < 10**5 for model in models.values())
    assert "finite" in hazecast(*arguments(), "--minutes", "nan", status=2)


def test_readings_too_sparse_for_the_index_are_refused_before_any_training(
    hazecast, arguments, network_files, tmp_path
):
    sparse = pl.read_parquet(network_files[0]).filter(TIME.dt.hour() % 3 == 0)
    sparse.select("station", "time", "pm25").write_parquet(tmp_path / "sparse.parquet")
    said = hazecast(*arguments(tmp_path / "sparse.parquet"), "--standard", "us-epa", status=1)
    assert "too sparse for a us-epa index" in said
    assert not (tmp_path / "run").exists()
