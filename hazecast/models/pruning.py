"""Structured pruning: ranking heads and channels, and cutting them out of the tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Span:
    """A dimension of a weight that is laid out as [repeats, units, the rest]."""

    weight: str
    dim: int
    repeats: int = 1


@dataclass(frozen=True)
class Axis:
    """A set of like units, such as one layer's heads, and every weight that runs along it."""

    units: int
    spans: tuple[Span, ...]

    def under(self, module: str) -> Self:
        """The same axis, seen from the module's parent."""
        spans = tuple(replace(span, weight=f"{module}.{span.weight}") for span in self.spans)
        return replace(self, spans=spans)

    def totals(self, scores: Mapping[str, Tensor]) -> Tensor:
        """For each unit, the sum of the scores of its weights. Unscored weights are left out."""
        total = torch.zeros(self.units)
        for span in self.spans:
            if span.weight in scores:
                by_unit = self._split(scores[span.weight], span).transpose(0, 1)
                total += by_unit.flatten(1).sum(1).cpu()
        return total

    def cut(self, weights: Mapping[str, Tensor], kept: Tensor) -> dict[str, Tensor]:
        """`weights` with the `kept` units alone."""
        result = dict(weights)
        for span in self.spans:
            narrowed = self._split(result[span.weight], span)[:, kept].flatten(0, 2)
            result[span.weight] = narrowed.movedim(0, span.dim).contiguous()
        return result

    def _split(self, weight: Tensor, span: Span) -> Tensor:
        return weight.movedim(span.dim, 0).unflatten(0, (span.repeats, self.units, -1))


def outputs_of(*modules: str, repeats: int = 1) -> tuple[Span, ...]:
    """The output units of linear maps, convolutions or norms."""
    return tuple(Span(f"{x}.{part}", 0, repeats) for x in modules for part in ("weight", "bias"))


def inputs_of(*modules: str, repeats: int = 1) -> tuple[Span, ...]:
    return tuple(Span(f"{module}.weight", 1, repeats) for module in modules)


def strongest(importance: Tensor, count: int) -> Tensor:
    """The indices of the `count` most important units, in their own order."""
    return importance.topk(min(count, len(importance))).indices.sort().values
