"""From readings and stations to a run."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from hazecast.errors import HazecastError
from hazecast.fitting.importance import importance
from hazecast.history import History
from hazecast.hours import hour_text
from hazecast.models.base import copied
from hazecast.run import (
    READINGS_FILE,
    RunContents,
    TrainedModel,
    Trial,
    checkpoint_file,
    frozen_file,
)
from hazecast.sealed import seal
from trainer import cnn_bilstm_presets, stllm_presets
from trainer.search import search
from trainer.settings import Settings
from trainer.stages import Job, Stages, share_of
from trainer.thinning import Thinning
from trainer.workspace import Workspace, fingerprint

log = logging.getLogger(__name__)

PRESETS = {
    ("stllm", "edge"): stllm_presets.edge,
    ("stllm", "paper"): stllm_presets.paper,
    ("cnn-bilstm", "edge"): cnn_bilstm_presets.edge,
    ("cnn-bilstm", "paper"): cnn_bilstm_presets.paper,
}
LEAST_SKILL = 0.02
TIME_SHARES = {"stllm": 0.6, "cnn-bilstm": 0.4}


def train(
    history: History,
    settings: Settings,
    out: Path,
    device: torch.device,
    minutes: float | None,
    deadline: float,
    overwrite: bool,
) -> None:
    """Write a run to `out`, going on from where the same request was interrupted."""
    grid, network = history.grid, history.network
    workspace = Workspace(out, fingerprint(settings, network, grid))
    if not overwrite and workspace.holds_result(minutes):
        log.info("%s already holds this run.", out)
        return
    verb = "Resuming" if workspace.resumable else "Training"
    workspace.claim(overwrite)
    log.info(
        "%s on %s: %s stations, %s subgraphs, readings from %s, validation from %s.",
        *(verb, device, len(network.members), len(network.neighbours)),
        *(hour_text(grid.start), hour_text(grid.start + history.split)),
    )

    models: dict[str, TrainedModel] = {}
    files: dict[str, bytes] = {}
    columns = (BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), "{task.fields[note]}")
    with Progress(TextColumn("{task.description}"), *columns, console=Console(stderr=True)) as bars:
        job = Job(history, settings.seed, workspace.folder, bars)
        for index, name in enumerate(settings.models):
            shares = [TIME_SHARES[later] for later in settings.models[index:]]
            until = share_of(deadline, shares[0] / sum(shares))
            models[name] = _train_model(name, settings, job, device, until, files)

    files[READINGS_FILE] = history.abridged()
    contents = RunContents(
        request=workspace.request,
        minutes=minutes,
        network=network,
        span=history.span,
        models=models,
    )
    seal(out, "run", contents, files)
    workspace.clear()


def _train_model(
    name: str,
    settings: Settings,
    job: Job,
    device: torch.device,
    deadline: float,
    files: dict[str, bytes],
) -> TrainedModel:
    """Train one model for every subgraph, and add its weights to `files`."""
    torch.manual_seed(settings.seed)
    history = job.history
    design = PRESETS[name, settings.preset](history.training, history.network.stations, settings)
    design = replace(design, recipe=settings.applied_to(design.recipe))
    design.model.to(device)
    stages = Stages(name, design, job)
    if name == settings.models[0] and time.monotonic() > deadline:
        raise HazecastError(
            "The time ran out while loading, before any training: give more --minutes, "
            "or try again if GPT-2 had to be downloaded."
        )
    trials: tuple[Trial, ...] = ()
    if name == "cnn-bilstm" and settings.trials:
        design, trials = search(design, stages, settings, deadline)
    base = stages.base(design, deadline)
    if base.mae > (1 - LEAST_SKILL) * base.persistence_mae:
        log.warning(
            "%s validates hardly better than persistence after %s steps: it needs more --minutes "
            "or more readings.",
            name,
            f"{base.steps:,}",
        )
    scores = {}
    if settings.thin_heads and name == "stllm":
        scores = importance(design.model, stages.whole_task(design.recipe, deadline).training)
    thinning = Thinning(design.model, stages.count, scores)
    results = stages.subgraphs(design.recipe, thinning, deadline)
    for index, model in enumerate(thinning.models):
        files[frozen_file(name, index)] = safetensors.torch.save(copied(model.frozen()))
    for label, (_, weights) in enumerate(results):
        files[checkpoint_file(name, label)] = safetensors.torch.save(weights)
    return TrainedModel(
        inputs=design.inputs,
        shapes=tuple(model.shape.model_dump(mode="json") for model in thinning.models),
        recipe=design.recipe,
        preset=settings.preset,
        trials=trials,
        base=base,
        checkpoints=tuple(checkpoint for checkpoint, _ in results),
    )
