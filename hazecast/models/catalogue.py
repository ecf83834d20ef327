"""Building a model from what a run or a bundle says of it."""

from collections.abc import Mapping

from pydantic import JsonValue

from hazecast.inputs.catalogue import Inputs
from hazecast.models.base import Model
from hazecast.models.cnn_bilstm import CnnBilstm, CnnBilstmShape
from hazecast.models.stllm import Stllm, StllmShape


def build(inputs: Inputs, shape: Mapping[str, JsonValue]) -> Model:
    """A model with fresh weights."""
    if inputs.kind == "cnn-bilstm":
        return CnnBilstm(inputs, CnnBilstmShape.model_validate(shape))
    return Stllm(inputs, StllmShape.model_validate(shape))
