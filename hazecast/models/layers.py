"""Small tensor functions that the models share."""

import torch
from torch import Tensor

from hazecast.inputs.scaling import Scale

# Training noise. Variables and regions go missing in service, and a year holds too few pollution
# episodes to trust the exact level of each.
VARIABLE_DROPOUT = 0.05
REGION_DROPOUT = 0.1
LEVEL_NOISE = 0.3


def with_mask(values: Tensor, axis: int) -> Tensor:
    """Values with zeros in their gaps, followed along `axis` by ones that mark the gaps."""
    missing = values.isnan()
    return torch.cat([torch.where(missing, 0, values), missing.to(values.dtype)], dim=axis)


def dropped(values: Tensor, share: float, axis: int) -> Tensor:
    """For each station of each window, turn a random share of the slices on `axis` into gaps."""
    shape = [size if index in (0, 1, axis) else 1 for index, size in enumerate(values.shape)]
    return values.masked_fill(torch.rand(shape, device=values.device) < share, torch.nan)


def pinball(error: Tensor, quantile: float) -> Tensor:
    """The loss that is least when a forecast is that quantile of the truth."""
    return torch.maximum(quantile * error, (quantile - 1) * error)


def with_noisy_level(context: Tensor) -> Tensor:
    level = context[..., :1]
    return torch.cat([level + LEVEL_NOISE * torch.randn_like(level), context[..., 1:]], dim=-1)


def unscaled(scaled: Tensor, scale: Scale) -> Tensor:
    """The inverse of `scale.apply`."""
    shaped = scaled * scale.spread + scale.centre
    return shaped.clamp(max=10).exp() - scale.offset if scale.shape == "log" else shaped
