"""STLLM's spatio-temporal block: equations 8 to 13 of the paper.

Shapes: W windows, S stations, T time steps, R regions, F features of a region, D width.
"""

import torch
from torch import Tensor, nn

from hazecast.models.attention import SelfAttention, attend
from hazecast.record import Record


class BlockShape(Record):
    width: int
    heads: int
    head_size: int


class StationAttention(SelfAttention):
    """Equation 8 as published: at each step, every station attends to all in its subgraph."""

    def forward(self, steps: Tensor, _regions: Tensor | None = None) -> Tensor:
        return super().forward(steps.transpose(1, 2)).transpose(1, 2)


class RegionAttention(nn.Module):
    """Equation 8 over the regions around a station, each known by its distance and bearing.

    Its cost does not grow with the subgraph, and stations can be trained on one by one.
    """

    def __init__(self, shape: BlockShape, regions: int, features: int) -> None:
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.head_size
        self.query = nn.Linear(shape.width, inner)
        self.project = nn.Linear(features, 2 * inner, bias=False)
        self.places = nn.Parameter(torch.randn(regions, 2 * inner) / 2)
        self.merge = nn.Linear(inner, shape.width)

    def forward(self, steps: Tensor, regions: Tensor) -> Tensor:
        key, value = (self.project(regions) + self.places).chunk(2, dim=-1)  # [W, S, R, inner]
        return self.merge(attend(self.query(steps), key, value, self.heads, None))


class Fusion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))
        self.temporal = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))
        self.gate_both = nn.Linear(width, width)
        self.gate_temporal = nn.Linear(width, width, bias=False)

    def forward(self, spatial: Tensor, temporal: Tensor) -> Tensor:
        spatial, temporal = self.spatial(spatial), self.temporal(temporal)
        evidence = self.gate_both(spatial * temporal) + self.gate_temporal(temporal)
        gate = torch.sigmoid(evidence)  # equation 12
        return spatial * gate + temporal * (1 - gate)  # equation 13


class SpatioTemporalBlock(nn.Module):
    """Maps steps [W, S, T, D] to the same. Without `regions` it attends to stations."""

    def __init__(self, shape: BlockShape, regions: int, features: int) -> None:
        super().__init__()
        sizes = (shape.width, shape.heads, shape.head_size)
        self.spatial: RegionAttention | StationAttention = (
            RegionAttention(shape, regions, features) if regions else StationAttention(*sizes)
        )
        self.temporal = SelfAttention(*sizes)  # equation 10
        self.fusion = Fusion(shape.width)

    def forward(self, steps: Tensor, regions: Tensor) -> Tensor:
        return steps + self.fusion(self.spatial(steps, regions), self.temporal(steps))
