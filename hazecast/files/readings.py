"""Read files of readings."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from hazecast.files.reading_options import DEFAULT_OPTIONS, ReadingOptions
from hazecast.grid import Grid
from hazecast.hourly import hourly_grid
from hazecast.hours import SECONDS_PER_HOUR, hour_of
from hazecast.variables import VARIABLES


def read_readings(
    paths: Sequence[Path], options: ReadingOptions = DEFAULT_OPTIONS, until: int | None = None
) -> Grid:
    rows = read_timed(paths, options)
    if until is not None:
        rows = rows.filter(pl.col("second") < until * SECONDS_PER_HOUR)
    stations = sorted(rows["station"].unique())
    station = rows["station"].cast(pl.Enum(stations)).to_physical().to_numpy()
    second = rows["second"].to_numpy()
    values = {name: rows[name].to_numpy() for name in VARIABLES if name in rows}
    start, last = int(second[0]) // SECONDS_PER_HOUR, int(second[-1]) // SECONDS_PER_HOUR
    return hourly_grid(stations, station, second, values, start, last + 1)


def read_timed(paths: Sequence[Path], options: ReadingOptions = DEFAULT_OPTIONS) -> pl.DataFrame:
    files = [
        file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]
    rows = pl.concat(
        pl.read_parquet(file)
        if file.suffix == ".parquet"
        else pl.read_csv(file, schema_overrides={"station": pl.String}, try_parse_dates=True)
        for file in files
    )
    values = [pl.col(name).cast(pl.Float32) for name in VARIABLES if name in rows]
    return rows.select("station", pl.col("time").dt.epoch("s").alias("second"), *values).sort(
        "second"
    )


def read_hour(text: str, options: ReadingOptions = DEFAULT_OPTIONS) -> int:
    return hour_of(datetime.fromisoformat(text))
