"""`hazecast convert`."""

import logging
from pathlib import Path

import click

from hazecast.commands.options import NEW_FILE, data_argument, reading_options
from hazecast.files.reading_options import ReadingOptions
from hazecast.hours import hour_text

log = logging.getLogger(__name__)


@click.command()
@data_argument
@click.option("--out", required=True, type=NEW_FILE, help="The .csv or .parquet file to write.")
@reading_options
def convert(data: tuple[Path, ...], out: Path, reading: ReadingOptions) -> None:
    """Write readings as a tidy hourly table."""
    from hazecast.files.readings import read_readings
    from hazecast.files.writing import check_table_path, write_readings

    check_table_path(out)
    if out.exists() and any(out.samefile(path) for path in data):
        raise click.BadParameter("it would overwrite the readings.", param_hint="--out")
    grid = read_readings(data, reading)
    write_readings(grid, out)
    log.info(
        "Wrote %s: %s at %s, %s to %s.",
        out,
        ", ".join(grid.variables),
        "1 station" if len(grid.stations) == 1 else f"{len(grid.stations):,} stations",
        hour_text(grid.start),
        hour_text(grid.end - 1),
    )
