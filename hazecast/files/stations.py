"""Read a stations file."""

from pathlib import Path

import polars as pl

from hazecast.errors import HazecastError, some
from hazecast.files.delimited import LINE
from hazecast.files.labels import as_labels, station_ids
from hazecast.files.limits import check_stations
from hazecast.files.names import Names
from hazecast.files.reading_options import DEFAULT_OPTIONS, ReadingOptions
from hazecast.files.tables import Table, open_table
from hazecast.stations import Stations

WANTED = ("station", "lat", "lon")
LARGEST = {"lat": 90, "lon": 180}


def read_stations(path: Path, options: ReadingOptions = DEFAULT_OPTIONS) -> Stations:
    """The stations in the file's order. Of the options, `columns` and `encoding` apply."""
    names = Names(options.columns)
    with open_table(path, options.encoding, names.count) as table:
        found = names.columns(table.header)
        if not any(table.header):
            raise HazecastError("the file is empty.")
        for name in WANTED:
            if name not in found:
                raise HazecastError(
                    f"there is no {name} column among {some([t[:40] for t in table.header], 8)}; "
                    "a stations file needs station, lat and lon."
                )
        rows = pl.DataFrame(schema={"station": pl.String, "lat": pl.Float64, "lon": pl.Float64})
        for block in table.blocks({name: found[name].position for name in WANTED}):
            rows = pl.concat([rows, _positions(block, table)]).unique(maintain_order=True)
            check_stations(len(rows))
        if rows.is_empty():
            raise HazecastError("there are no stations below the header.")
        moved = rows["station"].filter(rows["station"].is_duplicated())
        if len(moved):
            raise HazecastError(f"station {moved[0]!r} is listed with two different positions.")
    return Stations(tuple(rows["station"]), rows["lat"].to_numpy(), rows["lon"].to_numpy())


def _positions(block: pl.DataFrame, table: Table) -> pl.DataFrame:
    ids = station_ids(as_labels(block["station"]).cast(pl.String), table.is_text)

    def where(row: int) -> str:
        return f"station {ids[row]!r} in {table.place(block[LINE][row])}"

    rows = pl.DataFrame({"station": ids, **{name: _degrees(block[name]) for name in LARGEST}})
    blank = (ids == "") & rows["lat"].is_null() & rows["lon"].is_null()
    for row in ((ids == "") & ~blank).arg_true().head(1):
        raise HazecastError(f"{table.place(block[LINE][row])} has coordinates but no station.")
    for name, largest in LARGEST.items():
        for row in (~blank & ~(rows[name].abs() <= largest).fill_null(False)).arg_true().head(1):
            cell = str(block[name][row] or "").strip()
            problem = f"has {name} {cell[:40]!r}" if cell else f"has no {name}"
            raise HazecastError(
                f"{where(row)} {problem}; give decimal degrees from -{largest} to {largest}."
            )
    return rows.filter(~blank)


def _degrees(cells: pl.Series) -> pl.Series:
    """Null where unreadable. No coordinate reaches 1,000, so a comma is always a decimal mark."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.strip_suffix("°")
    text = text.str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"])
    return text.cast(pl.Float64, strict=False)
