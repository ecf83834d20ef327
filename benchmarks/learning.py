"""Replay a forecast period through the agents' learning: frozen, fine-tuned, and with handoff.

python benchmarks/learning.py BUNDLE READINGS SPLIT [--stored-from TIME] [--mode NAME]...

Each subgraph has an agent's own schedule, drift alarm, rounds, gate and ledger, with default
settings, and sees no hour past the one that has just closed. Only the broker and the worker's
process are left out: weights reach the neighbours within the hour. Forecasts start at SPLIT, every
7 hours. The agents' stores hold the hours from --stored-from on, or else all earlier ones.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from edge_agent.learning.learner import Learner
from edge_agent.learning.ledger import Ledger
from edge_agent.learning.pupil import Beyond, Pupil, Readings
from edge_agent.learning.rounds import hold
from edge_agent.serving.live import LiveError
from edge_agent.settings import Settings
from hazecast.bundle import Bundle
from hazecast.evaluation import Scoreboard
from hazecast.files.readings import read_hour, read_readings
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid

MODES = ("frozen", "fine-tuned", "handoff")
EVERY = 7


class Replica:
    """One subgraph's agent."""

    def __init__(self, bundle: Bundle, subgraph: int, grid: Grid, folder: Path) -> None:
        self.bundle, self.subgraph = bundle, subgraph
        pupils = {name: Pupil(bundle, name, subgraph) for name in bundle.contents.models}
        ledger = Ledger.open(folder / str(subgraph), bundle, subgraph)
        self.learner = Learner(pupils, ledger, Settings(subgraph, folder, device="cpu"))
        self.forecaster = Forecaster(bundle, subgraph, device="cpu")
        self.grid = grid.select(self.forecaster.stations.ids)
        network = self.forecaster.network
        self.means, around = network.heard_means(grid), network.surroundings
        self.beyond = Beyond(around.places, self.means.between) if around and self.means else None
        self.board, self.live = Scoreboard(self.forecaster, self.grid), LiveError()
        self.events: Counter[str] = Counter()

    def serve(self, now: int) -> None:
        grid = self.grid.between(now + 1 - self.forecaster.lookback, now + 1)
        rows = self.forecaster.forecast(grid, [now], means=self.means)
        self.board.add(rows.station, rows.origin, rows.lead, rows.values)
        self.live.note(now, self.forecaster.observed(grid), rows)

    def learn(self, now: int) -> list[str]:
        learner, ledger = self.learner, self.learner.ledger
        if not (plan := learner.plan(now, self.live.drifted())):
            return []
        stored = self.grid.between(self.grid.start, now + 1)
        readings = Readings(
            self.forecaster.stations, stored.start, stored.between, None, self.beyond
        )
        rulings = {
            name: hold(pupil, ledger.entries.models[name], ledger.shelf, readings, plan)
            for name, pupil in learner.pupils.items()
        }
        self.events["trainings"] += plan.train
        for event in (ruling.event for ruling in rulings.values() if ruling.event):
            self.events[f"{event.kind} ({event.origin.split()[0].split('-')[0].strip(',')})"] += 1
        if changed := learner.apply(plan, rulings):
            learned = learner.learned()
            self.forecaster = Forecaster(self.bundle, self.subgraph, None, "cpu", learned)
        return changed

    def hand(self, name: str, neighbour: "Replica") -> None:
        version = self.learner.ledger.entries.models[name].serving
        data, sender = self.learner.serving(name), f"agent-{self.subgraph}"
        neighbour.learner.offer(name, sender, data, version.trained_until, version.hops)


def replay(bundle: Bundle, grid: Grid, split: int, mode: str) -> list[Replica]:
    neighbours = bundle.contents.network.neighbours
    with tempfile.TemporaryDirectory() as folder:
        fleet = [Replica(bundle, label, grid, Path(folder)) for label in range(len(neighbours))]
        for now in range(split, grid.end - 1, EVERY):
            for agent in fleet:
                agent.serve(now)
            while mode != "frozen" and (
                news := [(agent, name) for agent in fleet for name in agent.learn(now)]
            ):
                for agent, name in news if mode == "handoff" else ():
                    for label in neighbours[agent.subgraph]:
                        agent.hand(name, fleet[label])
    return fleet


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("readings", type=Path)
    parser.add_argument("split", type=read_hour)
    parser.add_argument("--stored-from", type=read_hour)
    parser.add_argument("--mode", choices=MODES[1:], action="append")
    given = parser.parse_args()
    bundle, grid = Bundle.open(given.bundle), read_readings([given.readings])
    grid = grid.between(given.stored_from or grid.start, grid.end)
    frozen = {}
    for mode in (MODES[0], *(given.mode or MODES[1:])):
        began = time.process_time()
        fleet = replay(bundle, grid, given.split, mode)
        events = dict(sorted(sum((agent.events for agent in fleet), Counter()).items()))
        print(f"{mode}: {time.process_time() - began:.0f} s of CPU, {events}")
        for target in fleet[0].board.observed:
            scores = [agent.board.scores(target) for agent in fleet]
            cases = [each.overall.cases for each in scores if each]
            maes = np.array([each.overall.model.mae for each in scores if each])
            base = frozen.setdefault(target, maes)
            mae, base_mae = np.average(maes, weights=cases), np.average(base, weights=cases)
            print(
                f"  {target}: MAE {mae:.3f}, {1 - mae / base_mae:.2%} below frozen; by subgraph",
                " ".join(f"{gain:+.1%}" for gain in 1 - maes / base),
                flush=True,
            )


if __name__ == "__main__":
    main()
