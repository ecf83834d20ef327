"""STLLM: a spatio-temporal block in front of a frozen GPT-2 (section 4.3 of the paper).

Shapes: W windows, S stations, H hours (96), T steps, P patches, Q leads (36).
"""

from collections.abc import Mapping
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from hazecast.inputs.stllm import HORIZON, StllmInputs
from hazecast.inputs.windows import LOOKBACK
from hazecast.models.base import Model
from hazecast.models.gpt2 import Gpt2, Gpt2Shape
from hazecast.models.habits import Habits
from hazecast.models.layers import interval_loss, unscaled, with_mask
from hazecast.models.outlook import Outlook
from hazecast.models.present import Present
from hazecast.models.pruning import Axis
from hazecast.models.review import Review
from hazecast.models.spatiotemporal import BlockShape, SpatioTemporalBlock
from hazecast.record import Record

# A narrowed GPT-2 validates better as a correction to its tokens than as their replacement.
BACKBONE_GAIN = 0.1
OUTPUT_GAIN = 0.3


class StllmShape(Record):
    """The block sees steps of `step_hours`, and GPT-2 patches of `patch_hours`.

    With `summary`, a last token of that hidden width sums up the present, and the model predicts
    the change from the latest reading. Without, it is the published model. `habits` needs a
    background, and adds `Habits` and a gain for each of `Review`'s features.
    """

    step_hours: int
    patch_hours: int
    block: BlockShape
    passed_channels: int
    gpt2: Gpt2Shape
    summary: int
    dropout: float
    loss: Literal["mae", "mse"]
    habits: bool = Field(default=False, exclude_if=lambda given: not given)


class Stllm(Model):
    shape: StllmShape

    def __init__(self, inputs: StllmInputs, shape: StllmShape) -> None:
        super().__init__()
        self.inputs, self.shape, self.scale = inputs, shape, inputs.scales[0]
        self.couples_stations = not inputs.regions
        width, tokens = shape.block.width, LOOKBACK // shape.patch_hours + bool(shape.summary)

        self.embed = nn.Sequential(
            nn.Linear(2 * shape.step_hours, width), nn.GELU(), nn.Linear(width, width)
        )
        self.step_positions = nn.Parameter(torch.randn(LOOKBACK // shape.step_hours, width) / 10)
        self.block = SpatioTemporalBlock(shape.block, inputs.regions, 2 * len(inputs.lags))
        self.restore = nn.Linear(width, shape.passed_channels)
        # The paper's 1-D convolution, whose stride equals its length, is this linear map.
        patch_size = shape.passed_channels * shape.patch_hours // shape.step_hours
        self.encode = nn.Linear(patch_size, shape.gpt2.width)
        size = tokens * shape.gpt2.width
        if inputs.background:
            self.review = Review(
                inputs, shape.summary, shape.gpt2.width, shape.dropout, shape.habits
            )
            size += shape.summary
            if shape.habits:
                self.habits = Habits(inputs.background, shape.summary)
        elif shape.summary:
            self.summarise = nn.Sequential(
                nn.Linear(inputs.features, shape.summary),
                nn.GELU(),
                nn.Dropout(shape.dropout),
                nn.Linear(shape.summary, shape.gpt2.width),
            )
        self.gpt2 = Gpt2(shape.gpt2, tokens)
        self.output = nn.Linear(size, HORIZON)
        self.spread = nn.Linear(size, 2 * HORIZON)
        for weight in (*self.output.parameters(), *self.spread.parameters()):
            nn.init.zeros_(weight)
        if inputs.weather:
            self.outlook = Outlook(inputs, HORIZON, columns=3, summary=shape.summary)

    def forward(
        self,
        past: Tensor,
        recent: Tensor,
        regions: Tensor,
        context: Tensor,
        background: Tensor | None = None,
        weather: Tensor | None = None,
    ) -> Tensor:
        anchor: Tensor | float = 0.0
        if self.shape.summary:
            present = Present(recent, regions, context, self.training)
            anchor, past, state = present.anchor, past - present.anchor, []
            if background is None:
                summary = self.summarise(present.features)
            else:
                summary, *state = self.review(past, present.features, background)
            tokens = torch.cat([self._patches(past, present.regions), summary[:, :, None]], 2)
            tokens = tokens + BACKBONE_GAIN * self.gpt2(tokens)
            hidden = OUTPUT_GAIN * torch.cat([tokens.flatten(2), *state], dim=2)
        else:
            hidden = self.gpt2(self._patches(past, regions)).flatten(2)

        change = self.output(hidden).float()  # [W, S, Q]
        if self.shape.habits:
            change = change + OUTPUT_GAIN * self.habits(past, present, background, *state)
        # The interval learns from the forecast, and never pulls on it.
        widths = self.spread(hidden.detach()).float()
        if weather is not None:
            plain = torch.stack([change, *widths.chunk(2, dim=-1)], dim=-1)
            change, *sides = self.outlook(plain, present, weather).unbind(-1)
            widths = torch.cat(sides, dim=-1)
        middle = anchor + change
        below, above = nn.functional.softplus(widths).chunk(2, dim=-1)
        ends = [middle, middle.detach() - below, middle.detach() + above]
        return unscaled(torch.stack(ends, dim=-1), self.scale)

    def _patches(self, pm25: Tensor, regions: Tensor) -> Tensor:
        """GPT-2's tokens [W, S, P, width], from PM2.5 [W, S, H]."""
        steps = with_mask(pm25.unflatten(2, (-1, self.shape.step_hours)), axis=3)
        steps = self.embed(steps) + self.step_positions  # [W, S, T, width]
        steps = self.restore(self.block(steps, regions))
        return self.encode(steps.unflatten(2, (LOOKBACK // self.shape.patch_hours, -1)).flatten(3))

    def loss(self, output: Tensor, truth: Tensor) -> Tensor:
        error = truth[..., None] - output
        interval = interval_loss(error)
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
