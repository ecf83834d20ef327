"""Checking that ONNX Runtime gives what torch gives, on real windows."""

import numpy as np
import torch

from hazecast.arrays import Integers
from hazecast.errors import HazecastError
from hazecast.inputs.windows import Windows
from hazecast.models.base import Model
from hazecast.runtime import Session

ABSOLUTE_TOLERANCE = 0.01
RELATIVE_TOLERANCE = 1e-4


def verify(model: Model, session: Session, windows: Windows, members: Integers) -> float:
    """The largest difference for a subgraph, whole and as one station. Too large is an error."""
    fullest = np.argsort(windows.scorable[:, members].sum(axis=1), kind="stable")
    rows = fullest[[-1, len(fullest) // 2]]
    largest = 0.0
    for row, station in ((rows[:1], members), (rows, members[:1]), (rows, members[:7])):
        inputs = windows.inputs(row[:, None], station[None])
        with torch.no_grad():
            expected = model(**{name: torch.from_numpy(x) for name, x in inputs.items()}).numpy()
        found = session(inputs)
        difference = float(np.abs(found - expected).max())
        if not np.allclose(found, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE):
            raise HazecastError(
                f"ONNX Runtime differs from torch by {difference:.3g} where {ABSOLUTE_TOLERANCE} "
                "is allowed, so no bundle was written."
            )
        largest = max(largest, difference)
    return largest
