"""What the user asked `train` for."""

from typing import Literal

from hazecast.fitting.recipe import Recipe
from hazecast.record import Record


class Settings(Record):
    """Everything but time that decides the result. None leaves the choice to the preset."""

    models: tuple[str, ...]
    preset: Literal["edge", "paper"]
    subgraphs: int | None
    backbone: str
    seed: int
    steps: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    optimizer: Literal["adamw", "sgd"] | None = None

    def applied_to(self, recipe: Recipe) -> Recipe:
        given = self.model_dump(include=set(Recipe.model_fields), exclude_none=True)
        return recipe.model_copy(update=given)
