"""The commands `agent`, `replay` and `history`. Each imports what it needs when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_agent.commands.broker_options import broker_options
from edge_agent.commands.source_options import outlet_options, sources_option
from edge_agent.commands.upkeep_options import upkeep_options
from edge_agent.page.options import PageOptions, page_options
from edge_agent.settings import Settings
from edge_agent.stopping import stop_on_signals
from hazecast.commands.forecast_options import stations_option, threshold_option
from hazecast.commands.options import (
    FILE_OR_FOLDER,
    FOLDER,
    NEW_FILE,
    NEW_FOLDER,
    data_argument,
    device_option,
    reading_options,
)
from hazecast.errors import HazecastError
from hazecast.files.reading_options import ReadingOptions

if TYPE_CHECKING:
    from hazecast.mqtt import Broker, Topics


def from_environment(command: click.Command) -> click.Command:
    """Let HAZECAST_LATE_DAYS stand for --late-days, and so on for every option and argument."""
    for each in command.params:
        each.envvar = "HAZECAST_" + each.opts[0].lstrip("-").replace("-", "_").upper()
    return command


@from_environment
@click.command(epilog="Every option can come from the environment, as HAZECAST_LATE_DAYS can.")
@click.argument("bundle", type=FOLDER)
@click.option("--subgraph", type=int, required=True, help="The subgraph to serve, from 0.")
@click.option("--state", type=NEW_FOLDER, required=True, help="Folder for this agent's store.")
@click.option(
    "--history",
    "paths",
    type=FILE_OR_FOLDER,
    metavar="DATA",
    multiple=True,
    help="Past readings to fill the store with, so that forecasts start at once. Repeatable.",
)
@stations_option
@sources_option
@outlet_options
@threshold_option
@click.option(
    "--withhold-area-means",
    is_flag=True,
    help="Send no area means, even if the bundle has areas. The neighbours' are still used.",
)
@click.option(
    "--clock",
    type=click.Choice(["wall", "event"]),
    default=Settings.clock,
    show_default=True,
    help="What closes an hour: this machine's time, or for replays the readings' times.",
)
@click.option(
    "--grace",
    type=click.IntRange(0, 86_400),
    metavar="SECONDS",
    default=Settings.grace,
    show_default=True,
    help="How long after its end the wall clock closes an hour.",
)
@click.option(
    "--late-days",
    type=click.IntRange(1, 36_500),
    metavar="DAYS",
    default=Settings.late_days,
    show_default=True,
    help="Days of single readings to keep, and so how late one may arrive.",
)
@click.option(
    "--keep-days",
    type=click.IntRange(1, 36_500),
    metavar="DAYS",
    default=Settings.keep_days,
    show_default=True,
    help="Days of hourly values to keep.",
)
@upkeep_options
@page_options
@device_option
@broker_options
@reading_options
def agent(
    bundle: Path,
    paths: tuple[Path, ...],
    stations: Path | None,
    broker: "Broker",
    topics: "Topics",
    reading: ReadingOptions,
    page: tuple[str, int] | None,
    no_page: bool,
    page_title: str,
    **settings: Any,  # noqa: ANN401
) -> None:
    """Serve one subgraph's forecasts over MQTT."""
    with stop_on_signals() as stop:
        from edge_agent.launch import Files, launch

        files, shown = Files(paths, stations, reading), PageOptions(page, no_page, page_title)
        launch(bundle, broker, topics, Settings(**settings), files, shown, stop)


@click.command()
@data_argument
@click.option("--from", "start", metavar="TIME", help="The first hour to publish.")
@click.option("--until", metavar="TIME", help="The hour to stop before.")
@click.option(
    "--speed",
    type=float,
    metavar="HOURS",
    help="Hours of readings per second, or inf. By default up to 5, and 500 messages a second.",
)
@broker_options
@reading_options
def replay(
    data: tuple[Path, ...],
    start: str | None,
    until: str | None,
    speed: float | None,
    broker: "Broker",
    topics: "Topics",
    reading: ReadingOptions,
) -> None:
    """Publish files of readings as their sensors would."""
    from edge_agent import replay as replaying
    from hazecast.files.readings import read_hour, read_timed

    if speed is not None and not speed > 0:
        raise click.BadParameter("it must be more than 0.", param_hint="--speed")
    first, end = (None if text is None else read_hour(text, reading) for text in (start, until))
    rows = replaying.chosen(read_timed(data, reading), first, end)
    replaying.replay(rows, broker, topics, speed)
    click.echo(f"Published {len(rows):,} readings of {rows['station'].n_unique():,} stations.")


@click.command()
@click.option("--state", type=FOLDER, required=True, help="The agent's state folder.")
@click.option("--out", type=NEW_FILE, required=True, help="The CSV or Parquet file to write.")
def history(state: Path, out: Path) -> None:
    """Write an agent's hourly readings, also while it runs."""
    from edge_agent.storage.database import DATABASE, database
    from edge_agent.storage.store import Store
    from hazecast.files.writing import write_readings

    if not (state / DATABASE).is_file():
        raise HazecastError(f"{state} is not an agent's state folder: it has no {DATABASE}.")
    with database(state) as connection:
        grid = Store(connection).everything()
    write_readings(grid, out)
    click.echo(f"Wrote {int(grid.mask.any(axis=2).sum()):,} hourly readings to {out}.")
