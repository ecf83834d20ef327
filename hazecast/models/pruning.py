"""Structured pruning: choosing heads, channels and layers, and cutting the rest out of tensors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Axis:
    """A set of like units, such as one layer's heads.

    `spans` maps each weight that runs along it to the dimension in which it does. Each unit owns
    an equal, unbroken share of that dimension.
    """

    units: int
    spans: Mapping[str, int]

    @classmethod
    def between(cls, units: int, writers: tuple[str, ...], readers: tuple[str, ...]) -> Self:
        """The outputs of some linear maps, convolutions or norms, and the inputs of others."""
        written = {f"{module}.{part}": 0 for module in writers for part in ("weight", "bias")}
        return cls(units, written | {f"{module}.weight": 1 for module in readers})

    def under(self, module: str) -> Self:
        """The same axis, seen from the module's parent."""
        return replace(self, spans={f"{module}.{name}": dim for name, dim in self.spans.items()})

    def totals(self, scores: Mapping[str, Tensor]) -> Tensor:
        """For each unit, the sum of the scores of its weights. Unscored weights are left out."""
        total = torch.zeros(self.units)
        for name in sorted(self.spans.keys() & scores.keys()):
            total += scores[name].movedim(self.spans[name], 0).reshape(self.units, -1).sum(1).cpu()
        return total

    def cut(self, weights: Mapping[str, Tensor], kept: Tensor) -> Weights:
        result = dict(weights)
        for name in self.spans.keys() & weights.keys():
            dim = self.spans[name]
            by_unit = weights[name].unflatten(dim, (self.units, -1))
            result[name] = by_unit.index_select(dim, kept.to(by_unit.device)).flatten(dim, dim + 1)
        return result


class Prunable(nn.Module, ABC):
    @abstractmethod
    def axes(self) -> dict[str, Axis]:
        """What can be pruned. An axis of a layer that can be dropped starts with its name."""

    @abstractmethod
    def like(self, weights: Mapping[str, Tensor]) -> Self:
        """A fresh module of this kind, with the sizes that these weights have."""


Module = TypeVar("Module", bound=Prunable)


@dataclass(frozen=True)
class Cut:
    """The units to keep on some axes, and the layers to drop, by names such as `gpt2.layers.3`."""

    kept: Mapping[str, Tensor]
    dropped: tuple[str, ...] = ()

    def of_weights(self, module: Prunable, weights: Mapping[str, Tensor]) -> Weights:
        """Cut any of the weights that `module` has."""
        axes, result = module.axes(), dict(weights)
        for name, kept in self.kept.items():
            result = axes[name].cut(result, kept)
        for layer in sorted(self.dropped, key=_number, reverse=True):
            result = _without_layer(result, layer)
        return result

    def of(self, module: Module) -> Module:
        weights = self.of_weights(module, module.state_dict())
        smaller = module.like(weights)
        smaller.load_state_dict(weights)
        return smaller.to(next(module.parameters()).device).eval()


def strongest(importance: Tensor, count: int) -> Tensor:
    """The indices of the `count` most important units, at least one, in their own order."""
    return importance.argsort(descending=True, stable=True)[: max(count, 1)].sort().values


def _number(layer: str) -> int:
    return int(layer.rpartition(".")[2])


def _without_layer(weights: Weights, layer: str) -> Weights:
    """The layers above it move down by one."""
    stack, result = layer.rpartition(".")[0] + ".", {}
    for name, weight in weights.items():
        if not name.startswith(stack):
            result[name] = weight
            continue
        index, rest = name.removeprefix(stack).split(".", 1)
        if int(index) != _number(layer):
            result[f"{stack}{int(index) - (int(index) > _number(layer))}.{rest}"] = weight
    return result
