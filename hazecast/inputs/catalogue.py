"""The inputs of every model that a run or a bundle can hold."""

from typing import Annotated

from pydantic import Field

from hazecast.inputs.cnn_bilstm import CnnBilstmInputs
from hazecast.inputs.stllm import StllmInputs

Inputs = Annotated[StllmInputs | CnnBilstmInputs, Field(discriminator="kind")]
