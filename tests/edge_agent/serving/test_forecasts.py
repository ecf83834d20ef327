import numpy as np

from edge_agent.serving.forecasts import Serving
from edge_agent.settings import Settings
from hazecast.bundle import Bundle
from hazecast.files.readings import read_readings
from hazecast.forecasting import Forecaster


def test_a_stuck_sensor_that_was_taken_away_is_listed_for_96_hours(trained, store, tmp_path):
    forecaster = Forecaster(Bundle.open(trained.bundle), 0)
    grid = read_readings([trained.readings]).select(forecaster.stations.ids)
    grid = grid.between(grid.end - 100, grid.end)
    grid.series("pm25")[:, 0] = [999.9] + [np.nan] * 99
    store.add_hours(grid)
    serving = Serving(forecaster, store, Settings(0, tmp_path, learn=False))
    serving.serve(grid.start + 95)
    assert serving.stuck == {grid.stations[0]: {"pm25": "pinned"}}
    serving.serve(grid.start + 96)
    assert serving.stuck == {}


def test_a_drip_of_area_means_costs_a_dozen_forecasts_and_delays_no_late_reading(
    divided, store, tmp_path
):
    serving = Serving(Forecaster(divided, 0), store, Settings(0, tmp_path, learn=False))
    serving.serve(100)
    repeats = []
    for second in range(3600):
        if serving.due(100, second):
            repeats.append(second)
            serving.serve(100)
        serving.heard(100, second)
    assert (repeats[:3], len(repeats)) == ([1, 3, 7], 11)
    serving.revised(100, 3600)
    assert serving.due(100, 3601) == 100
    serving.serve(101)
    serving.heard(102, 0)
    assert serving.due(101, 1) is None
    serving.heard(101, 0)
    assert serving.due(101, 1) == 101
