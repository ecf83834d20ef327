"""STLLM: a spatio-temporal block in front of a frozen GPT-2 (section 4.3 of the paper).

Shapes: W windows, S stations, C channels, H hours (96), T steps, P patches, L lags, R regions,
Q leads (36).
"""

from collections.abc import Mapping
from typing import Literal, Self

import torch
from torch import Tensor, nn

from hazecast.inputs.series import CONTEXT
from hazecast.inputs.stllm import HORIZON, StllmInputs
from hazecast.inputs.windows import LOOKBACK
from hazecast.models.base import Model
from hazecast.models.gpt2 import Gpt2, Gpt2Shape
from hazecast.models.layers import (
    REGION_DROPOUT,
    VARIABLE_DROPOUT,
    dropped,
    pinball,
    unscaled,
    with_mask,
    with_noisy_level,
)
from hazecast.models.pruning import Axis
from hazecast.models.spatiotemporal import BlockShape, SpatioTemporalBlock
from hazecast.record import Record

QUANTILES = (0.1, 0.9)
TREND_LAGS = (3, 12)
TREND_GAIN = 2.0
RECENT = 1 + len(TREND_LAGS)
# A narrowed GPT-2 validates better as a correction to its tokens than as their replacement.
BACKBONE_GAIN = 0.1
OUTPUT_GAIN = 0.3


class StllmShape(Record):
    """The block sees steps of `step_hours`, and GPT-2 patches of `patch_hours`.

    With `summary`, a last token of that hidden width sums up the present, and the model predicts
    the change from the latest reading. Without, it is the published model.
    """

    step_hours: int
    patch_hours: int
    block: BlockShape
    passed_channels: int
    gpt2: Gpt2Shape
    summary: int
    dropout: float
    loss: Literal["mae", "mse"]


class Stllm(Model):
    shape: StllmShape

    def __init__(self, inputs: StllmInputs, shape: StllmShape) -> None:
        super().__init__()
        self.inputs, self.shape, self.scale = inputs, shape, inputs.scales[0]
        channels, regions = 2 * len(inputs.scales), inputs.regions
        self.couples_stations = not regions
        width, tokens = shape.block.width, LOOKBACK // shape.patch_hours + bool(shape.summary)

        self.embed = nn.Sequential(
            nn.Linear(2 * shape.step_hours, width), nn.GELU(), nn.Linear(width, width)
        )
        self.step_positions = nn.Parameter(torch.randn(LOOKBACK // shape.step_hours, width) / 10)
        self.block = SpatioTemporalBlock(shape.block, regions, 2 * len(inputs.lags))
        self.restore = nn.Linear(width, shape.passed_channels)
        # The paper's 1-D convolution, whose stride equals its length, is this linear map.
        patch_size = shape.passed_channels * shape.patch_hours // shape.step_hours
        self.encode = nn.Linear(patch_size, shape.gpt2.width)
        if shape.summary:
            features = 2 * len(inputs.lags) * regions + CONTEXT + channels * RECENT
            self.summarise = nn.Sequential(
                nn.Linear(features, shape.summary),
                nn.GELU(),
                nn.Dropout(shape.dropout),
                nn.Linear(shape.summary, shape.gpt2.width),
            )
        self.gpt2 = Gpt2(shape.gpt2, tokens)
        self.output = nn.Linear(tokens * shape.gpt2.width, HORIZON)
        self.spread = nn.Linear(tokens * shape.gpt2.width, 2 * HORIZON)
        for weight in (*self.output.parameters(), *self.spread.parameters()):
            nn.init.zeros_(weight)

    def forward(self, history: Tensor, regions: Tensor, context: Tensor) -> Tensor:
        context = torch.where(context.isnan(), 0, context)
        anchor = context[..., :1] if self.shape.summary else torch.zeros_like(context[..., :1])
        pm25 = history[:, :, :1] - anchor[..., None]
        regions = regions - anchor[..., None]
        if self.training:
            regions = dropped(regions, REGION_DROPOUT, axis=3)
        regions = with_mask(regions, axis=2)  # [W, S, 2L, R]

        tokens = self._patches(with_mask(pm25, axis=2), regions)  # [W, S, P, GPT-2 width]
        if self.shape.summary:
            summary = self._summary(pm25, history[:, :, 1:], regions, context)
            tokens = torch.cat([tokens, summary[:, :, None]], dim=2)
            hidden = OUTPUT_GAIN * (tokens + BACKBONE_GAIN * self.gpt2(tokens)).flatten(2)
        else:
            hidden = self.gpt2(tokens).flatten(2)

        middle = anchor + self.output(hidden).float()  # [W, S, Q]
        # The interval learns from the forecast, and never pulls on it.
        below, above = nn.functional.softplus(self.spread(hidden.detach()).float()).chunk(2, dim=-1)
        ends = [middle, middle.detach() - below, middle.detach() + above]
        return unscaled(torch.stack(ends, dim=-1), self.scale)

    def _patches(self, pm25: Tensor, regions: Tensor) -> Tensor:
        """GPT-2's tokens, from PM2.5 and its mask [W, S, 2, H]."""
        steps = pm25.unflatten(3, (-1, self.shape.step_hours)).transpose(2, 3).flatten(3)
        steps = self.embed(steps) + self.step_positions  # [W, S, T, width]
        steps = self.restore(self.block(steps, regions))
        return self.encode(steps.unflatten(2, (LOOKBACK // self.shape.patch_hours, -1)).flatten(3))

    def _summary(self, pm25: Tensor, others: Tensor, regions: Tensor, context: Tensor) -> Tensor:
        """The token for the present. Given all 96 hours of the other variables, models overfit."""
        now = others[..., -1:]
        trends = [TREND_GAIN * (now - others[..., -1 - lag, None]) for lag in TREND_LAGS]
        others = torch.cat([now, *trends], dim=-1)
        if self.training:
            others = dropped(others, VARIABLE_DROPOUT, axis=2)
            context = with_noisy_level(context)
        recent = with_mask(torch.cat([pm25[..., -RECENT:], others], dim=2), axis=2)
        return self.summarise(torch.cat([regions.flatten(2), context, recent.flatten(2)], dim=-1))

    def loss(self, output: Tensor, truth: Tensor) -> Tensor:
        error = truth[..., None] - output
        interval = sum(pinball(error[..., 1 + i], q) for i, q in enumerate(QUANTILES))
        if self.shape.loss == "mse":  # equation 14, on z-scores; its penalty is the weight decay
            return (error[..., 0] / self.scale.spread) ** 2 + interval / self.scale.spread
        return error[..., 0].abs() + interval

    def axes(self) -> dict[str, Axis]:
        """GPT-2's width is left out, as the layers around it share that."""
        gpt2 = {name: axis for name, axis in self.gpt2.axes().items() if name != "width"}
        return {
            "block.spatial.heads": self.block.spatial.head_axis().under("block.spatial"),
            "block.temporal.heads": self.block.temporal.head_axis().under("block.temporal"),
            **{f"gpt2.{name}": axis.under("gpt2") for name, axis in gpt2.items()},
        }

    def like(self, weights: Mapping[str, Tensor]) -> Self:
        heads = len(weights["block.temporal.query.bias"]) // self.shape.block.head_size
        inner = {x.removeprefix("gpt2."): w for x, w in weights.items() if x.startswith("gpt2.")}
        block = self.shape.block.model_copy(update={"heads": heads})
        changes = {"block": block, "gpt2": self.gpt2.like(inner).shape}
        return type(self)(self.inputs, self.shape.model_copy(update=changes))
