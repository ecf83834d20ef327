import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from edge_agent.messages.payloads import Reading
from edge_agent.serving.sharing import MOST_ATTEMPTS, Sharing
from edge_agent.settings import Settings
from edge_agent.storage.database import database
from edge_agent.storage.store import Store
from hazecast.areas import Area
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.hours import hour_of
from hazecast.mqtt import Broker, Connection
from hazecast.stations import Stations
from tests.edge_agent.changes import remade
from tests.edge_agent.rig import TOPICS

HOUR = 475_000


class Site:
    """Subgraph 0's sharing, on a real broker."""

    def __init__(self, bundle, store, folder, connection):
        self.bundle, self.store, self.connection = bundle, store, connection
        self.settings, self.area = Settings(0, folder), bundle.contents.network.areas[0]
        self.start()

    def start(self, bundle=None, added=None, **settings):
        self.sharing = Sharing(self.store, TOPICS, replace(self.settings, **settings))
        self.sharing.follow(Forecaster(bundle or self.bundle, 0, added, "cpu"))

    def report(self, hour, *pm25, stations=None, **more):
        pairs = zip(stations or self.area.stations, pm25, strict=False)
        self.store.add([Reading(x, hour * 3600, {"pm25": y, **more}) for x, y in pairs if y])
        self.sharing.revised(hour)

    def close(self, hour):
        """The PM2.5 means that a new subscriber then finds, by hour."""
        self.sharing.step(self.connection, hour)
        self.connection.flush()
        found = {}
        for message in self.retained():
            start = hour_of(datetime.fromisoformat(message["time"]))
            for pollutants in message["areas"].values():
                found |= {start + x: y for x, y in enumerate(pollutants["pm25"]) if y is not None}
        return found

    def retained(self):
        return [json.loads(each.payload) for each in self.ring()]

    def ring(self):
        with Connection(self.connection.broker) as listener:
            listener.subscribe(["#"])
            listener.subscribe(["nothing"])
            return listener.receive(0)


@pytest.fixture
def site(divided, store, mosquitto, tmp_path):
    with Connection(Broker("127.0.0.1", mosquitto.start().port)) as connection:
        yield Site(divided, store, tmp_path, connection)


def test_a_mean_needs_three_sound_sensors_of_its_area_and_nothing_else_is_sent(site):
    place = np.array([site.area.lat]), np.array([site.area.lon])
    site.start(added=Stations(("added",), *place))
    site.report(HOUR - 2, 10, 20, 999.9)  # the third is pinned
    site.report(HOUR - 1, 10, 20)
    site.report(HOUR, 10, 20, 31, temperature=5)
    site.report(HOUR, 1, stations=site.area.stations[:1], no2=7)
    site.report(HOUR + 1, 10, 20, 30)  # still open
    for hour in (HOUR - 1, HOUR):
        site.report(hour, 500, stations=["added"])
    assert site.close(HOUR) == {HOUR: 17.33}
    (message,) = (each for each in site.retained() if each["areas"])
    areas = {site.area.name: {"pm25": [None] * 16 + [17.33]}}
    assert message == {"time": "2024-03-09T00:00:00+00:00", "hours": 17, "areas": areas}


@pytest.fixture
def new_store(tmp_path_factory):
    with database(tmp_path_factory.mktemp("new")) as connection:
        yield Store(connection)


def test_zeros_are_in_a_mean_but_hide_no_reading(site):
    for hour, pm25 in enumerate([(0, 0, 30, 0), (0, 10, 30, 0), (0, 10, 30, -4)], HOUR):
        pairs = zip(site.area.stations, pm25, strict=False)
        site.store.add([Reading(x, hour * 3600, {"pm25": y}) for x, y in pairs])
    assert site.close(HOUR + 2) == {HOUR + 2: 9}


def test_a_new_store_sends_nothing_for_the_hours_of_an_earlier_bundles_areas(
    site, new_store, tmp_path
):
    site.report(HOUR, 10, 20, 30, 77)
    site.close(HOUR)
    network, site.store = site.bundle.contents.network, new_store
    smaller = site.area.model_copy(update={"stations": site.area.stations[:3]})
    changes = {"network": network.model_copy(update={"areas": (smaller,)})}
    site.start(remade(site.bundle, tmp_path / "other", changes))
    site.sharing.take(site.ring(), (HOUR + 2) * 3600)
    for hour in (HOUR, HOUR + 1):
        site.report(hour, 10, 20, 30, 77)
    assert site.close(HOUR + 1) == {HOUR + 1: 20}


