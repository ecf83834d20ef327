"""What the demo has heard from its agents, and how their forecasts have turned out so far."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from hazecast.errors import HazecastError
from hazecast.evaluation import score_table
from hazecast.forecasting import Rows
from hazecast.grid import Grid
from hazecast.hours import hour_of, hour_text
from hazecast.inputs.stllm import HORIZON
from hazecast.network import Network
from hazecast.scoring import Scorer

STATIONS_SHOWN = 6
LEADS_SHOWN = (1, 6, 12, 24, 36)
BARS = "▁▂▃▄▅▆▇█"


class Board:
    """A forecast is scored only once the replay has reached the hour that it is for."""

    def __init__(self, network: Network, grid: Grid, source: str) -> None:
        self._source, self._start = source, grid.start
        self._ids, self._subgraph = network.stations.ids, network.subgraph
        self._index = {station: index for index, station in enumerate(self._ids)}
        self._observed = grid.select(self._ids, ["pm25"]).series("pm25")
        self._scorer = Scorer("pm25", HORIZON, self._observed, grid.start, self._subgraph)
        self._latest: dict[int, dict[str, Any]] = {}
        self._awaited: defaultdict[int, list[tuple[int, int, float]]] = defaultdict(list)
        self.now = grid.start
        self.forecasts = 0

    def hear(self, payload: bytes) -> None:
        forecast = json.loads(payload)
        station = self._index[forecast["station"]]
        repeated = self._latest.get(station, {}).get("origin") == forecast["origin"]
        self._latest[station] = forecast
        if repeated or not forecast["hours"]:
            return
        origin = hour_of(datetime.fromisoformat(forecast["origin"]))
        self.now, self.forecasts = max(self.now, origin), self.forecasts + 1
        for hour in forecast["hours"]:
            if hour["pm25"] is not None:
                self._awaited[origin + hour["lead"]].append((station, hour["lead"], hour["pm25"]))

    def view(self) -> Group:
        for time in [time for time in self._awaited if time <= self.now]:
            station, lead, pm25 = map(np.array, zip(*self._awaited.pop(time), strict=True))
            self._scorer.add(Rows(self._ids, station, time - lead, lead, {"pm25": pm25}))
        heading = (
            f"\n{self._source}, replayed to {hour_text(self.now)}: {self.forecasts:,} forecasts"
        )
        try:
            scores: Table | str = score_table("Error so far, µg/m³", self._scorer.scores())
        except HazecastError:
            scores = "No forecast has come due yet."
        return Group(heading, self._forecast_table(), scores)

    def _forecast_table(self) -> Table:
        table = Table("Station", "Agent", title="Latest PM2.5 forecasts, µg/m³")
        for name in ("Now", *(f"+{lead}" for lead in LEADS_SHOWN)):
            table.add_column(name, justify="right")
        table.add_column("Next 36 h")
        served = [x for x in sorted(self._latest) if self._latest[x]["hours"]]
        served.sort(key=lambda station: self._subgraph[station])
        for station in served[:: max(len(served) // STATIONS_SHOWN, 1)][:STATIONS_SHOWN]:
            forecast = self._latest[station]
            pm25 = np.array([hour["pm25"] for hour in forecast["hours"]], float)
            origin = hour_of(datetime.fromisoformat(forecast["origin"]))
            values = [
                self._observed[origin - self._start, station],
                *pm25[np.array(LEADS_SHOWN) - 1],
            ]
            heights = np.nan_to_num(pm25[1::2] / (pm25.max() + 1e-9)) * len(BARS)
            table.add_row(
                Text(forecast["station"]),
                str(self._subgraph[station]),
                *("" if np.isnan(value) else f"{value:.0f}" for value in values),
                "".join(BARS[int(height)] for height in heights),
            )
        return table
