import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load, save

from edge_agent.storage.bundles import Bundles, packed
from edge_agent.trust.keys import generate
from hazecast.bundle import Bundle
from hazecast.errors import HazecastError
from hazecast.files.readings import read_readings
from hazecast.forecasting import Forecaster
from hazecast.network import Network
from tests.edge_agent.changes import remade
from tests.edge_agent.pair import Pair
from tests.edge_agent.rig import TOPICS, hazecast


@pytest.fixture
def pair(trained, mosquitto, tmp_path):
    pair = Pair(trained, mosquitto.start(), tmp_path)
    yield pair
    pair.close()


def deploy(pair, *arguments, keys=None):
    command = [sys.executable, "-m", "hazecast", "deploy", *arguments]
    command += ["--broker", pair.broker.url, "--keys", keys or pair.keys]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        pair.wait(lambda: process.poll() is not None)
        return process.returncode, process.stdout.read()


def test_a_rollout_repartitions_running_agents_keeps_their_readings_and_rolls_back(pair, tmp_path):
    network = pair.bundle.contents.network
    moved, labels = network.only(0).stations.ids[0], network.subgraph
    labels[network.stations.ids.index(moved)] = 1
    changes = {"network": Network.of(network.stations, labels, network.neighbours)}
    second = remade(pair.bundle, tmp_path / "second", changes)
    pair.start(0)
    pair.start(1, "--no-learn")

    def stored():
        hazecast("history", "--state", pair.state(0), "--out", tmp_path / "stored.csv")
        return read_readings([tmp_path / "stored.csv"])

    before, counts = stored(), [pair.get(x, "stations") for x in (0, 1)]
    status, said = deploy(pair, second.folder.path, "--wait", 200)
    assert (status, said.count(f"serves '{second.version}'")) == (0, 2), said
    pair.advance(2)
    assert [pair.get(x, "stations") for x in (0, 1)] == [counts[0] - 1, counts[1] + 1]
    last = [each for each in pair.forecasts(0) if each["station"] == moved][-1]
    assert (last["model"], len(last["hours"])) == (second.version, 36)
    assert all(b"offline" not in x.payload for x in pair.heard if x.topic.endswith("/status"))
    after = stored().between(before.start, before.end).select(before.stations)
    np.testing.assert_array_equal(after.values, before.values)

    # A bad bundle, and a good one from a stranger, leave it serving.
    graph = pair.bundle.contents.models["stllm"].variants[0].graph
    broken = remade(pair.bundle, tmp_path / "broken", **{graph: b"not a graph"})
    status, said = deploy(pair, broken.folder.path, "--wait", 200)
    assert (status, said.count(f"refused, and serves '{second.version}' still")) == (1, 2), said
    generate(tmp_path / "strangers", 0)
    status, said = deploy(pair, pair.trained.bundle, "--wait", 0, keys=tmp_path / "strangers")
    assert (status, said.count("has not answered")) == (1, 2), said
    pair.wait(lambda: pair.get(1, "rollout.bad_chunks.unsigned"))

    pair.kill(0)
    pair.start(0)
    assert pair.get(0, "bundle") == second.version
    pair.kill(1)
    status, said = deploy(pair, second.folder.path, "--roll-back", "--wait", 0)
    assert (status, "Agent 1 is not online" in said) == (1, True), said
    pair.start(1, "--no-learn")
    pair.wait(lambda: {pair.get(x, "bundle") for x in (0, 1)} == {pair.bundle.version})
    assert [pair.get(x, "stations") for x in (0, 1)] == counts
    assert [x.name for x in pair.state(0).glob("bundles/*")] == [pair.bundle.version]
    assert not any(TOPICS.bundles in each.topic and len(each[1]) > 128_000 for each in pair.heard)


def test_disk_holds_three_bundles_and_a_new_starting_bundle_outranks_them(trained, tmp_path):
    given, state = Bundle.open(trained.bundle), tmp_path / "state"
    bundles = Bundles(given, state)
    sent = [remade(given, tmp_path / str(x), {"trained_until": x}) for x in range(4)]
    for bundle in sent[:3]:
        bundles.serve(bundles.unpack(packed(bundle)).version)
    assert {x.name for x in state.glob("bundles/*")} == {x.version for x in (given, *sent[1:3])}
    assert Bundles(given, state).serving().version == sent[2].version
    assert Bundles(given, state).earlier().version == sent[1].version
    shutil.rmtree(state / "bundles" / sent[2].version)
    assert Bundles(given, state).serving().version == given.version
    assert Bundles(sent[3], state).serving().version == sent[3].version


def test_a_parcel_writes_only_a_bundles_files_and_must_be_whole(trained, tmp_path):
    given = Bundle.open(trained.bundle)
    bundles, files = Bundles(given, tmp_path / "state"), load(packed(given))
    bundles.unpack(save(files | {"../../outside": np.zeros(1, np.uint8)}))
    assert not list(tmp_path.rglob("outside"))
    files.pop(next(name for name in files if name.endswith(".onnx")))
    for data, cause in ((b"junk", "not a bundle"), (save(files), "missing or fails its checksum")):
        with pytest.raises(HazecastError, match=cause):
            bundles.unpack(data)


def test_a_new_agent_obeys_a_retained_order_unless_its_own_bundle_came_later(pair, tmp_path):
    second, third = (remade(pair.bundle, tmp_path / str(x), {"trained_until": x}) for x in (2, 3))
    pair.start(0, "--no-learn")
    deploy(pair, second.folder.path, "--wait", 0)
    for given, served in ((pair.bundle, second), (third, third)):
        pair.start(1, "--no-learn", bundle=given.folder.path)
        pair.wait(lambda: pair.get(1, "rollout.sequence"))
        assert pair.get(1, "bundle") == served.version
        pair.kill(1)
        shutil.rmtree(pair.state(1))


def test_an_order_that_a_full_queue_dropped_is_fetched_after_the_backlog(pair, tmp_path):
    second = remade(pair.bundle, tmp_path / "second", {"trained_until": 2})
    pair.start(0, "--no-learn", "--mqtt", "3.1.1")
    pair.kill(0)
    topic = TOPICS.reading(pair.forecasts(0)[0]["station"])
    for _ in range(1100):
        pair.connection.publish(topic, b"{}")
        pair.connection.flush(leave=19)
    deploy(pair, second.folder.path, "--wait", 0)
    pair.start(0, "--no-learn", "--mqtt", "3.1.1")
    pair.wait(lambda: pair.get(0, "bundle") == second.version)


def test_the_served_bundle_outlives_the_folder_that_it_was_given_in(trained, tmp_path):
    folder = shutil.copytree(trained.bundle, tmp_path / "given")
    served = Bundles(Bundle.open(folder), tmp_path / "state").serving()
    shutil.rmtree(folder)
    assert Forecaster(served, 0, device="cpu").model == served.version


def test_starting_with_one_new_bundle_after_another_keeps_the_last_two(trained, tmp_path):
    first = Bundle.open(trained.bundle)
    given = [remade(first, tmp_path / str(x), {"trained_until": x}) for x in range(4)]
    for bundle in given:
        Bundles(bundle, tmp_path / "state")
    assert {x.name for x in tmp_path.glob("state/bundles/*")} == {x.version for x in given[2:]}
