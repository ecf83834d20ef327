"""What both `edge` models are told of the present, measured from the latest value of the target.

Shapes: W windows, S stations, C channels, L lags, R regions.
"""

import torch
from torch import Tensor

from hazecast.models.layers import with_mask

TREND_GAIN = 2.0
# Training noise. Variables and regions go missing in service, and a year holds too few pollution
# episodes to trust the exact level of each.
VARIABLE_DROPOUT = 0.05
REGION_DROPOUT = 0.1
LEVEL_NOISE = 0.3


class Present:
    """`anchor` is [W, S, 1], `regions` [W, S, 2L, R] with their mask, and `features` has it all.

    `sun` is the sine and cosine of the solar hour, and then of twice that.
    """

    def __init__(self, recent: Tensor, regions: Tensor, context: Tensor, training: bool) -> None:
        context = torch.where(context.isnan(), 0, context)
        self.anchor = level = context[..., :1]
        self.sun = context[..., 2:6]
        regions = regions - self.anchor[..., None]
        # Trends, because given the other variables' whole history, models learn episodes by heart.
        now = recent[..., :1]
        trends = TREND_GAIN * (now - recent[..., 1:])
        now = torch.cat([now[:, :, :1] - self.anchor[..., None], now[:, :, 1:]], dim=2)
        trends = torch.cat([now, trends], dim=3)  # [W, S, C, lag]
        if training:
            regions = dropped(regions, REGION_DROPOUT, axis=3)
            trends = dropped(trends, VARIABLE_DROPOUT, axis=2)
            level = level + LEVEL_NOISE * torch.randn_like(level)
        self.regions = with_mask(regions, axis=2)
        parts = [self.regions.flatten(2), with_mask(trends.flatten(2), axis=2)]
        self.features = torch.cat([*parts, level, context[..., 1:]], dim=2)


def dropped(values: Tensor, share: float, axis: int) -> Tensor:
    """For each station of each window, turn a random share of the slices on `axis` into gaps."""
    shape = [size if index in (0, 1, axis) else 1 for index, size in enumerate(values.shape)]
    return values.masked_fill(torch.rand(shape, device=values.device) < share, torch.nan)