def test_the_veto_clears_what_an_earlier_store_left_and_covers_any_later_ring(site, new_store):
    site.report(HOUR, 10, 20, 30)
    assert site.close(HOUR)
    site.store = new_store
    site.start(withhold_area_means=True)
    site.close(HOUR)
    assert site.retained() == []
    assert new_store.means.unfixed(HOUR - site.settings.keep_hours, HOUR + 1) == []


@pytest.mark.parametrize("restarted", [False, True])
def test_a_replay_that_closes_more_than_a_ring_at_once_sends_every_hour(site, restarted):
    site.start(clock="event")
    site.close(HOUR)
    pm25 = np.random.default_rng(0).uniform(5, 50, (1500, 3, 1)).astype(np.float32)
    with site.store.transaction():
        site.store.add_hours(Grid(site.area.stations[:3], ("pm25",), HOUR + 1, pm25))
        site.store.remember("served", HOUR)
    if restarted:
        site.start(clock="event")
    site.connection.subscribe(["#"])
    site.close(HOUR + 1500)
    site.connection.subscribe(["nothing"])
    days = [json.loads(each.payload)["areas"] for each in site.connection.receive(0)]
    sent = [x for day in days if day for x in day[site.area.name]["pm25"] if x is not None]
    np.testing.assert_allclose(sent, pm25.mean(axis=(1, 2)), atol=0.0051)


def test_an_hour_is_never_revised_whatever_happens(site, tmp_path):
    site.report(HOUR, 10, 20, 30)
    assert site.close(HOUR) == {HOUR: 20}
    site.report(HOUR, 11, 20, 30, 400)
    assert site.close(HOUR + 1) == {HOUR: 20}
    assert site.close(HOUR - 1) == {}  # the clock is put back
    assert site.close(HOUR) == {HOUR: 20}
    site.start()
    assert site.close(HOUR + 1) == {HOUR: 20}

    network = site.bundle.contents.network
    smaller = Area.of(0, network.only(0).stations.take(np.arange(3)))
    changes = {"network": network.model_copy(update={"areas": (smaller,)})}
    site.start(remade(site.bundle, tmp_path / "other", changes))
    site.report(HOUR + 2, 5, 5, 5, 5)
    assert site.close(HOUR + 2) == {HOUR + 2: 5}
    site.start()
    assert site.close(HOUR + 2) == {HOUR: 20}


def test_an_hour_that_had_no_mean_gets_one_when_the_next_closes(site):
    site.report(HOUR - 30, 10, 20)
    assert site.close(HOUR) == {}
    site.report(HOUR - 30, None, None, 30)
    assert site.close(HOUR) == {}
    site.report(HOUR - 30, None, None, None, 40)
    assert site.close(HOUR + 1) == {HOUR - 30: 25}


def test_the_broker_holds_what_a_forecast_uses_and_at_most_a_day_more(site):
    lookback = site.bundle.contents.lookback
    pm25 = np.random.default_rng(0).uniform(5, 50, (lookback + 80, 3, 1)).astype(np.float32)
    with site.store.transaction():
        site.store.add_hours(Grid(site.area.stations[:3], ("pm25",), HOUR - lookback - 30, pm25))
    for closed in (HOUR, HOUR + 1, HOUR + 49):
        hours = sorted(site.close(closed))
        assert hours == list(range(closed + 1 - len(hours), closed + 1))
        assert lookback <= len(hours) <= lookback + 24
    assert site.sharing.sent == len(site.retained()) + 1 + 3


def test_the_veto_clears_the_broker_and_its_hours_stay_unsent_when_it_is_lifted(site):
    site.report(HOUR, 10, 20, 30)
    site.close(HOUR)
    site.start(withhold_area_means=True)
    site.report(HOUR + 1, 1, 2, 3)
    site.close(HOUR + 1)
    assert (site.retained(), site.sharing.sent, site.sharing.state) == ([], 0, "withheld")
    site.start()
    site.report(HOUR + 2, 4, 5, 6)
    assert site.close(HOUR + 2) == {HOUR: 20, HOUR + 2: 5}


def test_what_the_broker_did_not_confirm_is_sent_again_but_not_for_ever(site, caplog):
    site.close(HOUR)
    ring = site.sharing.sent
    site.close(HOUR)
    site.sharing.greet(afresh=False)
    site.close(HOUR)
    assert site.sharing.sent == ring
    for _ in range(2 * MOST_ATTEMPTS):
        site.sharing.greet(afresh=True)
        site.sharing.step(site.connection, HOUR)
        if "packet limit" in caplog.text:
            break
    assert site.sharing.sent == ring * (1 + MOST_ATTEMPTS)
    site.close(HOUR + 1)
    assert site.sharing.sent == ring * (2 + MOST_ATTEMPTS)
