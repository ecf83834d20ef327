"""From readings and stations to a run."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from hazecast.errors import HazecastError
from hazecast.hours import hour_text
from hazecast.models.base import copied
from hazecast.run import (
    VALIDATION_FILE,
    RunContents,
    TrainedModel,
    Validation,
    checkpoint_file,
    frozen_file,
)
from hazecast.sealed import seal
from trainer import stllm_presets
from trainer.history import History
from trainer.settings import Settings
from trainer.stages import Job, Stages
from trainer.workspace import Workspace, fingerprint

log = logging.getLogger(__name__)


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
        for name in settings.models:
            models[name] = _train_model(name, settings, job, device, deadline, files)

    lookback = max(model.inputs.lookback for model in models.values())
    held_out = grid.between(grid.start + history.split - lookback, grid.end)
    files[VALIDATION_FILE] = safetensors.numpy.save(
        {"values": np.ascontiguousarray(held_out.values)}
    )
    contents = RunContents(
        request=workspace.request,
        minutes=minutes,
        network=network,
        validation=Validation(
            start=held_out.start, first_hour=grid.start + history.split, variables=grid.variables
        ),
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
    preset = {"edge": stllm_presets.edge, "paper": stllm_presets.paper}[settings.preset]
    design = preset(job.history.training, job.history.network.stations, settings.backbone)
    design.model.to(device)
    stages = Stages(name, replace(design, recipe=settings.applied_to(design.recipe)), job)
    if time.monotonic() > deadline:
        raise HazecastError(
            "The time ran out while loading, before any training: give more --minutes, "
            "or try again if GPT-2 had to be downloaded."
        )
    base = stages.base(deadline)
    results = stages.subgraphs(deadline)
    files[frozen_file(name)] = safetensors.torch.save(copied(design.model.frozen()))
    for label, (_, weights) in enumerate(results):
        files[checkpoint_file(name, label)] = safetensors.torch.save(weights)
    return TrainedModel(
        inputs=design.inputs,
        shape=design.model.shape.model_dump(mode="json"),
        preset=settings.preset,
        base=base,
        checkpoints=tuple(checkpoint for checkpoint, _ in results),
    )
