"""GPT-2's transformer blocks, in any width and with any number of heads in each layer."""

import torch
from torch import Tensor, nn

from hazecast.models.attention import SelfAttention, head_axis
from hazecast.models.pruning import Axis, Span, inputs_of, outputs_of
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


class Gpt2(nn.Module):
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
        width = [Span("positions", 1), *outputs_of("norm")]
        for index, shape in enumerate(self.shape.layers):
            name = f"layers.{index}"
            heads = head_axis(shape.heads)
            channels = Axis(shape.channels, (*outputs_of("expand"), *inputs_of("contract")))
            axes[f"{name}.heads"] = heads.under(f"{name}.attention")
            axes[f"{name}.channels"] = channels.under(name)
            written = outputs_of("attention_norm", "attention.merge", "mlp_norm", "contract")
            read = inputs_of("attention.project", "expand")
            width += Axis(self.shape.width, (*written, *read)).under(name).spans
        return {**axes, "width": Axis(self.shape.width, tuple(width))}
