"""Readings that a trained bundle has something to learn from, and bundles made from it."""

from dataclasses import replace

import numpy as np

from hazecast.bundle import Bundle
from hazecast.files.readings import read_readings
from hazecast.sealed import seal


def remade(bundle, path, contents=None, **replaced):
    files = {name: bundle.folder.read(name) for name in bundle.folder.manifest.files}
    seal(path, "bundle", bundle.contents.model_copy(update=contents), files | replaced)
    return Bundle.open(path)


def with_new_cycle(trained, bundle):
    """The simulated readings again, after training, with a daily cycle that it has never seen."""
    grid = read_readings([trained.readings])
    start = bundle.contents.trained_until + 24
    cycle = np.exp(np.sin(np.arange(len(grid.values)) * 2 * np.pi / 24), dtype=np.float32)
    values = grid.values.copy()
    values[..., [name in ("pm25", "pm10") for name in grid.variables]] *= cycle[:, None, None]
    return replace(grid, start=start, values=values.round(2))
