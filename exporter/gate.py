"""The gate: how much accuracy a smaller or faster model may lose on validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from hazecast.arrays import Floats
from hazecast.fitting.samples import Samples
from hazecast.models.base import Model

Predict = Callable[[Mapping[str, Floats]], Floats]

STATIONS_IN_ALL = 32_768
FEWEST_STATIONS = 2048
WHOLE_WINDOWS = 32


class Error(NamedTuple):
    total: float
    cases: int


Errors = dict[int, Error]
"""By subgraph. One without readings in the validation hours is absent."""


def mae(errors: Errors, *labels: int) -> float | None:
    """Over the subgraphs named, or over all."""
    chosen = [error for label, error in errors.items() if label in labels or not labels]
    return sum(x.total for x in chosen) / sum(x.cases for x in chosen) if chosen else None


@dataclass(frozen=True)
class Tolerance:
    """The shares by which MAE may rise."""

    overall: float = 0.01
    subgraph: float = 0.02

    def breach(self, before: Errors, after: Errors) -> str | None:
        """What is wrong, or None if `after` passes."""
        if not before:
            return None
        limits: list[tuple[str, tuple[int, ...], float]] = [("overall", (), self.overall)]
        limits += [(f"in subgraph {label}", (label,), self.subgraph) for label in before]
        for where, labels, limit in limits:
            old, new = mae(before, *labels) or 0, mae(after, *labels) or 0
            # The slack is for float32, which cannot repeat a sum to the last digit.
            if not new <= old * (1 + limit) + 1e-4:
                return (
                    f"MAE {where} rises from {old:.3f} to {new:.3f}, where {limit:.1%} is allowed"
                )
        return None


def eager(model: Model) -> Predict:
    device = next(model.parameters()).device

    @torch.no_grad()
    def predict(inputs: Mapping[str, Floats]) -> Floats:
        tensors = {name: torch.from_numpy(value).to(device) for name, value in inputs.items()}
        return np.asarray(model(**tensors).cpu())

    return predict


@dataclass(frozen=True)
class Validation:
    """Measures errors on the same validation samples each time, by subgraph."""

    samples: Mapping[int, Samples]
    whole_subgraphs: bool

    def errors(self, predict: Predict, labels: list[int]) -> Errors:
        count = max(STATIONS_IN_ALL // len(self.samples), FEWEST_STATIONS)
        count = WHOLE_WINDOWS if self.whole_subgraphs else count
        errors = {}
        for label in (label for label in labels if self.samples[label]):
            total, cases, rng = 0.0, 0, np.random.default_rng([label, 1])
            for batch in self.samples[label].draw(rng, count, torch.device("cpu")):
                output = predict({name: value.numpy() for name, value in batch.inputs.items()})
                truth = batch.truth.numpy()
                missed = np.abs(output[..., 0] - truth)[~np.isnan(truth)]
                total, cases = total + float(missed.sum(dtype=float)), cases + len(missed)
            errors[label] = Error(total, cases)
        return errors
