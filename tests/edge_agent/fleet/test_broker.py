"""What Mosquitto does with the generated configuration, accounts and rights."""

import socket
from dataclasses import replace

import pytest
import yaml

from hazecast.mqtt import BrokerError, Connection, RefusedError, Session, Topics
from tests.edge_agent.fleet.brokers import Mosquitto
from tests.edge_agent.fleet.programs import ROOT, program, run


def under(*names):
    return {f"hazecast/{name}" for name in names}


def of_agent(subgraph, *stations):
    own = (f"weights/{subgraph}/stllm/0", f"areas/{subgraph}/7", f"agents/{subgraph}/status")
    return under(*own, *(f"{kind}/{x}" for kind in ("forecasts", "rows") for x in stations))


STATIONS = ("a1", "a2", "b1", "c1")
READINGS = under(*(f"readings/{station}" for station in STATIONS))
WEATHER = under(*(f"weather/{station}" for station in STATIONS))
BUNDLES = under("bundles/chunks/0")
AGENTS = {0: of_agent(0, "a1", "a2"), 1: of_agent(1, "b1"), 2: of_agent(2, "c1")}
TOPICS = READINGS.union(WEATHER, BUNDLES, *AGENTS.values(), {"elsewhere"})
RESULTS = {
    topic
    for own in AGENTS.values()
    for topic in own
    if topic.split("/")[1] not in ("weights", "areas")
}


def writable(client):
    return {topic for topic in sorted(TOPICS) if client.may_write(topic)}


def test_each_account_has_its_rights_and_no_others(manifests, row, running):
    broker = Mosquitto(running, manifests(row)).start()
    writes = {
        broker.sensor("a1"): under("readings/a1"),
        "gateway": READINGS,
        "operator": WEATHER | BUNDLES,
        "viewer": set(),
        **{f"agent-{subgraph}": topics for subgraph, topics in AGENTS.items()},
    }
    assert {login: writable(broker.client(login)) for login in writes} == writes
    first = under("readings/a1", "readings/a2", "weather/a1", "weather/a2", "weights/1/stllm/0")
    second = under("readings/b1", "weather/b1", "weights/0/stllm/0", "weights/2/stllm/0")
    reads = {
        broker.sensor("a1"): set(),
        "gateway": set(),
        "operator": RESULTS | BUNDLES,
        "viewer": RESULTS,
        "agent-0": first | BUNDLES | under("areas/0/7", "areas/1/7"),
        "agent-1": second | BUNDLES | under("areas/0/7", "areas/1/7", "areas/2/7"),
    }
    assert {login: broker.client(login).readable() for login in reads} == reads


def test_only_known_clients_get_in_and_only_over_tls(manifests, row, running):
    broker = Mosquitto(running, manifests(row)).start()
    viewer = broker.account("viewer")
    for stranger in (broker.login(None, None), replace(viewer, username="operator")):
        with pytest.raises(RefusedError, match="credentials"):
            Connection(stranger)
    with pytest.raises(BrokerError):
        Connection(replace(viewer, tls=False))
    with pytest.raises(RefusedError, match="not trusted"):
        Connection(replace(viewer, ca_file=None))


def test_more_sensors_connect_than_a_container_starts_with_room_for(manifests, row, running):
    pod = next(yaml.safe_load_all((ROOT / "k8s/base/broker.yaml").read_text()))["spec"]["template"]
    command = pod["spec"]["containers"][0]["command"]
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    assert compose["services"]["broker"]["entrypoint"] == command
    cramped = ["sh", "-c", 'ulimit -Sn 32; exec "$@"', "sh", *command]
    broker = Mosquitto(running, manifests(row)).start(command=cramped)
    for _ in range(40):
        running.connections.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
    assert broker.client(broker.sensor("a1")).may_write("hazecast/readings/a1")


def test_a_stations_id_stays_text(manifests, bundle_of, running):
    stations = ["#", "+", "a/b", "a%2Fb", "a:b", "a b", "万寿西宫", "%u", "x\ntopic #", "$SYS", "a"]
    stations += ["\"a'", " a", "a\t", "a\u00a0", "a\\", "$(id)"]
    broker = Mosquitto(running, manifests(bundle_of(stations), "--prefix", "city/air")).start()
    topics = {station: Topics("city/air").reading(station) for station in stations}
    for station, own in topics.items():
        sensor = broker.client(broker.sensor(station))
        assert [topic for topic in topics.values() if sensor.may_write(topic)] == [own]
    assert broker.client("agent-0").readable() == set(topics.values())


