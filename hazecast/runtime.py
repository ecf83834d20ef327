"""Running an exported graph with ONNX Runtime."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from hazecast.arrays import Floats
from hazecast.cpus import usable_cpus


class Session:
    """A graph with one set of trainable weights, which it names but does not hold."""

    def __init__(self, graph: bytes, weights: Mapping[str, Floats]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cpus()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(x) for x in weights.values()]
        options.add_external_initializers(list(weights), self._weights)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, inputs: Mapping[str, Floats]) -> Floats:
        return np.asarray(self._session.run(None, {x: inputs[x] for x in self._inputs})[0])
