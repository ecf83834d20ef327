"""From a run to a bundle."""

import logging
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch

from exporter.conversion import to_onnx
from exporter.verification import verify
from hazecast.bundle import BundleContents, ExportedModel
from hazecast.grid import Grid
from hazecast.models.catalogue import build
from hazecast.run import Run, checkpoint_file, frozen_file
from hazecast.runtime import Session
from hazecast.sealed import check_writable, seal

log = logging.getLogger(__name__)


def export(run: Run, out: Path) -> None:
    check_writable(out, "bundle")
    readings = run.history().grid
    files: dict[str, bytes] = {}
    models = {name: _export_model(run, name, readings, files) for name in run.contents.models}
    contents = BundleContents(
        network=run.contents.network, trained_until=readings.end, models=models
    )
    seal(out, "bundle", contents, files)


def _export_model(run: Run, name: str, readings: Grid, files: dict[str, bytes]) -> ExportedModel:
    """Convert and check one model, and add its graph and weights to `files`."""
    trained, network = run.contents.models[name], run.contents.network
    subgraph = network.subgraph
    windows = trained.inputs.layout(network.stations, subgraph).windows(readings)
    model = build(trained.inputs, trained.shape).eval()
    model.assign(safetensors.torch.load(run.folder.read(frozen_file(name))))
    first = np.zeros((1, 1), int)
    graph = to_onnx(model, windows.inputs(first, first))

    stored: dict[bytes, str] = {}  # subgraphs that kept the base share one file
    names, largest = [], 0.0
    for label in range(len(network.neighbours)):
        weights = run.folder.read(checkpoint_file(name, label))
        names.append(stored.setdefault(weights, checkpoint_file(name, label)))
        model.assign(safetensors.torch.load(weights))
        session = Session(graph, safetensors.numpy.load(weights))
        largest = max(largest, verify(model, session, windows, np.flatnonzero(subgraph == label)))
    log.info("%s: ONNX Runtime matches torch within %.1g.", name, largest)
    files |= {f"{name}.onnx": graph} | {file: weights for weights, file in stored.items()}
    return ExportedModel(
        inputs=trained.inputs, shape=trained.shape, graph=f"{name}.onnx", weights=tuple(names)
    )
