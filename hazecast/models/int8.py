"""Matrices in 8 bits, as ONNX Runtime's MatMulNBits takes them, and back."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from hazecast.models.base import Model

BLOCK = 64
ZERO = 128


def quantised(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """[out, in] as bytes [out, blocks, 64] and scales [out, blocks]."""
    blocks = nn.functional.pad(matrix, (0, -matrix.shape[1] % BLOCK)).unflatten(1, (-1, BLOCK))
    scales = (blocks.abs().amax(dim=2) / 127).clamp(min=1e-12)
    return ((blocks / scales[..., None]).round() + ZERO).to(torch.uint8), scales


def assign_frozen(model: Model, stored: Mapping[str, Tensor]) -> None:
    """Give a torch model the frozen weights of a bundle, whatever their precision."""
    for name, weight in model.frozen().items():
        value = stored[name]
        if value.dtype == torch.uint8:
            scales = stored[name.removesuffix("weight") + "scales"]
            value = ((value.float() - ZERO) * scales[..., None]).flatten(1)[:, : weight.shape[1]]
        model.assign({name: value})
