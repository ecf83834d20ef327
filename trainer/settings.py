"""What the user asked `train` for."""

from typing import Literal, get_args

from pydantic import Field

from hazecast.aqi.names import StandardName
from hazecast.fitting.recipe import Recipe
from hazecast.record import Record

ModelName = Literal["stllm", "cnn-bilstm"]


class Settings(Record):
    """Everything but time that decides the result. None leaves the choice to the preset.

    `unmeasured` are the weather variables that come from `--weather` alone. Models see their
    forecasts but not their past, which the readings will lack in service.
    """

    models: tuple[ModelName, ...] = get_args(ModelName)
    preset: Literal["edge", "paper"] = "edge"
    standard: StandardName = "cn-2026"
    subgraphs: int | None = None
    backbone: str = "openai-community/gpt2"
    seed: int = 0
    trials: int = 16
    target_mae: float | None = None
    thin_heads: bool = False
    steps: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    optimizer: Literal["adamw", "sgd"] | None = None
    # A fingerprint takes these apart.
    unmeasured: tuple[str, ...] = Field(default=(), repr=False)
    area_means: bool = Field(default=False, repr=False)

    def applied_to(self, recipe: Recipe) -> Recipe:
        given = self.model_dump(include=set(Recipe.model_fields), exclude_none=True)
        return recipe.model_copy(update=given)
