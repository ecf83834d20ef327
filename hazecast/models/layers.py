"""Small tensor functions that the models share."""

import torch
from torch import Tensor

from hazecast.inputs.scaling import Scale


def with_mask(values: Tensor, axis: int) -> Tensor:
    """Values with zeros in their gaps, followed along `axis` by ones that mark the gaps."""
    missing = values.isnan()
    return torch.cat([torch.where(missing, 0, values), missing.to(values.dtype)], dim=axis)


def pinball(error: Tensor, quantile: float) -> Tensor:
    """The loss that is least when a forecast is that quantile of the truth."""
    return torch.maximum(quantile * error, (quantile - 1) * error)


def unscaled(scaled: Tensor, scale: Scale) -> Tensor:
    """The inverse of `scale.apply`."""
    shaped = scaled * scale.spread + scale.centre
    return shaped.clamp(max=10).exp() - scale.offset if scale.shape == "log" else shaped
