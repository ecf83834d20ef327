"""The message that carries up to a day of one subgraph's area means."""

import json
import math
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from edge_agent.messages.payloads import Window, parsed
from edge_agent.messages.reasons import MEANINGS, Reason
from edge_agent.messages.stamps import iso_second
from hazecast.areas import DECIMALS
from hazecast.grid import Grid
from hazecast.hours import SECONDS_PER_HOUR, hour_text
from hazecast.variables import POLLUTANTS, VARIABLES

MOST_BYTES = 1_000_000  # a day of the largest subgraph takes under 800,000
MOST_DEPTH = 4
MOST_HOURS = 24
FAULTS = MEANINGS | {
    Reason.WRONG_TYPE: f"it is not `areas` of pollutants with a list of 1 to {MOST_HOURS} `hours`",
    Reason.INVALID: "a mean is not a believable number",
    Reason.NO_TIME: "it has no time",
    Reason.BAD_TIME: "its time cannot be read, or is not the start of an hour",
    Reason.NO_ZONE: "its time has no offset",
    Reason.CLOCK_AHEAD: "its hours are in the future; check the clocks of both agents",
    Reason.TOO_OLD: "its hours are older than those that the store keeps",
}


class Heard(NamedTuple):
    """`strangers` says whether areas that are not the sender's were left out of `means`."""

    means: Grid
    strangers: bool


def write_means(means: Grid) -> bytes:
    """It leaves out the areas and pollutants that have no mean."""
    areas: dict[str, dict[str, list[float | None]]] = {}
    for area, pollutant in np.argwhere(means.mask.any(axis=0)).tolist():
        series = means.values[:, area, pollutant].tolist()
        cells = [None if math.isnan(value) else round(value, DECIMALS) for value in series]
        areas.setdefault(means.stations[area], {})[means.variables[pollutant]] = cells
    message = {"time": hour_text(means.start), "hours": len(means.values), "areas": areas}
    return json.dumps(message, separators=(",", ":")).encode()


def read_means(payload: bytes, known: Set[str], window: Window) -> Heard | Reason:
    """`known` names the sender's areas. One bad value refuses the whole message."""
    message = parsed(payload, MOST_BYTES, MOST_DEPTH)
    if type(message) is not dict:
        return message if type(message) is Reason else Reason.WRONG_TYPE
    hours, areas = message.get("hours"), message.get("areas")
    if type(hours) is not int or not 0 < hours <= MOST_HOURS or type(areas) is not dict:
        return Reason.WRONG_TYPE
    start = _first_hour(message.get("time"), hours, window)
    if isinstance(start, Reason):
        return start
    names = tuple(name for name in areas if name in known)
    values = np.full((hours, len(names), len(POLLUTANTS)), np.nan, np.float32)
    for index, name in enumerate(names):
        if type(areas[name]) is not dict:
            return Reason.WRONG_TYPE
        for column, pollutant in enumerate(POLLUTANTS):
            series = areas[name].get(pollutant, [None] * hours)
            if fault := _fault(series, pollutant, hours):
                return fault
            values[:, index, column] = series
    return Heard(Grid(names, POLLUTANTS, start, values), len(names) < len(areas))


def _first_hour(stamp: object, hours: int, window: Window) -> int | Reason:
    second = iso_second(stamp, None)
    if isinstance(second, Reason):
        return second
    if second % SECONDS_PER_HOUR:
        return Reason.BAD_TIME
    last = second + (hours - 1) * SECONDS_PER_HOUR
    if last < window.first:
        return Reason.TOO_OLD
    return Reason.CLOCK_AHEAD if last > window.last else second // SECONDS_PER_HOUR


def _fault(series: object, pollutant: str, hours: int) -> Reason | None:
    if type(series) is not list or len(series) != hours:
        return Reason.WRONG_TYPE
    variable = VARIABLES[pollutant]
    believable = (
        type(value) in (int, float) and variable.lowest <= value <= variable.highest
        for value in series
        if value is not None
    )
    return None if all(believable) else Reason.INVALID
