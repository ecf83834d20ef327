import json

import numpy as np
import pytest

from edge_agent.intake.means import WAIT_SECONDS, MeansIntake
from edge_agent.messages.means import MOST_BYTES, read_means, write_means
from edge_agent.messages.payloads import Window
from edge_agent.settings import Settings
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.hours import hour_text
from hazecast.mqtt import Message
from hazecast.variables import POLLUTANTS, VARIABLES
from tests.edge_agent.rig import TOPICS

HOUR = 475_000
NOW = (HOUR + 1) * 3600 + 300


@pytest.fixture(scope="module")
def forecaster(divided):
    return Forecaster(divided, 0, device="cpu")


@pytest.fixture
def intake(forecaster, store, tmp_path):
    intake = MeansIntake(store, TOPICS, Settings(0, tmp_path))
    intake.listen(forecaster)
    return intake


@pytest.fixture
def send(intake, divided):
    """Hands in a good message of the neighbour's, with these changes."""
    ours, theirs = (area.name for area in divided.contents.network.areas)

    def send(payload=None, hour=HOUR, place=0, **changes):
        fields = {"time": hour_text(hour), "hours": 1, "areas": {"THEIRS": {"pm25": [41.5]}}}
        text = json.dumps(fields | changes).replace("THEIRS", theirs).replace("OURS", ours)
        message = Message(
            f"{TOPICS.areas(1)}/{place}", text.encode() if payload is None else payload
        )
        return intake.take([message], HOUR, NOW)

    return send


def values(*cells):
    return {"areas": {"THEIRS": {"pm10": [9], "pm25": list(cells)}}}


@pytest.mark.parametrize(
    ("reason", "changes"),
    [
        ("too_large", {"more": "x" * MOST_BYTES}),
        ("too_deep", values([[1]])),
        ("not_json", {"payload": b"\xff{"}),
        ("wrong_type", {"payload": b"[]"}),
        *(("wrong_type", {"hours": hours}) for hours in (0, 25, True, "1", None, 2)),
        *(("wrong_type", {"areas": x}) for x in ([], {"THEIRS": 1}, {"THEIRS": {"pm25": 1}})),
        *(("invalid", values(x)) for x in (-999, 1e300, 10**400, float("nan"), "4", True)),
        ("no_time", {"time": None}),
        ("no_zone", {"time": "2024-03-09T16:00"}),
        ("bad_time", {"time": "2024-03-09T16:30Z"}),
        ("clock_ahead", {"hour": HOUR + 3}),
        ("too_old", {"hour": HOUR - 401 * 24}),
        ("other_area", {"areas": {"OURS": {"pm25": [1]}, "unheard of": {"pm25": [1]}}}),
    ],
)
def test_a_bad_message_is_counted_and_leaves_no_trace(intake, send, reason, changes):
    assert send(**changes) is None
    assert intake.status() == {"accepted": 0, "refused": {reason: 1}, "heard": {"1": None}}


def test_only_news_asks_for_a_forecast_and_known_areas_outlast_strangers(intake, send):
    mixed = {"OURS": {"pm25": [1]}, "THEIRS": {"pm25": [41.5], "radon": "?"}}
    assert [send(areas=mixed), send(), send(hour=HOUR - 30, place=1)] == [HOUR, None, HOUR - 30]
    heard = {"1": hour_text(HOUR)}
    assert intake.status() == {"accepted": 3, "refused": {"other_area": 1}, "heard": heard}
    assert [intake.wants(f"{TOPICS.areas(x)}/0") for x in (0, 1, 11)] == [False, True, False]


def test_a_neighbour_that_is_up_is_awaited_briefly_and_a_replays_waits_do_not_add_up(intake, send):
    assert not intake.awaited(HOUR, HOUR, 0)  # never heard of
    send()
    assert intake.awaited(HOUR + 1, HOUR + 9, 100)
    send(hour=HOUR + 1, areas={})  # it has closed the hour, with too few readings
    assert not intake.awaited(HOUR + 1, HOUR + 9, 101)
    assert intake.awaited(HOUR + 2, HOUR + 9, 101)
    assert not any(intake.awaited(HOUR + x, HOUR + 9, 100 + WAIT_SECONDS) for x in range(2, 10))
    assert not intake.awaited(HOUR + 26, HOUR + 26, 200)  # silent for a day


def test_a_replay_without_history_first_waits_for_neighbours_never_heard_of(
    forecaster, store, tmp_path
):
    def waits():
        intake = MeansIntake(store, TOPICS, Settings(0, tmp_path, clock="event"))
        intake.listen(forecaster)
        return [intake.awaited(HOUR + x, HOUR + x, 100 + x * WAIT_SECONDS) for x in (0, 1)]

    assert waits() == [True, False]
    store.remember("closed", HOUR)
    assert waits() == [False, False]


def test_a_day_that_is_replaced_or_cleared_no_longer_counts_as_a_neighbours_progress(intake, send):
    send()
    send(hour=HOUR - 500)
    assert intake.awaited(HOUR - 499, HOUR - 499, 0)
    send(b"")
    assert not intake.awaited(HOUR - 499, HOUR - 499, 0)
    assert intake.status() == {"accepted": 2, "refused": {}, "heard": {"1": None}}


@pytest.mark.parametrize("successor", [{"hour": HOUR - 500}, {"payload": b""}])
def test_hours_to_come_that_an_earlier_replay_left_go_with_their_message(
    send, store, forecaster, successor
):
    send(hours=3, areas={"THEIRS": {"pm25": [1, 2, 3]}})
    send(**successor)
    names = [area.name for area in forecaster.network.heard_areas]
    found = store.means.grid(HOUR, HOUR + 3, names).series("pm25")[:, 0]
    np.testing.assert_array_equal(found, [1, np.nan, np.nan])


def test_the_largest_subgraphs_day_fits_a_message_and_arrives_to_the_bit():
    rng, areas = np.random.default_rng(0), tuple(f"{x:012}" for x in range(2500 // 4))
    highest = np.array([VARIABLES[name].highest for name in POLLUTANTS])
    cells = (rng.uniform(0.5, 1, (24, len(areas), len(highest))) * highest).round(2)
    cells[3, 5] = cells[:, 7, 2] = np.nan
    sent = Grid(areas, POLLUTANTS, HOUR, cells.astype(np.float32))
    heard = read_means(write_means(sent), set(areas), Window(0, 2**40, 0)).means
    assert (heard.stations, heard.start) == (areas, HOUR)
    np.testing.assert_array_equal(heard.values, sent.values)
