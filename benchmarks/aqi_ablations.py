"""The AQI paper's ablations, APSO against random search, and a station left out of training.

python benchmarks/aqi_ablations.py READINGS STATIONS SPLIT ID...

Models train on the named stations before SPLIT, and are scored on every hour after it, by cn-2012
as in the paper. The last station named is the one left out. Every fit has the same steps.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from rich.progress import Progress

from hazecast.arrays import Floats
from hazecast.files.readings import read_hour, read_readings
from hazecast.files.stations import read_stations
from hazecast.fitting.fit import fit
from hazecast.grid import Grid
from hazecast.models.cnn_bilstm import CnnBilstm
from hazecast.stations import Stations
from trainer import cnn_bilstm_presets, search
from trainer.design import Design
from trainer.preparation import prepare_history
from trainer.settings import Settings
from trainer.stages import Job, Stages

SEEDS = (0, 1, 2)
STEPS, TRIALS = 1200, 16
PUBLISHED, LEFT_OUT = "APSO-CNN-Bi-LSTM", "last station left out"


def trained(design: Design, stages: Stages) -> Design:
    fit(design.model, replace(stages.whole_task(design.recipe, math.inf), state_file=None))
    return design


def variants(
    stations: Stations, past: Grid, seed: int, folder: Path
) -> Iterator[tuple[str, Design]]:
    settings = Settings(standard="cn-2012", seed=seed, steps=STEPS, trials=TRIALS)

    def prepared(preset: str, stations: Stations) -> tuple[Design, Stages]:
        torch.manual_seed(seed)
        history = prepare_history(stations, past.select(stations.ids), 1)
        design = getattr(cnn_bilstm_presets, preset)(history.training, stations, settings)
        recipe = settings.applied_to(design.recipe).model_copy(update={"validation": 2048})
        design = replace(design, recipe=recipe.model_copy(update={"checks": 6}))
        return design, Stages("aqi", design, Job(history, seed, folder, Progress(disable=True)))

    def with_shape(design: Design, **changes: object) -> Design:
        shape = tuned.model.shape.model_copy(update=changes)
        return Design(design.inputs, CnnBilstm(design.inputs, shape), tuned.recipe)

    design, stages = prepared("paper", stations)
    tuned, trials = search.search(design, stages, settings, math.inf)
    yield PUBLISHED, trained(tuned, stages)
    yield "no APSO", trained(design, stages)
    yield "no CNN", trained(with_shape(design, channels=0), stages)
    yield "one-way LSTM", trained(with_shape(design, bidirectional=False), stages)

    sizes = [len(axis) for axis in search.AXES.values()]
    cells = np.random.default_rng([seed, 1]).choice(math.prod(sizes), len(trials), replace=False)
    drawn = [search.values_at(np.unravel_index(cell, sizes)) for cell in cells]
    best = min(drawn, key=lambda x: search.trial(search.varied(design, x, seed), stages, math.inf))
    yield "random search", trained(search.varied(design, best, seed), stages)

    design, stages = prepared("paper", stations.take(np.arange(len(stations) - 1)))
    yield LEFT_OUT, trained(with_shape(design), stages)
    yield "edge preset, no APSO", trained(*prepared("edge", stations))


@torch.no_grad()
def errors(design: Design, stations: Stations, grid: Grid, split: int) -> tuple[Floats, Floats]:
    """Absolute errors [origin, station, lead] of the model and of persistence."""
    windows = design.inputs.layout(stations, np.zeros(len(stations), int)).windows(grid)
    rows, station = np.arange(split - grid.start, len(grid.values)), np.arange(len(stations))[None]
    parts = (windows.inputs(part[:, None], station) for part in np.array_split(rows, 32))
    output = [design.model(**{x: torch.from_numpy(v) for x, v in part.items()}) for part in parts]
    forecast = design.inputs.published(torch.cat(output).numpy())[..., 0]
    truth = windows.truth(rows[:, None], station)
    persistence = abs(windows.latest[rows, :, None] - truth)
    return np.where(np.isnan(persistence), np.nan, abs(forecast - truth)), persistence


def main(readings: str, stations_file: str, split_text: str, *ids: str) -> None:
    everyone, split = read_stations(Path(stations_file)), read_hour(split_text)
    named = sorted(set(ids[:-1]) & set(everyone.ids))
    stations = everyone.take(np.array([everyone.ids.index(x) for x in (*named, ids[-1])]))
    grid = read_readings([Path(readings)]).select(stations.ids)
    results = defaultdict(list)
    for seed in SEEDS:
        with TemporaryDirectory() as folder:
            for name, design in variants(
                stations, grid.between(grid.start, split), seed, Path(folder)
            ):
                model, persistence = errors(design, stations, grid, split)
                results[name].append(model)
    results["persistence"].append(persistence)

    print("| MAE, mean ± sd over seeds | 1 h | 1-12 h | 1 h, last station |\n|---|---|---|---|")
    for name, runs in results.items():
        cuts = (np.s_[..., 0], np.s_[...], np.s_[:, -1, 0])
        means = ([np.nanmean(run[cut]) for run in runs] for cut in cuts)
        print(f"| {name} |", *(f"{np.mean(x):.2f} ± {np.std(x):.2f} |" for x in means))
    print("\n| MAE at 1 h |", *(f"{name} |" for name in stations.ids))
    for name in (PUBLISHED, "edge preset, no APSO", "persistence"):
        by_station = np.nanmean(np.array(results[name])[..., 0], axis=(0, 1))
        print(f"| {name} |", *(f"{mae:.1f} |" for mae in by_station))


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
