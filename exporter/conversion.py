"""A torch model as an ONNX graph that names its weights and holds none of them."""

import logging
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn

from hazecast.arrays import Floats
from hazecast.models.base import Model, copied
from hazecast.models.pruning import Weights

# The exporter freezes an axis whose example has size 1, and merges axes of equal size.
EXAMPLE_WINDOWS, EXAMPLE_STATIONS = 2, 3


class _WeightsAsInputs(nn.Module):
    """Keeps the exporter from folding weights into constants with other names."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: dict[str, Tensor], weights: Weights) -> Tensor:
        output: Tensor = torch.func.functional_call(self.model, weights, kwargs=inputs)
        return output


def to_onnx(model: Model, example: Mapping[str, Floats]) -> bytes:
    """The graph, for any number of windows and stations. `example` gives the other sizes."""
    inputs = {
        name: torch.zeros(EXAMPLE_WINDOWS, EXAMPLE_STATIONS, *value.shape[2:])
        for name, value in example.items()
    }
    weights = copied(model.frozen() | model.trainable())
    axes = {0: torch.export.Dim("windows"), 1: torch.export.Dim("stations")}
    for talkative in ("torch.onnx", "onnxscript"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WeightsAsInputs(model).eval(),
            kwargs={"inputs": inputs, "weights": weights},
            input_names=[*inputs, *weights],
            output_names=["forecast"],
            dynamic_shapes={
                "inputs": dict.fromkeys(inputs, axes),
                "weights": dict.fromkeys(weights),
            },
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    _make_external(proto.graph, weights)
    for node in proto.graph.node:
        # These hold stack traces, with the paths of the machine that exported.
        node.ClearField("metadata_props")
    return bytes(proto.SerializeToString())


def _make_external(graph: onnx.GraphProto, weights: Weights) -> None:
    """Turn the weights from inputs into constants that a session is handed when it opens."""
    for argument in [argument for argument in graph.input if argument.name in weights]:
        graph.input.remove(argument)
        constant = graph.initializer.add(
            name=argument.name,
            dims=weights[argument.name].shape,
            data_type=argument.type.tensor_type.elem_type,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        constant.external_data.add(key="location", value="weights")
