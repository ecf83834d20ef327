"""Two agents that exchange area means through Mosquitto."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from edge_agent.additions import Additions
from edge_agent.agent import Agent
from edge_agent.monitoring import Vitals
from edge_agent.settings import Settings
from edge_agent.stopping import Stop
from edge_agent.storage.database import database
from edge_agent.storage.store import Store
from edge_agent.upkeep import Upkeep
from hazecast.bundle import Bundle
from hazecast.errors import HazecastError
from hazecast.files.reading_options import ReadingOptions
from hazecast.files.readings import read_readings
from hazecast.forecasting import Forecaster
from hazecast.hours import hour_text
from hazecast.mqtt import Broker, Connection
from tests.edge_agent.changes import remade
from tests.edge_agent.pair import Pair
from tests.edge_agent.rig import PATIENCE, TOPICS

COLUMNS = ("pm25", "pm25_low", "pm25_high", "aqi")


def backtest(bundle, grid, origins):
    """By station, origin and lead, from the readings of the whole network."""
    rows = Forecaster(bundle, device="cpu").forecast(grid, origins)
    keys = zip(rows.station, rows.origin.tolist(), rows.lead.tolist(), strict=True)
    cells = np.nan_to_num(np.stack([rows.values[name] for name in COLUMNS], axis=1), nan=-1)
    return {
        (rows.stations[station], hour_text(origin), lead): row
        for (station, origin, lead), row in zip(keys, cells, strict=True)
    }


def gap(messages, expected):
    """The largest difference in the last message of each station and origin."""
    published = {
        (each["station"], each["origin"], hour["lead"]): [
            -1 if hour[name] is None else hour[name] for name in COLUMNS
        ]
        for each in messages
        for hour in each["hours"]
    }
    return max(abs(published.get(key, np.inf) - row).max() for key, row in expected.items())


@pytest.fixture
def pair(trained, mosquitto, tmp_path):
    pair = Pair(trained, mosquitto.start(), tmp_path)
    yield pair
    pair.close()


def test_a_replay_forecasts_as_the_backtest_and_goes_on_when_a_neighbour_withholds(pair, divided):
    def sent(subgraph):
        return [each for each in pair.heard if each.topic.startswith(TOPICS.areas(subgraph))]

    def published():
        return pair.forecasts(0) + pair.forecasts(1)

    for subgraph in (0, 1):
        pair.start(subgraph, "--no-learn", bundle=divided.folder.path, keys=False)
    first = pair.last
    expected = backtest(divided, pair.grid, [first])
    pair.wait(lambda: gap(published(), expected) < 0.011)
    pair.advance(30)
    origins = range(first, pair.last + 1)
    assert gap(published(), backtest(divided, pair.grid, origins)) < 0.011
    assert gap(published(), backtest(pair.bundle, pair.grid, origins)) > 0.1
    pair.wait(lambda: pair.get(0, "areas.heard") == {"1": hour_text(pair.last)})
    assert pair.get(0, "areas.refused") == {}
    assert pair.log(0).count("Sharing hourly means of pm25") == 1

    pair.kill(1)
    pair.start(1, "--no-learn", "--withhold-area-means", bundle=divided.folder.path, keys=False)
    before = len(sent(1))
    pair.advance(1)
    assert len(sent(1)) == before
    assert not any({each.topic: each.payload for each in sent(1)}.values())
    assert (pair.get(1, "areas.sharing"), pair.get(1, "areas.sent")) == ("withheld", 0)
    expected = backtest(divided, pair.grid, [pair.last])
    listeners = {
        key: row
        for key, row in expected.items()
        if key[0] in divided.contents.network.areas[1].stations
    }
    pair.wait(lambda: gap(pair.forecasts(1), listeners) < 0.011)


class Fleet:
    """Agents in this process, on the wall clock, whose stores hold the hours up to the last."""

    def __init__(self, trained, broker, folder, stack):
        self.broker, self.folder, self.stack = Broker("127.0.0.1", broker.port), folder, stack
        self.last, grid = int(time.time()) // 3600 - 1, read_readings([trained.readings])
        self.grid = replace(grid.between(grid.end - 250, grid.end), start=self.last - 249)
        self.agents, self.connections = {}, {}
        self.listener, self.heard = stack.enter_context(Connection(self.broker)), []
        self.listener.subscribe(["#"])

    def start(self, subgraph, bundle, lacking=0):
        folder = self.folder / str(subgraph)
        folder.mkdir(exist_ok=True)
        store = Store(self.stack.enter_context(database(folder)))
        own = self.grid.select(bundle.contents.network.only(subgraph).stations.ids)
        with store.transaction():
            store.add_hours(own.between(own.start, own.end - lacking))
        # With this grace, the next hour closes half an hour from now.
        grace = int(time.time()) - (self.last + 1) * 3600 - 1800
        settings = Settings(subgraph, folder, device="cpu", grace=grace, learn=False)
        upkeep = Upkeep(bundle, Additions(None, ReadingOptions(), Stop()), TOPICS, settings)
        self.agents[subgraph] = Agent(store, TOPICS, settings, upkeep, Vitals())
        self.connect(subgraph)

    def connect(self, subgraph):
        agent = self.agents[subgraph]
        self.connections[subgraph] = self.stack.enter_context(
            Connection(self.broker, agent._session)
        )
        agent._greet(self.connections[subgraph])

    def adopt(self, subgraph, bundle):
        lineup = Forecaster(bundle, subgraph, device="cpu"), set(self.grid.stations)
        self.agents[subgraph].adopt(self.connections[subgraph], *lineup)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, [x.status("5") for x in self.agents.values()]
            for subgraph, agent in self.agents.items():
                agent._step(self.connections[subgraph])
            self.heard += self.listener.receive(0)

    def until_as_backtest(self, bundle):
        expected = backtest(bundle, self.grid, [self.last])
        self.until(lambda: gap(map(json.loads, self.under("forecasts").values()), expected) < 0.011)

    def under(self, branch):
        return {x.topic: x.payload for x in self.heard if x.topic.split("/")[1] == branch}


@pytest.fixture
def fleet(trained, mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_agent.agent.QUIET_SECONDS", 0.05)
    monkeypatch.setattr("edge_agent.serving.forecasts.CORRECTION_SECONDS", 0.05)
    with ExitStack() as stack:
        yield Fleet(trained, mosquitto.start(), tmp_path, stack)


def test_nothing_is_exchanged_until_a_bundle_brings_areas_or_after_one_ends_them(
    fleet, trained, divided
):
    plain = Bundle.open(trained.bundle)
    for subgraph in (0, 1):
        fleet.start(subgraph, plain)
    fleet.until_as_backtest(plain)
    stores = [agent._store for agent in fleet.agents.values()]
    assert not fleet.under("areas")
    assert not any("areas" in topic for store in stores for topic in store.subscriptions())

    fleet.adopt(0, divided)
    fleet.until(lambda: fleet.under("areas"))
    fleet.adopt(1, divided)
    fleet.until_as_backtest(divided)
    fleet.until(lambda: fleet.agents[0]._vitals.status["areas"]["heard"].get("1"))
    metrics = fleet.agents[0]._vitals.registry.get_sample_value
    assert metrics("hazecast_area_means_timestamp_seconds", {"neighbour": "1"}) == fleet.last * 3600
    assert metrics("hazecast_area_means_accepted_total") > 0

    for subgraph in (0, 1):
        fleet.adopt(subgraph, plain)
    fleet.until_as_backtest(plain)
    fleet.until(lambda: not any(fleet.under("areas").values()))
    assert not any("areas" in topic for store in stores for topic in store.subscriptions())


def test_an_agent_that_was_away_works_its_means_out_after_its_backlog(fleet, divided):
    fleet.broker = replace(fleet.broker, protocol="3.1.1")  # whose backlog comes 20 at a time
    fleet.start(0, divided, lacking=1)
    fleet.connections[0].__exit__(None)
    for station in divided.contents.network.areas[0].stations:
        (row,) = fleet.grid.select([station]).values[-1].tolist()
        values = {x: y for x, y in zip(fleet.grid.variables, row, strict=True) if not np.isnan(y)}
        reading = json.dumps({"time": hour_text(fleet.last), **values})
        for _ in range(50):
            fleet.listener.publish(TOPICS.reading(station), reading.encode())
    fleet.listener.flush()
    fleet.connect(0)
    fleet.start(1, divided)
    fleet.until_as_backtest(divided)
    assert fleet.agents[0].intake.accepted == len(divided.contents.network.areas[0].stations)


def test_a_broker_that_lost_the_means_gets_the_same_again(fleet, divided, mosquitto):
    fleet.start(0, divided)
    agent = fleet.agents[0]
    fleet.until(lambda: 0 < agent.sharing.sent == len(fleet.under("areas")))
    before, fleet.heard = fleet.under("areas"), []
    mosquitto.stop()
    mosquitto.start()
    fleet.connect(0)
    fleet.listener = fleet.stack.enter_context(Connection(fleet.broker))
    fleet.listener.subscribe(["#"])
    fleet.until(lambda: len(fleet.under("areas")) == len(before))
    assert fleet.under("areas") == before


@pytest.mark.parametrize("rolled_out", [False, True])
def test_an_agent_that_lost_its_state_repeats_the_means_that_the_broker_retains(
    fleet, trained, divided, rolled_out
):
    def ring():
        fleet.heard = []
        fleet.until(lambda: 0 < fleet.agents[0].sharing.sent == len(fleet.under("areas")))
        return fleet.under("areas")

    fleet.broker = replace(fleet.broker, protocol="3.1.1")
    fleet.start(0, divided)
    before = ring()
    fleet.folder /= "new"
    fleet.folder.mkdir()
    # Its history differs by one station, whose readings two sets of means would give away.
    fleet.grid = fleet.grid.select(divided.contents.network.areas[0].stations[1:])
    fleet.start(0, Bundle.open(trained.bundle) if rolled_out else divided)
    if rolled_out:
        fleet.until(lambda: not fleet.agents[0]._unread_until)
        fleet.adopt(0, divided)
    assert ring() == before
    assert not fleet.agents[0].intake.refused


def test_a_bundle_whose_areas_overlap_is_not_served(fleet, divided, tmp_path):
    network = divided.contents.network
    part = network.areas[0].model_copy(update={"stations": network.areas[0].stations[1:]})
    changes = {"network": network.model_copy(update={"areas": (*network.areas, part)})}
    with pytest.raises(HazecastError, match="more than once"):
        fleet.start(0, remade(divided, tmp_path / "overlapping", changes))
