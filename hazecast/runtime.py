"""Running an exported graph with ONNX Runtime, on the device that was asked for."""

import functools
import logging
from collections.abc import Mapping
from importlib.metadata import distributions
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from hazecast.arrays import Floats
from hazecast.cpus import usable_cpus
from hazecast.errors import HazecastError

log = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 would round every product to 10 bits, and forecasts would then differ from a backtest's.
PROVIDER_OPTIONS: dict[str, dict[str, int]] = {CPU: {}, CUDA: {"use_tf32": 0}}


@functools.cache
def choose_provider(device: str) -> str:
    """The execution provider to ask for. `device` is auto, cpu or cuda."""
    if all(any(distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise HazecastError(
            "onnxruntime and onnxruntime-gpu overwrite each other's files: "
            "uninstall both, then install one."
        )
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        return CUDA
    if device == "cuda":
        raise HazecastError("--device cuda needs onnxruntime-gpu in place of onnxruntime.")
    return CPU


class Session:
    """A graph with its weights, which it names but does not hold. `device` is where it runs."""

    def __init__(
        self,
        graph: bytes,
        weights: Mapping[str, NDArray[Any]],
        device: str = "cpu",
        optimised: bool = True,
    ) -> None:
        options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
        )
        options.intra_op_num_threads = usable_cpus()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(x) for x in weights.values()]
        options.add_external_initializers(list(weights), self._weights)
        provider = choose_provider(device)
        self._session = onnxruntime.InferenceSession(
            graph, options, [(provider, PROVIDER_OPTIONS[provider])]
        )
        # The GPU package lists CUDA even without a GPU, and then quietly runs on the CPU.
        self._session.disable_fallback()
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" != self.device:
            raise HazecastError(
                "--device cuda was given, but ONNX Runtime could not start CUDA and would run on "
                "the CPU: check the GPU, its driver, CUDA 13 and cuDNN 9."
            )
        self._inputs = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, inputs: Mapping[str, Floats]) -> Floats:
        return np.asarray(self._session.run(None, {x: inputs[x] for x in self._inputs})[0])
