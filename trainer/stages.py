"""One model's training plan: a base for the network, then each subgraph in turn (section 4.4)."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
from rich.progress import Progress

from hazecast.errors import HazecastError
from hazecast.fitting.fit import Task, fit
from hazecast.fitting.recipe import Recipe
from hazecast.fitting.samples import split_samples
from hazecast.fitting.state import Standing
from hazecast.history import History
from hazecast.models.base import copied
from hazecast.models.pruning import Weights
from hazecast.run import Checkpoint, Fitted
from trainer.design import Design
from trainer.thinning import Thinning

BASE_SHARE = 0.85
# A smaller gain on validation is as likely to be chance, and specialising forgets other weather.
GAIN_TO_SPECIALISE = 0.01


@dataclass(frozen=True)
class Job:
    """What the stages of every model share. Their states are kept in `folder`."""

    history: History
    seed: int
    folder: Path
    progress: Progress


def share_of(deadline: float, share: float) -> float:
    """The moment at which that share of the time left has passed."""
    now = time.monotonic()
    return now + share * (deadline - now)


def handoff_order(neighbours: tuple[tuple[int, ...], ...]) -> Iterator[tuple[int | None, int]]:
    """Each subgraph, after the neighbour whose weights it starts from. The first has none."""
    yield None, 0
    yield from nx.bfs_edges(nx.from_dict_of_lists(dict(enumerate(neighbours))), 0)


def specialising(base: Recipe) -> Recipe:
    """A short and gentle fit, which stops as soon as it does not help."""
    changes = {
        "steps": max(base.steps // 40, min(base.steps, 50)),
        "learning_rate": base.learning_rate / (1 if base.optimizer == "sgd" else 8),
        "validation": base.validation // 2,
        "checks": 4,
        "patience": 2,
        "tolerance": 0,
    }
    return base.model_copy(update=changes)


class Stages:
    def __init__(self, name: str, design: Design, job: Job) -> None:
        self.name, self.job, self.whole_subgraphs = name, job, design.model.couples_stations
        network = job.history.network
        self.count = len(network.neighbours)
        layout = design.inputs.layout(network.stations, network.subgraph)
        self.windows = layout.windows(job.history.grid)

    def base(self, design: Design, deadline: float) -> Fitted:
        """Fit the model on every station, leaving time for the subgraphs."""
        bar = self.job.progress.add_task(f"{self.name} base", total=1, note="")

        def report(standing: Standing) -> None:
            note = f"MAE {standing.best_mae:.2f}, persistence {standing.persistence_mae:.2f}"
            self.job.progress.update(bar, completed=standing.progress, note=note)

        until = share_of(deadline, BASE_SHARE if self.count > 1 else 1)
        standing = fit(design.model, self.whole_task(design.recipe, until), report=report)
        report(standing)
        return Fitted(
            steps=standing.step,
            seconds=standing.seconds,
            mae=standing.best_mae,
            persistence_mae=standing.persistence_mae,
        )

    def subgraphs(
        self, recipe: Recipe, thinning: Thinning, deadline: float
    ) -> list[tuple[Checkpoint, Weights]]:
        """Specialise the base, which the models of `thinning` now hold, for each subgraph."""
        bases = [copied(model.trainable()) for model in thinning.models]
        results = [(Checkpoint(), bases[0])] * self.count
        if self.count == 1:
            return results
        bar = self.job.progress.add_task(f"{self.name} subgraphs", total=self.count, note="")
        for done, (giver, label) in enumerate(handoff_order(self.job.history.network.neighbours)):
            level = thinning.level(done)
            model, base = thinning.models[level], bases[level]
            results[label] = Checkpoint(shape=level), base
            task = self._task(
                label, specialising(recipe), share_of(deadline, 1 / (self.count - done))
            )
            if task and (time.monotonic() < deadline or self._state_file(label).exists()):
                given, start = results[label if giver is None else giver]
                model.assign(base)
                standing = fit(model, task, thinning.handed(start, given.shape, level))
                better = standing.best_mae < (1 - GAIN_TO_SPECIALISE) * standing.first_mae
                checkpoint = Checkpoint(
                    shape=level,
                    started_from=giver,
                    specialised=better,
                    base_mae=standing.first_mae,
                    tried_mae=standing.best_mae,
                )
                results[label] = checkpoint, copied(model.trainable()) if better else base
            kept = sum(checkpoint.specialised for checkpoint, _ in results)
            tried = sum(checkpoint.tried_mae is not None for checkpoint, _ in results)
            self.job.progress.update(bar, advance=1, note=f"{tried} tried, {kept} beat the base")
        return results

    def whole_task(self, recipe: Recipe, deadline: float) -> Task:
        """A fit on every station."""
        if task := self._task(None, recipe, deadline):
            return task
        raise HazecastError(
            f"The readings are too sparse to train {self.name}: it needs stations with "
            f"readings at most {self.windows.horizon} hours apart."
        )

    def _task(self, label: int | None, recipe: Recipe, deadline: float) -> Task | None:
        """The fit of one subgraph or of all, or None where there is nothing to learn from."""
        training, validation = split_samples(
            self.job.history, self.windows, label, self.whole_subgraphs
        )
        if not training or not validation:
            return None
        return Task(recipe, training, validation, self.job.seed, deadline, self._state_file(label))

    def _state_file(self, label: int | None) -> Path:
        return self.job.folder / f"{self.name}-{'base' if label is None else label}.safetensors"
