import numpy as np
import pytest

from edge_agent.learning import tuning, worker
from edge_agent.learning.ledger import Ledger
from edge_agent.learning.rounds import Plan
from hazecast.forecasting import Forecaster


def test_a_round_trains_and_judges_on_the_means_that_are_served(
    divided, changed, store, tmp_path, monkeypatch
):
    forecaster, grid = Forecaster(divided, 0), changed.between(changed.start, changed.start + 150)
    network, own = forecaster.network, grid.select(forecaster.stations.ids)
    with store.transaction():
        store.add_hours(own)
    ledger = Ledger.open(tmp_path / "learned", divided, 0)
    request = worker.Request(
        bundle=divided.folder.path,
        state=tmp_path,
        shelf=ledger.folder,
        subgraph=0,
        network=network,
        lineages={"stllm": ledger.entries.models["stllm"]},
        plan=Plan(start=grid.end - 24, now=grid.end - 1, train=True, seconds=600, device="cpu"),
    )
    regions = []

    def fit(_, task):
        (batch,) = task.training.draw(np.random.default_rng(0), 50, "cpu")
        regions.append(int(batch.inputs["regions"].isfinite().sum()))

    monkeypatch.setattr(tuning, "fit", fit)
    alone = worker._work(request)["stllm"].event.serving_mae
    store.means.add(network.heard_means(grid))
    informed = worker._work(request)["stllm"].event.serving_mae

    rows = forecaster.forecast(grid, range(grid.end - 25, grid.end - 1))
    truth = own.between(own.start, own.end + 36).series("pm25")[rows.time - own.start, rows.station]
    assert informed == pytest.approx(np.nanmean(abs(rows.values["pm25"] - truth)), abs=0.011)
    assert abs(informed - alone) > 0.02
    assert regions[0] < regions[1]