def test_devices_and_home_assistant_get_rights_by_station(manifests, row, running, tmp_path):
    sources = tmp_path / "sources.toml"
    sources.write_text(
        """source = [
            {preset = "esphome", devices = {porch = "a1", shed = "b1"}},
            {preset = "telegraf"},
        ]"""
    )
    broker = Mosquitto(running, manifests(row, "--sources", sources, "--home-assistant")).start()
    topics = porch, shed, shared = "porch/sensor/pm/state", "shed/sensor/pm/state", "telegraf/x/y"
    sensor, gateway = broker.client(broker.sensor("a1")), broker.client("gateway")
    assert [topic for topic in topics if sensor.may_write(topic)] == [porch]
    assert all(gateway.may_write(topic) for topic in topics)
    agent = broker.client("agent-1")
    assert agent.readable() == {shed, shared}
    own, other = (f"homeassistant/sensor/hazecast__{x}__aqi/config" for x in ("b1", "a1"))
    assert (agent.may_write(own), agent.may_write(other)) == (True, False)
    assert broker.client("viewer").readable() == {own}


def test_an_hour_of_readings_waits_for_an_agent_across_a_restart(manifests, row, running):
    broker = Mosquitto(running, manifests(row)).start()
    agent, session = broker.account("agent-0"), Session("away", "hazecast/agents/0/status", b"")
    with Connection(agent, session) as connection:
        connection.subscribe(["hazecast/readings/a1", "hazecast/readings/a2"])
    sent = []
    for station, qos in (("a1", 1), ("a2", 0)):
        sensor, lines = broker.sensor(station), [f"{station} {x:250}" for x in range(3600)]
        address = ["-h", "localhost", "-p", broker.port, "--cafile", broker.ca_file]
        login = ["-u", sensor.username, "-P", sensor.password]
        topic = ["-t", f"hazecast/readings/{station}", "-q", qos, "-l"]
        before = running.log(broker.name).count("disconnected")
        run(program("mosquitto_pub"), *address, *login, *topic, input="\n".join(lines) + "\n")
        running.wait(lambda n=before: running.log(broker.name).count("disconnected") > n)
        sent += lines
        broker.restart()
    received = []
    with Connection(agent, session) as connection:

        def take():
            while messages := connection.receive(0.05):
                connection.acknowledge(messages)
                received.extend(each.payload.decode() for each in messages)
            return len(received) >= len(sent)

        running.wait(take)
    assert received == sent


def test_rights_follow_a_station_that_moves(manifests, row, bundle_of, running):
    moved = bundle_of(["a1"], ["b1", "a2"], ["c1"])
    broker = Mosquitto(running, manifests(row)).start()
    sensor = broker.sensor("a2")

    def readers():
        with running.connections:
            assert broker.client(sensor).may_write("hazecast/readings/a2")
            return [n for n in AGENTS if broker.client(f"agent-{n}").readable()]

    assert readers() == [0]
    for options, expected in (((row, "--also", moved), [0, 1]), ((moved,), [1])):
        manifests(*options)
        broker.restart()
        assert readers() == expected


def test_a_bridge_carries_weights_area_means_forecasts_status_and_bundles_alone(
    manifests, row, running
):
    fleet = manifests(row, "--per-site")
    # An account that may read everything shows what reaches the hub, whatever its own rights allow.
    with (fleet / "broker/acl").open("a") as acl:
        acl.write("user viewer\ntopic read #\n")
        acl.writelines(f"user bridge-{n}\ntopic write hazecast/readings/#\n" for n in AGENTS)
    hub = Mosquitto(running, fleet).start()
    sites = {n: Mosquitto(running, fleet / f"sites/{n}", hub).start() for n in AGENTS}
    watcher = hub.client("viewer", "#")
    for subgraph, site in sites.items():
        watcher.wait_for(f"hazecast/bridges/{subgraph}", b"1")
        assert writable(site.client("gateway")) == READINGS
        assert writable(site.client(f"agent-{subgraph}")) == AGENTS[subgraph]
    crossed = under("bridges/0", "bridges/1", "bridges/2").union(BUNDLES, *AGENTS.values())
    assert hub.client("operator").may_write(*BUNDLES)
    running.wait(lambda: watcher.listen().keys() >= crossed)
    assert watcher.heard.keys() == crossed

    # An agent that connects later still finds what came in, and nothing of a distant subgraph.
    inward = under("weights/1/stllm/0", "areas/1/7") | BUNDLES
    running.wait(lambda: sites[0].client("agent-0").readable() >= inward)
    own = under("readings/a1", "readings/a2", "areas/0/7")
    assert sites[0].client("agent-0").readable() == inward | own
    assert not hub.client("bridge-0").may_write("hazecast/forecasts/b1")
    assert hub.client("bridge-0").readable() == inward

    running.stop(hub.name)
    assert sites[0].client("agent-0").may_write("hazecast/forecasts/a1", b"made meanwhile")
    hub.start()
    watcher = hub.client("viewer", "#")
    watcher.wait_for("hazecast/forecasts/a1", b"made meanwhile")
    running.processes.pop(sites[0].name).kill()
    watcher.wait_for("hazecast/bridges/0", b"0")
