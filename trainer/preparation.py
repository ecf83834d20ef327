"""Checking the readings, and splitting them in time for validation and in space into subgraphs."""

import logging
from dataclasses import replace
from itertools import compress

import numpy as np

from hazecast.aqi.standard import Standard
from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.history import History
from hazecast.inputs.scaling import measured_variables
from hazecast.network import Network, check_located
from hazecast.stations import Stations
from hazecast.variables import VARIABLES
from hazecast.weather import Weather
from trainer.areas import with_areas
from trainer.partition import default_subgraphs, partition

log = logging.getLogger(__name__)

WEEK = 7 * 24
FEWEST_HOURS = 10 * 24
VALIDATION_SHARE = 0.1
VALIDATION_HOURS = (3 * 24, 26 * WEEK)


def prepare_history(
    stations: Stations,
    grid: Grid,
    subgraphs: int | None,
    known: Network | None = None,
    areas: bool = False,
) -> History:
    """Hold out the last tenth of the hours that have PM2.5, within 3 days and 26 weeks.

    A `known` network's stations keep its partition and areas, which another CPU might not repeat.
    """
    check_located(grid, stations)
    filled = grid.filled_rows("pm25")
    if len(filled) < FEWEST_HOURS:
        raise HazecastError(
            f"Training needs PM2.5 in at least {FEWEST_HOURS} hours ({FEWEST_HOURS // 24} days), "
            f"and the readings have it in {len(filled)}."
        )
    held_out = int(np.clip(VALIDATION_SHARE * len(filled), *VALIDATION_HOURS))
    labels = {member.station: member.subgraph for member in known.members} if known else {}
    if known and labels.keys() == set(stations.ids):
        subgraph, neighbours = np.array([labels[name] for name in stations.ids]), known.neighbours
    else:
        parts = partition(stations, subgraphs or default_subgraphs(len(stations)))
        subgraph, neighbours = parts.subgraph, parts.neighbours
    network = Network.of(stations, subgraph, neighbours)
    if areas and known and known.areas and known.members == network.members:
        network = known
    elif areas:
        network = with_areas(network)
    split = int(filled[-held_out])
    early = measured_variables(grid.between(grid.start, grid.start + split))
    if late := [name for name in grid.variables if name not in early]:
        log.warning("No model will use %s: readings begin too late to train on.", ", ".join(late))
    grid = grid.select(network.stations.ids)
    return History(grid, split, np.arange(split), network, network.heard_means(grid))


def with_weather(history: History, weather: Weather) -> tuple[History, tuple[str, ...]]:
    """Add the weather variables that the readings lack or mostly lack, and name them."""
    grid = history.grid
    past = weather.latest(grid.stations, grid.start, grid.end)
    offered = measured_variables(past.between(grid.start, grid.start + history.split))
    if not offered:
        raise HazecastError("--weather has nothing for these stations in the hours of training.")
    ours, theirs = (
        each.between(grid.start, grid.start + history.split).select(variables=offered).mask
        for each in (grid, past)
    )
    added = tuple(compress(offered, 2 * ours.sum(axis=(0, 1)) < theirs.sum(axis=(0, 1))))
    if kept := [name for name in offered if name not in added]:
        log.info("The readings have %s, so training takes those from them.", ", ".join(kept))
    names = tuple(name for name in VARIABLES if name in (*grid.variables, *added))
    values = np.stack([(past if name in added else grid).series(name) for name in names], axis=2)
    return replace(history, grid=Grid(grid.stations, names, grid.start, values)), added


def within(history: History, subgraph: int) -> History:
    """One subgraph's stations and their readings. With the area means, its models see no more."""
    network = history.network.only(subgraph)
    return replace(history, grid=history.grid.select(network.stations.ids), network=network)


def report_cold_subgraphs(history: History) -> None:
    labels, silent = history.network.subgraph, np.isnan(history.grid.series("pm25")).all(axis=0)
    for label in np.setdiff1d(labels, labels[~silent]):
        log.warning(
            "No station of subgraph %s has PM2.5 readings: its agent will start cold, with weights "
            "trained on the other subgraphs, and learn locally.",
            label,
        )


def check_index(history: History, standard: Standard) -> None:
    """Refuse readings that give no index to learn, before time goes into another model."""
    grid = history.grid
    for first, end in ((0, history.split), (history.split, len(grid.values))):
        weeks = (
            grid.between(grid.start + x, grid.start + min(x + WEEK, end))
            for x in range(first, end, WEEK)
        )
        if all(np.isnan(standard.worst(week)).all() for week in weeks):
            raise HazecastError(
                f"The readings are too sparse for a {standard.name} index, which averages "
                "consecutive hours: choose another --standard, or --model stllm."
            )
