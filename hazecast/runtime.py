"""Running an exported graph with ONNX Runtime, on the device that was asked for."""

import contextlib
import functools
import io
import sys
from collections.abc import Mapping
from importlib.metadata import distributions
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from hazecast.arrays import Floats
from hazecast.cpus import usable_cpus
from hazecast.errors import HazecastError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 would round every product to 10 bits, and forecasts would then differ from a backtest's.
PROVIDERS: dict[str, object] = {"cpu": CPU, "cuda": (CUDA, {"use_tf32": 0})}


# The smallest graph that ONNX Runtime opens: y = Identity(x), on one float, at opset 17.
PROBE = bytes.fromhex(
    "08083a370a100a017812017922084964656e746974791201705a0f0a0178120a0a0808"
    "0112040a020801620f0a0179120a0a08080112040a02080142040a001011"
)


@functools.cache
def choose_device(wish: str) -> str:
    """Where sessions will run, cpu or cuda. `wish` is one of those, or auto."""
    if all(any(distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise HazecastError(
            "onnxruntime and onnxruntime-gpu overwrite each other's files: "
            "uninstall both, then install one."
        )
    offered = wish != "cpu" and CUDA in onnxruntime.get_available_providers()
    if offered and _cuda_starts(quietly=wish == "auto"):
        return "cuda"
    if wish == "cuda":
        raise HazecastError(
            "--device cuda was given, but ONNX Runtime would run on the CPU: "
            + ("check the GPU, CUDA 13 and cuDNN 9." if offered else "it needs onnxruntime-gpu.")
        )
    return "cpu"


def _cuda_starts(quietly: bool) -> bool:
    """The GPU package lists CUDA even without a GPU. Only a session tells."""
    onnxruntime.set_default_logger_severity(4 if quietly else 2)
    with contextlib.redirect_stdout(io.StringIO() if quietly else sys.stderr):
        onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(PROBE, providers=[CUDA, CPU])
    return CUDA in session.get_providers()


class Session:
    """A graph with its weights, which it names but does not hold. `device` is cpu or cuda.

    A call takes `threads`, or else every usable core.
    """

    def __init__(
        self,
        graph: bytes,
        weights: Mapping[str, NDArray[Any]],
        device: str = "cpu",
        optimised: bool = True,
        threads: int | None = None,
    ) -> None:
        options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
        )
        options.intra_op_num_threads = threads or usable_cpus()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(x) for x in weights.values()]
        options.add_external_initializers(list(weights), self._weights)
        self._session = onnxruntime.InferenceSession(graph, options, [PROVIDERS[device]])
        self._session.disable_fallback()
        if device == "cuda" and CUDA not in self._session.get_providers():
            raise HazecastError(
                "ONNX Runtime could not open the model on the GPU: try --device cpu."
            )
        self._inputs = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, inputs: Mapping[str, Floats]) -> Floats:
        return np.asarray(self._session.run(None, {x: inputs[x] for x in self._inputs})[0])
