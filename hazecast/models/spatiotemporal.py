"""STLLM's spatio-temporal block: equations 8 to 13 of the paper.

Shapes: W windows, S stations, T time steps, R regions, F features of a region, D width.
"""

import torch
from torch import Tensor, nn

from hazecast.models.attention import SelfAttention
from hazecast.models.pruning import Axis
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

    Its cost does not grow with the subgraph, and stations can be trained on one by one. A region's
    key and value are its own features and its place. Their linear maps are folded into those of the
    query and the output, so that no tensor grows with regions × width.
    """

    def __init__(self, shape: BlockShape, regions: int, features: int) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.heads * features)
        self.place_query = nn.Linear(shape.width, shape.heads * regions)
        self.merge = nn.Linear(shape.heads * features, shape.width)
        self.place_merge = nn.Linear(shape.heads * regions, shape.width, bias=False)
        nn.init.normal_(self.place_query.bias)  # so that heads start out looking different ways

    def forward(self, steps: Tensor, regions: Tensor) -> Tensor:
        def by_head(x: Tensor) -> Tensor:
            return x.unflatten(3, (self.heads, -1)).flatten(2, 3)  # [W, S, T × heads, ...]

        def by_step(x: Tensor) -> Tensor:
            return x.unflatten(2, (-1, self.heads)).flatten(3)  # [W, S, T, heads × ...]

        scores = by_head(self.query(steps)) @ regions + by_head(self.place_query(steps))
        weights = torch.softmax(scores, dim=-1)  # regions are [W, S, F, R]
        seen = weights @ regions.transpose(2, 3)
        return self.merge(by_step(seen)) + self.place_merge(by_step(weights))

    def head_axis(self) -> Axis:
        return Axis.between(self.heads, ("query", "place_query"), ("merge", "place_merge"))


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
