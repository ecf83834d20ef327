"""The inputs of every model that a run or a bundle can hold."""

from hazecast.inputs.stllm import StllmInputs

Inputs = StllmInputs
