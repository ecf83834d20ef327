"""The process that holds a round: `python -m edge_agent.learning.worker`.

It reads a request from its input and writes the rulings as its output. Whatever
becomes of it, the agent goes on serving.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edge_agent.learning.ledger import Lineage, Shelf
from edge_agent.learning.pupil import Beyond, Pupil, Readings
from edge_agent.learning.rounds import Plan, Ruling, hold
from edge_agent.storage.database import database
from edge_agent.storage.store import Store
from hazecast.bundle import Bundle
from hazecast.cpus import CGROUP
from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.network import Network
from hazecast.quality import EARLIER_HOURS, screen
from hazecast.record import Record

NICENESS = 10
FITTING_SHARE = 0.5  # of the time budget; the rest is for starting, reading and the gate
MOST_MEMORY = 0.9  # of the container's limit
RULINGS = TypeAdapter(dict[str, Ruling])


class Request(Record):
    """`network` holds the subgraph's own stations."""

    bundle: Path
    state: Path
    shelf: Path
    subgraph: int
    network: Network
    lineages: dict[str, Lineage]
    plan: Plan


class Worker:
    """The agent's end of it."""

    def __init__(self, request: Request) -> None:
        self.plan = request.plan
        self._deadline = time.monotonic() + request.plan.seconds
        # Files, as a full pipe would hold up one side or the other.
        self._given, self._said, self._complained = (
            tempfile.TemporaryFile(dir=request.state)  # noqa: SIM115  (`close` does it)
            for _ in range(3)
        )
        self._given.write(request.model_dump_json().encode())
        self._given.seek(0)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid())],
            stdin=self._given,
            stdout=self._said,
            stderr=self._complained,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        with suppress(ProcessLookupError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + NICENESS
            os.setpriority(os.PRIO_PROCESS, self.process.pid, niceness)

    def rulings(self) -> dict[str, Ruling] | None:
        """None while it runs. Raises HazecastError if it has failed."""
        if (status := self.process.poll()) is None:
            if time.monotonic() < self._deadline:
                return None
            raise HazecastError("it ran out of time: give more --learn-minutes")
        self._said.seek(0)
        self._complained.seek(0)
        if not status:
            try:
                return RULINGS.validate_json(self._said.read().rpartition(b"\n")[2])
            except ValidationError:
                raise HazecastError("its answer cannot be read") from None
        last = self._complained.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise HazecastError(f"signal {-status} ended it" if status < 0 else last.rstrip("."))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self._given, self._said, self._complained):
            file.close()


def short_of_memory(cgroup: Path = CGROUP) -> bool:
    """Kubernetes kills a whole container when any process in it runs out, the agent included."""
    limit = cgroup / "memory.max"
    if not limit.is_file() or (most := limit.read_text().strip()) == "max":
        return False
    used = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
    return int(used["anon"]) > MOST_MEMORY * int(most)


def _watch(parent: int) -> None:
    while os.getppid() == parent and not short_of_memory():
        time.sleep(0.05)
    print("the container is nearly out of memory", file=sys.stderr, flush=True)
    os._exit(1)


def _work(request: Request) -> dict[str, Ruling]:
    bundle, stations = Bundle.open(request.bundle), request.network.stations
    variables = bundle.contents.variables
    share = FITTING_SHARE * request.plan.seconds / len(request.lineages)
    plan = request.plan.model_copy(update={"seconds": share})
    with database(request.state) as connection:
        store = Store(connection)

        def between(start: int, end: int) -> Grid:
            with store.transaction("DEFERRED"):
                grid = store.grid(start - EARLIER_HOURS, end, variables).select(stations.ids)
            screen(grid)
            return grid.between(start, end)

        weather = store.weather(plan.start - 1, plan.now)
        beyond = None
        if around := request.network.surroundings:
            beyond = Beyond(around.places, partial(store.means.grid, areas=around.places.ids))
        readings = Readings(stations, store.first_hour() or 0, between, weather, beyond)
        shelf = Shelf(request.shelf)
        return {
            name: hold(Pupil(bundle, name, request.subgraph), lineage, shelf, readings, plan)
            for name, lineage in request.lineages.items()
        }


if __name__ == "__main__":
    with suppress(OSError):  # Linux alone has it: should memory run out, this process goes first
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_watch, args=(int(sys.argv[1]),), daemon=True).start()
    given = Request.model_validate_json(sys.stdin.buffer.read())
    print("\n" + RULINGS.dump_json(_work(given)).decode(), end="")  # after any library's chatter
