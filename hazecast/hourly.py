"""The one rule that turns timed readings into hourly values, for files and for agents."""

from collections.abc import Mapping, Sequence

import numpy as np

from hazecast.arrays import Floats, Integers
from hazecast.grid import Grid
from hazecast.hours import SECONDS_PER_HOUR
from hazecast.variables import VARIABLES, Variable

SLOT_SECONDS = 300
SLOTS_PER_HOUR = SECONDS_PER_HOUR // SLOT_SECONDS


def hourly_grid(
    stations: Sequence[str],
    station: Integers,
    second: Integers,
    readings: Mapping[str, Floats],
    start: int,
    end: int,
) -> Grid:
    """Put readings on the hours from `start` up to `end`, which must cover them all.

    Reading `i` was taken at `stations[station[i]]`, `second[i]` seconds after 1970-01-01 UTC, and
    has the value `readings[variable][i]`, NaN if none. Unbelievable values count as missing. Of two
    values for one station and second, the later in the arrays stands. Values are averaged in
    five-minute slots and the slots into the hour, so a burst does not outweigh the rest of it.
    """
    cell = second.astype(np.int64)  # then changed in place: this can be 100 MB
    cell //= SECONDS_PER_HOUR
    cell -= start
    cell *= len(stations)
    cell += station
    values = np.full(((end - start) * len(stations), len(readings)), np.nan, np.float32)
    shared = _sharing_a_cell(cell, len(values))
    moment = cell[shared] * SECONDS_PER_HOUR + second[shared] % SECONDS_PER_HOUR
    order = np.argsort(moment, kind="stable")
    shared, moment = shared[order], moment[order]

    for column, (name, reading) in enumerate(readings.items()):
        variable = VARIABLES[name]
        beyond = (reading < variable.lowest) | (reading > variable.highest)
        with np.errstate(over="ignore"):
            values[cell, column] = reading
        values[cell[beyond], column] = np.nan
        kept = ~(beyond[shared] | np.isnan(reading[shared]))
        if kept.any():
            cells, combined = _combine(variable, moment[kept], reading[shared[kept]])
            values[cells, column] = combined
    shape = (end - start, len(stations), len(readings))
    return Grid(tuple(stations), tuple(readings), start, values.reshape(shape))


def _sharing_a_cell(cell: Integers, cells: int) -> Integers:
    """The readings that are not alone in their station's hour. Hourly files have none."""
    filled = np.zeros(cells, bool)
    filled[cell] = True
    if np.count_nonzero(filled) == len(cell):
        return np.empty(0, np.intp)
    return np.flatnonzero((np.bincount(cell) > 1)[cell])


def _combine(variable: Variable, moment: Integers, value: Floats) -> tuple[Integers, Floats]:
    """One value for each cell, from values sorted by cell and second."""
    latest = np.append(moment[1:] != moment[:-1], True)
    moment, value = moment[latest], value[latest].astype(np.float64)
    if variable.kind == "amount":
        cells, total, _ = _sums(moment // SECONDS_PER_HOUR, value)
        return cells, total
    if variable.kind == "direction":
        cells, east = _slotted_mean(moment, np.sin(np.radians(value)))
        _, north = _slotted_mean(moment, np.cos(np.radians(value)))
        return cells, np.degrees(np.arctan2(east, north)).round(6) % 360
    return _slotted_mean(moment, value)


def _slotted_mean(moment: Integers, value: Floats) -> tuple[Integers, Floats]:
    slots, total, count = _sums(moment // SLOT_SECONDS, value)
    cells, total, count = _sums(slots // SLOTS_PER_HOUR, total / count)
    return cells, total / count


def _sums(key: Integers, value: Floats) -> tuple[Integers, Floats, Integers]:
    """Each run of equal keys: its key, the sum of its values, and its length."""
    first = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    return key[first], np.add.reduceat(value, first), np.diff(first, append=len(key))
