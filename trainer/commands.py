"""`hazecast partition` and `hazecast train`."""

import math
import time
from pathlib import Path
from typing import Any, Final

import click
from click.core import ParameterSource

from hazecast.commands.options import (
    FILE,
    FILE_OR_FOLDER,
    NEW_FILE,
    NEW_FOLDER,
    Number,
    data_argument,
    device_option,
    reading_options,
    standard_option,
)
from hazecast.files.reading_options import ReadingOptions

# Kept back from --minutes for starting Python, writing the run and leaving.
RESERVE_SECONDS = 3.0
RESERVE_SHARE = 0.02
MODELS: Final = ("stllm", "cnn-bilstm")
COUNT = click.IntRange(min=1)

subgraphs_option = click.option(
    "--subgraphs", metavar="E", type=COUNT, help="One per agent.  [default: one per 150 stations]"
)


@click.command()
@click.option("--stations", type=FILE, required=True, help="A table of station, lat and lon.")
@subgraphs_option
@click.option("--out", type=NEW_FILE, required=True, help="A .csv or .parquet file.")
@click.option("--map", "map_file", type=NEW_FILE, help="Also draw a map: .png, .svg or .pdf.")
@reading_options
def partition(
    stations: Path, subgraphs: int | None, out: Path, map_file: Path | None, reading: ReadingOptions
) -> None:
    """Split a network into subgraphs with NodeSort."""
    import numpy as np

    from hazecast.commands.overwrites import refuse_overwrites
    from hazecast.disk import check_file_path
    from hazecast.files.stations import read_stations
    from hazecast.files.writing import Columns, check_table_path, write_table
    from trainer import partition as nodesort

    check_table_path(out)
    if map_file:
        check_file_path(map_file, (".png", ".svg", ".pdf"))
    refuse_overwrites()
    network = read_stations(stations, reading)
    parts = nodesort.partition(network, subgraphs or nodesort.default_subgraphs(len(network)))
    columns: Columns = {
        "station": (network.ids, np.arange(len(network))),
        "subgraph": parts.subgraph,
        "importance": parts.importance,
        "centre": parts.centre,
    }
    write_table(columns, out)
    for label, neighbours in enumerate(parts.neighbours):
        members = parts.subgraph == label
        centre = network.ids[int(np.argmax(members & parts.centre))]
        click.echo(
            f"Subgraph {label}: {members.sum():,} stations around {centre}; "
            f"neighbours: {', '.join(map(str, neighbours)) or 'none'}"
        )
    click.echo(f"Wrote {out}. The borders cut {parts.cut:.1%} of the edges.")
    if map_file:
        from hazecast.report.drawing import write_figure
        from hazecast.report.partition_map import partition_map

        centres = np.flatnonzero(parts.centre).tolist()
        write_figure(
            lambda: partition_map(network, parts.subgraph, parts.neighbours, centres, "Centre"),
            map_file,
        )
        click.echo(f"Drew {map_file}.")


