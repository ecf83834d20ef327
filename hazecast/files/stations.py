"""Read a stations file."""

from pathlib import Path

import polars as pl

from hazecast.stations import Stations


def read_stations(path: Path) -> Stations:
    table = pl.read_csv(path, schema_overrides={"station": pl.String})
    return Stations(tuple(table["station"]), table["lat"].to_numpy(), table["lon"].to_numpy())
