"""GPT-2's transformer blocks, in any width and with any number of heads in each layer."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from hazecast.models.attention import SelfAttention
from hazecast.models.pruning import Axis, Prunable
from hazecast.record import Record


class LayerShape(Record):
    heads: int
    channels: int


class Gpt2Shape(Record):
    width: int
    head_size: int
    layers: tuple[LayerShape, ...]


class Layer(nn.Module):
    def __init__(self, width: int, head_size: int, shape: LayerShape) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, shape.heads, head_size)
        self.mlp_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, shape.channels)
        self.contract = nn.Linear(shape.channels, width)
        for frozen in (self.attention, self.expand, self.contract):
            frozen.requires_grad_(False)

    def forward(self, tokens: Tensor, causal: Tensor) -> Tensor:
        tokens = tokens + self.attention(self.attention_norm(tokens), causal)
        channels = nn.functional.gelu(self.expand(self.mlp_norm(tokens)), approximate="tanh")
        return tokens + self.contract(channels)


class Gpt2(Prunable):
    """Maps [..., token, width] to the same. Only norms and positions train (section 4.3)."""

    causal: Tensor

    def __init__(self, shape: Gpt2Shape, tokens: int) -> None:
        super().__init__()
        self.shape = shape
        self.positions = nn.Parameter(torch.zeros(tokens, shape.width))
        self.layers = nn.ModuleList(Layer(shape.width, shape.head_size, x) for x in shape.layers)
        self.norm = nn.LayerNorm(shape.width)
        self.register_buffer("causal", torch.full((tokens, tokens), -1e4).triu(1), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.positions
        for layer in self.layers:
            tokens = layer(tokens, self.causal)
        return self.norm(tokens)

    def axes(self) -> dict[str, Axis]:
        axes = {}
        for name, layer in self.layers.named_children():
            assert isinstance(layer, Layer)
            channels = Axis.between(layer.expand.out_features, ("expand",), ("contract",))
            axes[f"layers.{name}.heads"] = layer.attention.head_axis().under(
                f"layers.{name}.attention"
            )
            axes[f"layers.{name}.channels"] = channels.under(f"layers.{name}")
        writers = ("attention_norm", "attention.merge", "mlp_norm", "contract")
        readers = ("attention.query", "attention.key", "attention.value", "expand")
        spans = {"positions": 1, "norm.weight": 0, "norm.bias": 0}
        for index in range(len(self.layers)):
            spans |= Axis.between(self.shape.width, writers, readers).under(f"layers.{index}").spans
        return {**axes, "width": Axis(self.shape.width, spans)}

    def like(self, weights: Mapping[str, Tensor]) -> Self:
        count = sum(name.endswith("expand.bias") for name in weights)
        layers = tuple(
            LayerShape(
                heads=len(weights[f"layers.{index}.attention.query.bias"]) // self.shape.head_size,
                channels=len(weights[f"layers.{index}.expand.bias"]),
            )
            for index in range(count)
        )
        tokens, width = weights["positions"].shape
        return type(self)(self.shape.model_copy(update={"width": width, "layers": layers}), tokens)
