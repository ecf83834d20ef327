import json

import numpy as np
import pytest
from click.testing import CliRunner

from edge_agent.replay import timetable
from hazecast.cli import main
from hazecast.mqtt import Broker, Connection

ROWS = """station,time,pm25,pm10
a/1,2024-03-01T02:00:00Z,3,
007,2024-03-01T03:00:00Z,4,4
007,2024-03-01T09:30:00+08:00,41.3,60
007,2024-03-01T00:00:00Z,1,1
"""


@pytest.fixture
def replay(tmp_path):
    path = tmp_path / "readings.csv"
    path.write_text(ROWS)
    return lambda url, *more: CliRunner().invoke(
        main, ["replay", str(path), "--broker", url, *more]
    )


def test_speed_is_in_hours_a_second_and_long_gaps_are_not_waited_out():
    assert timetable(np.array([0, 0, 1800, 3600, 900_000]), 2).tolist() == [0, 0, 0.25, 0.5, 1]
    assert not timetable(np.array([0, 3600]), np.inf).any()


def test_the_default_pace_is_500_messages_or_5_hours_a_second():
    assert timetable(np.zeros(1000, int), None)[-1] == pytest.approx(2)
    assert timetable(np.arange(11) * 3600, None)[-1] == pytest.approx(2, abs=0.01)


def test_the_chosen_hours_are_published_in_time_order(broker, replay):
    with Connection(Broker("127.0.0.1", broker.port, protocol="3.1.1")) as listener:
        listener.subscribe(["air/#"])
        span = ["--from", "2024-03-01T01:00Z", "--until", "2024-03-01T03:00Z"]
        result = replay(broker.url, "--prefix", "air", *span)
        assert result.output == "Published 2 readings of 2 stations.\n"
        heard = []
        for _ in range(60):
            heard += listener.receive(1) if len(heard) < 2 else []
    assert [(each.topic, each.qos, json.loads(each.payload)) for each in heard] == [
        ("air/readings/007", 1, {"time": "2024-03-01T01:30:00+00:00", "pm25": 41.3, "pm10": 60}),
        ("air/readings/a%2F1", 1, {"time": "2024-03-01T02:00:00+00:00", "pm25": 3}),
    ]


def test_an_unreachable_broker_is_one_sentence(idle_broker, replay):
    result = replay(idle_broker.url.replace("//", "//ann:sesame@"))
    assert result.exit_code == 1
    assert (
        result.output == f"Error: Cannot reach the broker {idle_broker.url}: Connection refused.\n"
    )


def test_a_span_without_readings_is_an_error(idle_broker, replay):
    assert "no readings to replay" in replay(idle_broker.url, "--from", "2025-01-01T00:00Z").output


def test_readings_that_the_broker_does_not_allow_are_an_error(mosquitto, replay, tmp_path):
    (tmp_path / "acl").write_text("topic write hazecast/readings/007\n")
    mosquitto.start("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    result = replay(mosquitto.url, "--speed", "inf", "--mqtt", "5")
    assert result.exit_code == 1
    assert "refused 1 of 4 readings" in result.output
