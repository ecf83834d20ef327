"""Area means in an agent's database: its own as they were sent, and its neighbours'."""

import sqlite3
from collections.abc import Iterable, Sequence

import numpy as np

from hazecast.arrays import Flags
from hazecast.grid import Grid
from hazecast.variables import POLLUTANTS

DAY = 24
CELL = np.dtype("<f4")
_GAPS = np.full(DAY, np.nan, CELL).tobytes()
_COLUMNS = ", ".join(POLLUTANTS)


class Means:
    """A row holds an area's day in UTC, as every forecast reads weeks of them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def grid(self, start: int, end: int, areas: Sequence[str]) -> Grid:
        days = range(start // DAY, (end - 1) // DAY + 1)
        values = np.full((len(days), DAY, len(areas), len(POLLUTANTS)), np.nan, np.float32)
        place = {area: index for index, area in enumerate(areas)}
        query = f"SELECT day, area, {_COLUMNS} FROM means WHERE day >= ? AND day < ?"
        for day, area, *columns in self._db.execute(query, (days.start, days.stop)):
            if area in place:
                cells = np.frombuffer(b"".join(each or _GAPS for each in columns), CELL)
                values[day - days.start, :, place[area]] = cells.reshape(-1, DAY).T
        hourly = values.reshape(len(days) * DAY, *values.shape[2:])
        return Grid(tuple(areas), POLLUTANTS, days.start * DAY, hourly).between(start, end)

    def add(self, means: Grid) -> int | None:
        """Store means, whose gaps erase nothing. If any was news, return the earliest such hour."""
        days = self._whole_days(means.start, means.end, means.stations)
        given = means.between(days.start, days.end).select(variables=POLLUTANTS).values
        news = ~np.isnan(given) & (given != days.values)
        np.copyto(days.values, given, where=news)
        return self._write(days, news)

    def forget(self, start: int, end: int, areas: Sequence[str]) -> None:
        days = self._whole_days(start, end, areas)
        hours = np.arange(days.start, days.end)[:, None, None]
        gone = days.mask & (start <= hours) & (hours < end)
        days.values[gone] = np.nan
        self._write(days, gone)

    def unfixed(self, start: int, end: int) -> list[int]:
        """The hours whose means this agent may still work out."""
        query = "SELECT hour FROM fixed WHERE hour >= ? AND hour < ?"
        fixed = {hour for (hour,) in self._db.execute(query, (start, end))}
        return [hour for hour in range(start, end) if hour not in fixed]

    def fix(self, hours: Iterable[int]) -> None:
        """For good: the mark outlives the means, as a history can bring the readings back."""
        self._db.executemany("INSERT INTO fixed VALUES (?)", ((hour,) for hour in hours))

    def prune(self, first_kept: int) -> None:
        self._db.execute("DELETE FROM means WHERE day < ?", (first_kept // DAY,))

    def _whole_days(self, start: int, end: int, areas: Sequence[str]) -> Grid:
        return self.grid(start - start % DAY, end + -end % DAY, areas)

    def _write(self, days: Grid, changed: Flags) -> int | None:
        """Store the rows with a changed cell, and return the earliest hour of one."""
        hours, areas = np.nonzero(changed.any(axis=2))
        for day, area in set(zip((hours // DAY).tolist(), areas.tolist(), strict=True)):
            columns = days.values[day * DAY : (day + 1) * DAY, area].T.astype(CELL)
            cells = [None if np.isnan(each).all() else each.tobytes() for each in columns]
            self._db.execute(
                f"REPLACE INTO means (day, area, {_COLUMNS}) VALUES (?, ?{', ?' * len(cells)})",
                (days.start // DAY + day, days.stations[area], *cells),
            )
        return days.start + int(hours[0]) if len(hours) else None