@click.command()
@data_argument
@click.option(
    "--stations", type=FILE, help="A table of station, lat and lon, unless DATA has coordinates."
)
@click.option("--out", type=NEW_FOLDER, required=True, help="The run's folder.")
@subgraphs_option
@click.option(
    "--model",
    "models",
    type=click.Choice(MODELS),
    multiple=True,
    help="stllm forecasts PM2.5, and cnn-bilstm AQI.  [default: both]",
)
@standard_option
@click.option("--preset", type=click.Choice(["edge", "paper"]), default="edge", show_default=True)
@click.option(
    "--weather",
    metavar="FILE",
    type=FILE_OR_FOLDER,
    multiple=True,
    help="Past weather at the stations, where DATA lacks it. Repeatable.",
)
@click.option(
    "--area-means",
    is_flag=True,
    help="Let neighbouring agents exchange hourly means of at least three stations.",
)
@click.option("--until", metavar="TIME", help="Use only the hours before this one.")
@click.option(
    "--minutes",
    type=Number(min=0, min_open=True),
    help="Finish the whole command within this time.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@device_option
@click.option(
    "--backbone",
    metavar="NAME|DIR",
    default="openai-community/gpt2",
    envvar="HAZECAST_BACKBONE",
    show_default=True,
    show_envvar=True,
    help="GPT-2, by its name on Hugging Face or in a folder.",
)
@click.option(
    "--trials",
    type=click.IntRange(min=0),
    default=16,
    show_default=True,
    help="Most points that APSO tries.",
)
@click.option(
    "--target-mae",
    type=Number(min=0, min_open=True),
    help="APSO stops at a trial whose AQI MAE is this low.",
)
@click.option(
    "--thin-heads", is_flag=True, help="Give STLLM fewer heads after every two subgraphs."
)
@click.option("--steps", type=COUNT, help="Most steps for a base, in place of the preset's.")
@click.option("--batch", type=COUNT, help="Samples in a step, in place of the preset's.")
@click.option(
    "--learning-rate", type=Number(min=0, min_open=True), help="In place of the preset's."
)
@click.option("--optimizer", type=click.Choice(["adamw", "sgd"]), help="In place of the preset's.")
@click.option(
    "--stage",
    type=click.Choice(["base", "subgraph"]),
    help="Do one stage: the base first, then the subgraphs in any order.  [default: all]",
)
@click.option(
    "--subgraph",
    metavar="N",
    type=int,
    envvar="JOB_COMPLETION_INDEX",
    show_envvar=True,
    help="Which one, for --stage subgraph.",
)
@click.option("--overwrite", is_flag=True, help="Replace a different run in the folder.")
@reading_options
def train(
    data: tuple[Path, ...],
    stations: Path | None,
    out: Path,
    models: tuple[str, ...],
    until: str | None,
    weather: tuple[Path, ...],
    minutes: float | None,
    device: str,
    stage: str | None,
    subgraph: int | None,
    overwrite: bool,
    reading: ReadingOptions,
    **choices: Any,  # noqa: ANN401
) -> None:
    """Train each subgraph's models. Run it again to resume after an interruption."""
    seconds = math.inf if minutes is None else 60 * minutes
    deadline = time.monotonic() + seconds * (1 - RESERVE_SHARE) - RESERVE_SECONDS
    subgraph = _subgraph_of_stage(stage, subgraph)

    from hazecast.aqi.catalogue import STANDARDS
    from hazecast.files.readings import read_hour, read_network
    from hazecast.files.weather import read_weather
    from trainer.preparation import (
        check_index,
        prepare_history,
        report_cold_subgraphs,
        with_weather,
        within,
    )
    from trainer.settings import Settings

    settings = Settings(models=tuple(x for x in MODELS if x in models or not models), **choices)
    if (weather or settings.area_means) and settings.preset == "paper":
        option = "--weather" if weather else "--area-means"
        raise click.UsageError(f"The paper preset is as published, and cannot use {option}.")
    end = None if until is None else read_hour(until, reading)
    known = None
    if subgraph is not None:
        from trainer.workspace import base_network

        known = base_network(out)
    history = prepare_history(
        *read_network(data, stations, reading, end),
        settings.subgraphs,
        known,
        settings.area_means,
    )
    if weather:
        history, unmeasured = with_weather(history, read_weather(weather, reading))
        settings = settings.model_copy(update={"unmeasured": unmeasured})
    if "cnn-bilstm" in settings.models and not known:
        check_index(history, STANDARDS[settings.standard])

    # After the checks, so that a mistake in the files is reported before torch takes its seconds.
    from hazecast.fitting.devices import torch_device
    from trainer.training import Training
    from trainer.workspace import Workspace, fingerprint

    workspace = Workspace(out, fingerprint(settings, history.network, history.grid))
    count = len(history.network.neighbours)
    if subgraph is not None:
        history = within(history, subgraph)  # which frees the other readings
    report_cold_subgraphs(history)
    training = Training(history, settings, workspace, torch_device(device))
    if subgraph is not None:
        training.subgraph(subgraph, deadline)
    elif stage:
        training.base(minutes, overwrite, deadline)
    else:
        training.whole(minutes, overwrite, deadline)

    if workspace.result():
        click.echo(f"The run is in {out}. Next: hazecast export {out} --out bundle")
    elif subgraph is None:
        click.echo(f"The base is in {out}. Next: --stage subgraph, for each from 0 to {count - 1}.")
    else:
        click.echo(f"Subgraph {subgraph} is in {out}. The last one to finish completes the run.")


def _subgraph_of_stage(stage: str | None, subgraph: int | None) -> int | None:
    """Other stages ignore the variable, which every pod of an Indexed Job has."""
    if stage == "subgraph":
        if subgraph is None:
            raise click.UsageError("--stage subgraph needs --subgraph N, or JOB_COMPLETION_INDEX.")
        return subgraph
    if click.get_current_context().get_parameter_source("subgraph") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--subgraph needs --stage subgraph; --subgraphs sets their number.")
    return None
