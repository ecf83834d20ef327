"""An untrained model with its inputs and its recipe."""

from dataclasses import dataclass

import numpy as np

from hazecast.fitting.recipe import Recipe
from hazecast.grid import Grid
from hazecast.inputs.catalogue import Inputs
from hazecast.inputs.scaling import Scale, measured_variables, standard_scales
from hazecast.models.base import Model
from hazecast.weather import WEATHER
from trainer.settings import Settings

RINGS_KM = (25, 150, 400, 900)
TREND_LAGS = (1, 2, 4, 8, 12, 18, 24, 48)
LARGE = 1_000_000  # readings


@dataclass(frozen=True)
class Design:
    inputs: Inputs
    model: Model
    recipe: Recipe


def edge_scales(training: Grid, settings: Settings) -> tuple[Scale, ...]:
    return tuple(x for x in standard_scales(training) if x.variable not in settings.unmeasured)


def edge_weather(training: Grid) -> tuple[str, ...]:
    return tuple(name for name in measured_variables(training) if name in WEATHER)


def edge_recipe(training: Grid, most_steps: int) -> Recipe:
    """One or two passes over the readings. Small networks overfit soon, so they decay harder."""
    return _recipe(training, passes=(2, 1), decays=(1, 0.5), rate=2e-3, most_steps=most_steps)


def restrained_recipe(training: Grid) -> Recipe:
    """For a model that sees a background. It learns in few steps, and then only learns by heart."""
    recipe = _recipe(training, passes=(0.75, 0.75), decays=(4, 3), rate=3e-3, most_steps=2500)
    return recipe.model_copy(update={"outlook_decay": 0.5, "checks": 10})


def _recipe(
    training: Grid,
    passes: tuple[float, float],
    decays: tuple[float, float],
    rate: float,
    most_steps: int,
) -> Recipe:
    """Each pair is for a small network and for a large one."""
    readings = np.count_nonzero(~np.isnan(training.series("pm25")))
    large = int(readings > LARGE)
    batch = (256, 512)[large]
    return Recipe(
        optimizer="adamw",
        learning_rate=rate,
        weight_decay=decays[large],
        batch=batch,
        steps=int(np.clip(passes[large] * readings / batch, 800, most_steps)),
        validation=16_384,
        levelled=True,
    )
