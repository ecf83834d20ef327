"""Time the paper's model in eager torch, its bundle, and a default bundle, side by side.

python benchmarks/export_speed.py PAPER_RUN PAPER_BUNDLE DEFAULT_BUNDLE READINGS

All forecast the stations of the paper run, as one subgraph, from one origin. Bundles are timed from
hourly readings to forecast rows, and the eager model from ready inputs to its output.
"""

import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from exporter.family import Family
from exporter.gate import eager
from hazecast.bundle import Bundle
from hazecast.files.readings import read_readings
from hazecast.forecasting import Forecaster
from hazecast.run import Run

ROUNDS, CALLS_IN_ROUND = 9, 5


def main(paper_run: str, paper_bundle: str, default_bundle: str, readings: str) -> None:
    run = Run.open(Path(paper_run))
    network, origin = run.contents.network.only(0), run.contents.span.end - 1
    stations = network.stations
    grid = read_readings([Path(readings)]).between(origin - 119, origin + 1).select(stations.ids)
    model = Family.load(run, "stllm", 0).typical()
    windows = model.inputs.layout(stations, network.subgraph).windows(grid)
    inputs = windows.inputs(np.array([[119]]), np.arange(len(stations))[None])
    calls = {"paper, eager torch": lambda: eager(model)(inputs)}
    for name, path in (("paper bundle", paper_bundle), ("default bundle", default_bundle)):
        bundle = Bundle.open(Path(path))
        contents = bundle.contents.model_copy(update={"network": network})
        forecaster = Forecaster(replace(bundle, contents=contents), device="cpu")
        calls[name] = lambda forecaster=forecaster: forecaster.forecast(grid, [origin])

    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for _ in range(CALLS_IN_ROUND):
                began = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - began)
    reference = statistics.median(times["paper, eager torch"])
    print(f"{len(stations)} stations, medians of {ROUNDS * CALLS_IN_ROUND} calls")
    for (name, taken), path in zip(
        times.items(), (None, paper_bundle, default_bundle), strict=True
    ):
        size = sum(x.stat().st_size for x in Path(path).iterdir()) if path else None
        size = size or sum(weight.nbytes for weight in model.parameters())
        seconds = statistics.median(taken)
        print(f"{name}: {1000 * seconds:.1f} ms, {reference / seconds:.0f}×, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
