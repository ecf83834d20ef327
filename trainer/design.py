"""An untrained model with its inputs and its recipe."""

from dataclasses import dataclass

from hazecast.fitting.recipe import Recipe
from hazecast.inputs.catalogue import Inputs
from hazecast.models.base import Model


@dataclass(frozen=True)
class Design:
    inputs: Inputs
    model: Model
    recipe: Recipe
