"""Fine-tuning one model on an agent's readings. The only part of an agent that needs torch."""

import numpy as np
import safetensors.torch
import torch

from edge_agent.learning.pupil import Pupil, Readings, windows_of
from edge_agent.learning.tensors import Tensors, blended
from hazecast.fitting.devices import torch_device
from hazecast.fitting.fit import Task, fit
from hazecast.fitting.recipe import Recipe
from hazecast.fitting.samples import Mixture, Samples
from hazecast.inputs.origins import thinned
from hazecast.models.base import Model, copied
from hazecast.models.catalogue import build
from hazecast.models.int8 import assign_frozen

RECENT_HOURS = 45 * 24
FEWEST_ORIGINS = 24
# Two guards against forgetting: a share of each step rehearses a stretch of older hours, another
# each round, and the result is drawn back towards the bundle's weights.
REHEARSAL_SHARE = 0.25
REHEARSAL_STATION_HOURS = 100_000
PULL_TO_BUNDLE = 0.1
STEPS = (30, 60)  # one pass over the recent samples, within these
BATCH = 256
ENOUGH_SAMPLES = 100_000  # several times what those steps draw
GENTLENESS = 10  # the trainer's learning rate, over ours


def tuned(
    pupil: Pupil, start: Tensors, readings: Readings, until: int, deadline: float, device: str
) -> Tensors | None:
    """`start`, trained on the hours before `until`. None if they hold too little."""
    model = torch_model(pupil, start).to(torch_device(device))
    border = until - RECENT_HOURS
    recent = samples(pupil, model, readings, border, until)
    if recent.origins < FEWEST_ORIGINS:
        return None
    training: Samples | Mixture = recent
    if readings.first < border:
        hours = max(REHEARSAL_STATION_HOURS // len(readings.stations), RECENT_HOURS // 3)
        latest = max(border - hours, readings.first)
        first = int(np.random.default_rng(until).integers(readings.first, latest + 1))
        if older := samples(pupil, model, readings, first, min(first + hours, border)):
            training = Mixture(recent, older, REHEARSAL_SHARE)
    # The gate's hours must stay unseen, so the fit checks only that it has not diverged.
    recipe = gentle(pupil.exported.recipe, len(recent))
    fit(model, Task(recipe, training, training, until, deadline))
    result = {name: value.numpy() for name, value in copied(model.trainable()).items()}
    return blended(result, [pupil.original], PULL_TO_BUNDLE)


def torch_model(pupil: Pupil, weights: Tensors) -> Model:
    model = build(pupil.exported.inputs, pupil.variant.shape)
    assign_frozen(model, safetensors.torch.load(pupil.bundle.folder.read(pupil.variant.frozen)))
    model.assign({name: torch.tensor(value) for name, value in weights.items()})
    return model


def samples(pupil: Pupil, model: Model, readings: Readings, start: int, end: int) -> Samples:
    """Forecasts whose truth lies from `start` up to `end`.

    They have no weather ahead, so what the bundle learned of weather over years gets no gradient.
    """
    inputs, labels = pupil.exported.inputs, np.zeros(len(readings.stations), int)
    grid = readings.between(start - inputs.lookback, end).select(variables=inputs.variables)
    rows = thinned(grid, np.arange(inputs.lookback - 1, len(grid.values)), ENOUGH_SAMPLES)
    windows = windows_of(inputs, readings.stations, grid, rows, readings.beyond)
    return Samples(windows, rows, labels, labels == 0, model.couples_stations)


def gentle(recipe: Recipe, count: int) -> Recipe:
    changes = {
        "learning_rate": recipe.learning_rate / (1 if recipe.optimizer == "sgd" else GENTLENESS),
        "steps": int(np.clip(count / BATCH, *STEPS)),
        "batch": min(recipe.batch, BATCH),
        "validation": min(recipe.validation, 4 * min(recipe.batch, BATCH)),
        "checks": 1,
    }
    return recipe.undecayed().model_copy(update=changes)
