"""What each part of the default STLLM adds, and what seeing past a subgraph's border does.

python benchmarks/stllm_ablations.py READINGS STATIONS SPLIT SUBGRAPHS [--seeds N] [--only NAME]...

Every variant trains before SPLIT for the same steps, and is scored on the same sampled forecasts:
those of the validation hours, and those from every 7th hour after SPLIT.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from hazecast.files.readings import read_hour, read_readings
from hazecast.files.stations import read_stations
from hazecast.fitting.fit import Task, fit
from hazecast.fitting.samples import Samples
from hazecast.grid import Grid
from hazecast.history import History
from hazecast.inputs.stllm import StllmInputs
from hazecast.models.gpt2 import Gpt2
from hazecast.models.stllm import Stllm
from hazecast.network import Network
from trainer import stllm_presets
from trainer.areas import with_areas
from trainer.preparation import prepare_history
from trainer.settings import Settings

STEPS, SCORED = 1000, 30_000


def subgraphs(network: Network) -> Network:
    return network


def whole_network(network: Network) -> Network:
    return Network.of(network.stations, np.zeros(len(network.members), int), ((),))


def k_means(network: Network) -> Network:
    count = len(network.neighbours)
    _, labels = kmeans2(network.stations.points(), count, iter=50, minit="++", rng=0)
    return Network.of(network.stations, labels, ((),) * count)


class Bypass(nn.Module):
    def __init__(self, gain: float) -> None:
        super().__init__()
        self.gain = gain

    def forward(self, first: Tensor, *_: Tensor) -> Tensor:
        return self.gain * first


def without_habits(model: Stllm, inputs: StllmInputs | None = None) -> Stllm:
    plain = Stllm(inputs or model.inputs, model.shape.model_copy(update={"habits": False}))
    return _with(plain, gpt2=model.gpt2)


def without_background(model: Stllm) -> Stllm:
    return without_habits(model, model.inputs.model_copy(update={"background": None}))


def _with(model: Stllm, **parts: nn.Module) -> Stllm:
    for name, part in parts.items():
        setattr(model, name, part)
    return model


VARIANTS: dict[str, tuple[Callable[[Network], Network], Callable[[Stllm], Stllm]]] = {
    "default": (subgraphs, _with),
    "no block": (subgraphs, lambda model: _with(model, block=Bypass(1))),
    "random GPT-2": (subgraphs, lambda x: _with(x, gpt2=Gpt2(x.gpt2.shape, len(x.gpt2.positions)))),
    "no GPT-2": (subgraphs, lambda model: _with(model, gpt2=Bypass(0))),
    "no habits": (subgraphs, without_habits),
    "no background": (subgraphs, without_background),
    "k-means": (k_means, _with),
    "area means": (with_areas, _with),
    "whole network": (whole_network, _with),
}


def skills(name: str, history: History, grid: Grid, seed: int) -> list[float]:
    view, change = VARIANTS[name]
    network = view(history.network)
    torch.manual_seed(seed)
    design = stllm_presets.edge(history.training, history.network.stations, Settings())
    model = change(design.model)
    training, later = (
        history.training_rows(36),
        np.arange(len(history.grid.values), len(grid.values), 7),
    )
    groups, offered = network.subgraph, np.append(history.offered_rows(), later)
    layout = model.inputs.layout(network.stations, groups, network.surroundings)
    windows = layout.windows(grid, offered, network.heard_means(grid))
    own, *scored = (
        Samples(windows, rows, groups, groups >= 0, whole_subgraphs=False)
        for rows in (training, history.validation_rows()[:-37], later)
    )
    changes = {"steps": STEPS, "checks": 1, "validation": 1024, "tolerance": math.inf}
    fit(model, Task(design.recipe.model_copy(update=changes), own.with_weather(), own, seed))
    return [_skill(model, samples) for samples in scored]


@torch.no_grad()
def _skill(model: Stllm, samples: Samples) -> float:
    error = persistence = 0.0
    for batch in samples.draw(np.random.default_rng(0), SCORED, torch.device("cpu")):
        error += float((model(**batch.inputs)[..., 0] - batch.truth).abs().nansum())
        persistence += float((batch.persistence - batch.truth).abs().nansum())
    return 100 * (1 - error / persistence)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("readings", type=Path)
    parser.add_argument("stations", type=Path)
    parser.add_argument("split", type=read_hour)
    parser.add_argument("subgraphs", type=int)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", action="append", choices=list(VARIANTS))
    given = parser.parse_args()
    grid = read_readings([given.readings])
    past = grid.between(grid.start, given.split)
    history = prepare_history(read_stations(given.stations), past, given.subgraphs)
    grid = grid.select(history.grid.stations)
    print("| Skill of each seed, % | Validation | Forecast period |\n|---|---|---|")
    for name in given.only or VARIANTS:
        found = np.transpose([skills(name, history, grid, seed) for seed in range(given.seeds)])
        cells = (", ".join(f"{skill:.1f}" for skill in column) for column in found)
        print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
