"""The settings of one fit, and the schedule that follows from them."""

import math
from typing import Literal, Self

from pydantic import Field

from hazecast.record import Record

WARM_UP = 0.03
DECAY = 0.7


class Recipe(Record):
    """`batch` and `validation` count samples. `patience` counts checks without a better MAE.

    AdamW warms up, decays, and is validated on a running average of its weights. SGD keeps one
    rate and its latest weights, as in the STLLM paper. With `levelled`, samples from polluted hours
    weigh less: the best forecast is the same, and a few episodes no longer dominate the gradient.
    """

    optimizer: Literal["adamw", "sgd"]
    learning_rate: float
    weight_decay: float
    batch: int
    steps: int
    validation: int
    levelled: bool
    checks: int = 20
    patience: int = 8
    # Weeks of validation hold few episodes, and can favour a half-trained model by chance. So later
    # weights are kept unless they validate worse than the lowest MAE by more than this share.
    tolerance: float = 0.02
    # The weather ahead says much that is true, so its layers may need less restraint than the rest.
    outlook_decay: float | None = Field(default=None, exclude_if=lambda given: given is None)

    def decay(self, name: str) -> float:
        """The weight decay of a matrix."""
        if name.startswith("habits.reversion."):
            return 0
        if self.outlook_decay is not None and name.startswith("outlook."):
            return self.outlook_decay
        return self.weight_decay

    def undecayed(self) -> Self:
        """For a fit from trained weights, which decay would draw away from what they know."""
        return self.model_copy(update={"weight_decay": 0, "outlook_decay": None})

    def rate(self, progress: float) -> float:
        if self.optimizer == "sgd":
            return self.learning_rate
        return self.learning_rate * min(0.05 + progress / WARM_UP, 1, 0.02 + (1 - progress) / DECAY)

    def averaging(self, step: int) -> float:
        """The share of the latest weights in the running average, which spans the last eighth."""
        return 1.0 if self.optimizer == "sgd" else 1 / (1 + step / 8)

    def advance(self, progress: float, step_seconds: float, seconds_left: float) -> float:
        """Progress after one more step: by count, or faster where the time would run out first.

        A fit thus completes its schedule in any time, and is repeatable when time is ample.
        """
        if seconds_left <= step_seconds:
            return 1.0
        progress += max(1 / self.steps, (1 - progress) * step_seconds / seconds_left)
        return 1.0 if progress > 1 or math.isclose(progress, 1) else progress
