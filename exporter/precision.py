"""Frozen linear maps in 16-bit floats or 8-bit integers. Trainable weights stay float32."""

import torch
from torch import Tensor, nn

from hazecast.bundle import Precision
from hazecast.models.base import Model
from hazecast.models.int8 import BLOCK, quantised


def _frozen(value: Tensor) -> nn.Parameter:
    return nn.Parameter(value, requires_grad=False)


class HalfLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = _frozen(linear.weight.half()), linear.bias

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(values.half(), self.weight).float() + self.bias


class Int8Linear(nn.Module):
    """ONNX Runtime's MatMulNBits, for export only.

    It scales each row of its input on its own. Dynamic quantisation uses one scale for the batch,
    so that a spike at one station would coarsen every other's forecast.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.inputs, self.outputs, self.bias = linear.in_features, linear.out_features, linear.bias
        self.weight, self.scales = map(_frozen, quantised(linear.weight))

    def forward(self, values: Tensor) -> Tensor:
        sizes = {"K": self.inputs, "N": self.outputs, "bits": 8, "block_size": BLOCK}
        product = torch.onnx.ops.symbolic(
            "com.microsoft::MatMulNBits",
            (values, self.weight, self.scales),
            {**sizes, "accuracy_level": 4},  # multiply in int8 too
            dtype=values.dtype,
            shape=(*values.shape[:-1], self.outputs),
            version=1,
        )
        return product + self.bias


def lowered(model: Model, precision: Precision) -> Model:
    """The same model, changed in place."""
    if precision == "float32":
        return model
    kind = HalfLinear if precision == "float16" else Int8Linear
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            model.set_submodule(name, kind(module))
    return model
