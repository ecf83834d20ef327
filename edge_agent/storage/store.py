"""An agent's readings: recent ones as they came, and hourly values for much longer.

Adding a reading only marks its hour as unsettled. The hour's values are worked out when they
are needed, so a device that sends every second costs one insert a message.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np

from edge_agent.messages.payloads import Reading
from edge_agent.storage.means import Means
from hazecast.arrays import Floats
from hazecast.grid import Grid
from hazecast.hourly import hourly_grid
from hazecast.hours import SECONDS_PER_HOUR
from hazecast.variables import VARIABLES
from hazecast.weather import HOURS_AHEAD, WEATHER, Weather

NAMES = tuple(VARIABLES)
_COLUMNS = ", ".join(NAMES)
FOREVER = 2**40
READINGS_AT_ONCE = 100_000
WEATHER_HOURS_KEPT = 96  # the gate of learning looks back 72

# closed: the event clock. served: the last origin published. horizon: the first hour whose
# readings are still there one by one, and so the first that a late reading can correct.
# ring: how many topics of our area means the broker may retain.
Fact = Literal["closed", "served", "horizon", "ring"]


def _upsert(table: str, key: str, names: Sequence[str] = NAMES) -> str:
    """New values replace old ones variable by variable. A mere repeat changes no row."""
    merge = ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in names)
    differs = " OR ".join(f"coalesce(excluded.{name}, {name}) IS NOT {name}" for name in names)
    columns = ", ".join([key, "station", *names])
    return (
        f"INSERT INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})"
        f" ON CONFLICT DO UPDATE SET {merge} WHERE {differs}"
    )


_ADD_READING = _upsert("readings", "second")
_ADD_HOUR = _upsert("hours", "hour")
_ISSUED = tuple(f"{name}_issued" for name in WEATHER)
_ADD_WEATHER = _upsert("weather", "hour, known", (*WEATHER, *_ISSUED))
_LATEST_ISSUES = (
    f"SELECT {', '.join(f'coalesce(max({name}), 0)' for name in _ISSUED)} FROM weather"
    " WHERE hour = ? AND known <= ? AND station = ?"
)
_GAPS = (np.nan,) * len(NAMES)  # SQLite stores NaN as NULL, and Python binds it faster than None


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.means = Means(connection)
        self._db = connection
        self._numbers: dict[str, int] = {}
        self._held: Grid | None = None  # the hours that `recent` has read, while they still hold

    @contextmanager
    def transaction(self, mode: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
        """All or nothing, and on disk when it ends. DEFERRED gives a reader a steady view."""
        try:
            with self._db:
                self._db.execute(f"BEGIN {mode}")
                yield
        except BaseException:
            self._numbers.clear()  # new stations were rolled back too
            self._held = None
            raise

    @property
    def identity(self) -> str:
        """Random text that is this store's own for life."""
        return str(self._value("SELECT value FROM facts WHERE name = 'identity'"))

    def recall(self, name: Fact) -> int | None:
        return self._value("SELECT value FROM facts WHERE name = ?", name)

    def remember(self, name: Fact, value: int) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def roster(self) -> set[str]:
        """The stations whose retained forecasts are this agent's to keep true."""
        return {station for (station,) in self._db.execute("SELECT id FROM roster")}

    def set_roster(self, stations: Iterable[str]) -> None:
        self._db.execute("DELETE FROM roster")
        self._db.executemany("INSERT INTO roster VALUES (?)", ((each,) for each in stations))

    def subscriptions(self) -> set[str]:
        """The topic filters that the broker may hold in this store's session."""
        found = self._value("SELECT value FROM facts WHERE name = 'subscriptions'")
        return set(json.loads(str(found or "[]")))

    def set_subscriptions(self, filters: Sequence[str]) -> None:
        self._db.execute("REPLACE INTO facts VALUES ('subscriptions', ?)", (json.dumps(filters),))

    def add(self, readings: Sequence[Reading]) -> int:
        """Store readings, and count those that were not there already."""
        number = self._number
        rows = [
            (second, number(station), *map(values.get, NAMES, _GAPS))
            for station, second, values, _ in readings
        ]
        changed = self._db.executemany(_ADD_READING, rows).rowcount
        if changed:
            hours = {(reading.second // SECONDS_PER_HOUR,) for reading in readings}
            self._db.executemany("INSERT OR IGNORE INTO unsettled VALUES (?)", hours)
        return changed

    def add_hours(self, grid: Grid) -> None:
        """Store hourly values that have no single readings behind them, or no longer will."""
        for hour in np.flatnonzero(grid.mask.any(axis=(1, 2))).tolist():
            one = grid.between(grid.start + hour, grid.start + hour + 1).select(variables=NAMES)
            rows = [
                (one.start, self._number(one.stations[index]), *one.values[0, index].tolist())
                for index in np.flatnonzero(one.mask[0].any(axis=1))
            ]
            self._db.executemany(_ADD_HOUR, rows)
            self._hold_only(0, one.start)

    def add_weather(self, weather: Weather, origin: int) -> int:
        """Store forecasts for the origins from this one on, and count the rows that changed.

        No origin looks further than HOURS_AHEAD, so earlier word of an hour shares one row. An
        hour thus has that many rows at most, however many messages come. A value is dropped if
        its origins have one that was issued later. One known from hour 0 has no time of issue.
        """
        issued = 0 * weather.hour if weather.known is None else weather.known
        known = np.maximum(weather.hour - HOURS_AHEAD, issued).clip(origin)
        numbers = np.array([self._number(station) for station in weather.stations])
        keys = np.stack([weather.hour, known, numbers[weather.station]], axis=1)
        latest = np.array([self._db.execute(_LATEST_ISSUES, x).fetchone() for x in keys.tolist()])
        dated = np.where(issued > 0, issued, np.nan)[:, None]
        news = ~np.isnan(weather.values) & ~(dated < latest) & (known < weather.hour)[:, None]
        cells = np.hstack([np.where(news, each, np.nan) for each in (weather.values, dated)])
        useful = news.any(axis=1)
        rows = zip(keys[useful].tolist(), cells[useful].tolist(), strict=True)
        return self._db.executemany(_ADD_WEATHER, [key + values for key, values in rows]).rowcount

    def trim_weather(self, hours: int) -> None:
        """Keep the weather of only the earliest so many hours that have any."""
        first_over = "SELECT DISTINCT hour FROM weather ORDER BY hour LIMIT 1 OFFSET ?"
        self._db.execute(f"DELETE FROM weather WHERE hour >= ({first_over})", (hours,))

    def weather(self, first: int, last: int) -> Weather:
        """The forecast weather that the origins from `first` to `last` had."""
        query = (
            f"SELECT hour, known, station, {', '.join(WEATHER)} FROM weather"
            " WHERE hour > ? AND hour <= ? AND known <= ? ORDER BY hour, station, known"
        )
        parts = self._tables(query, first, last + HOURS_AHEAD, last)
        rows = np.concatenate([np.empty((0, 3 + len(WEATHER))), *parts])
        hour, known, station = rows[:, :3].T.astype(int)
        return Weather(self.stations(), station, hour, known, rows[:, 3:].astype(np.float32))

    def settle(self, end: int) -> None:
        """Work out and keep the values of the hours before `end`."""
        for hour in self._unsettled(0, end):
            self.add_hours(self._averaged(hour))
        self._db.execute("DELETE FROM unsettled WHERE hour < ?", (end,))

    def prune(self, origin: int, late_hours: int, keep_hours: int) -> None:
        """Settle the hours up to `origin`, and drop what is too old. Only those that hold
        readings count towards age, so a clock that leaps by years ages the store by one hour."""
        self.settle(origin + 1)
        horizon = max(self._start_of_last(late_hours, origin), self.recall("horizon") or 0)
        self.settle(horizon)
        self.remember("horizon", horizon)
        self._db.execute("DELETE FROM readings WHERE second < ?", (horizon * SECONDS_PER_HOUR,))
        kept = self._start_of_last(keep_hours, origin)
        self._db.execute("DELETE FROM hours WHERE hour < ?", (kept,))
        self._hold_only(kept, FOREVER)
        self.means.prune(kept)
        self._db.execute("DELETE FROM weather WHERE hour < ?", (origin - WEATHER_HOURS_KEPT,))

    def grid(self, start: int, end: int, variables: Sequence[str] = NAMES) -> Grid:
        """The hourly values of every station, settled or not. Writes nothing."""
        stations = self.stations()
        values = np.full((end - start, len(stations), len(variables)), np.nan, np.float32)
        columns = ", ".join(variables)
        query = f"SELECT hour, station, {columns} FROM hours WHERE hour >= ? AND hour < ?"
        for rows in self._tables(query, start, end):
            values[rows[:, 0].astype(int) - start, rows[:, 1].astype(int)] = rows[:, 2:]
        for hour in self._unsettled(start, end):
            fresh = self._averaged(hour).select(variables=variables).values[0]
            np.copyto(values[hour - start], fresh, where=~np.isnan(fresh))
        return Grid(stations, tuple(variables), start, values)

    def recent(self, start: int, end: int, stations: Sequence[str]) -> Grid:
        """A copy of what `grid` has of these stations. For the one store that writes.

        A forecast looks back on weeks, so only the hours from the first change on are read again.
        """
        held, self._held = self._held, None
        if held and held.stations == self.stations() and held.start <= start <= held.end:
            first = min([held.end, end, *self._unsettled(start, end)])
            held = held.between(start, end)
            held.values[first - start :] = self.grid(first, end).values
        else:
            held = self.grid(start, end)
        self._held, chosen = held, held.select(stations)
        shared = chosen.values is held.values
        return replace(chosen, values=held.values.copy()) if shared else chosen

    def everything(self) -> Grid:
        """All hours, as of one moment, with PM2.5 and the other variables that have a value."""
        query = "SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1"
        with self.transaction("DEFERRED"):
            variables = [
                name
                for name in NAMES
                if name == "pm25"
                or any(self._value(query.format(table, name)) for table in ("hours", "readings"))
            ]
            grid = self.grid(self.first_hour() or 0, (self.last_hour() or 0) + 1, variables)
        return grid.select(sorted(grid.stations))

    def stations(self) -> tuple[str, ...]:
        """Every station that ever had a reading or weather here, by its number."""
        return tuple(row[0] for row in self._db.execute("SELECT id FROM stations ORDER BY station"))

    def first_hour(self, start: int = 0) -> int | None:
        """The first hour with a reading, from `start` on."""
        return self._extreme("min", "hour >= ?1", start)

    def last_hour(self, end: int = FOREVER) -> int | None:
        """The last hour with a reading, before `end`."""
        return self._extreme("max", "hour < ?1", end)

    def _hold_only(self, start: int, end: int) -> None:
        if held := self._held:
            start, end = max(start, held.start), min(end, held.end)
            self._held = held.between(start, end) if start < end else None

    def _start_of_last(self, count: int, origin: int) -> int:
        """The first of the last `count` settled hours up to `origin`, or 0 if there are fewer."""
        # One seek for each hour, where DISTINCT would read every station's row.
        query = """
            WITH RECURSIVE back(hour) AS (
                SELECT max(hour) FROM hours WHERE hour <= ?1
                UNION ALL
                SELECT (SELECT max(hour) FROM hours WHERE hour < back.hour)
                FROM back WHERE hour IS NOT NULL LIMIT ?2
            )
            SELECT hour FROM back LIMIT 1 OFFSET ?2 - 1
        """
        return self._value(query, origin, count) or 0

    def _extreme(self, pick: str, condition: str, hour: int) -> int | None:
        part = f"SELECT {pick}(hour) AS hour FROM {{}} WHERE {condition}"
        both = f"{part.format('hours')} UNION ALL {part.format('unsettled')}"
        return self._value(f"SELECT {pick}(hour) FROM ({both})", hour)

    def _averaged(self, hour: int) -> Grid:
        """A few stations at a time: an hour of devices that send every second is large."""
        stations, span = self.stations(), (hour * SECONDS_PER_HOUR, (hour + 1) * SECONDS_PER_HOUR)
        rows = "FROM readings WHERE second >= ? AND second < ?"
        groups = (self._value(f"SELECT count(*) {rows}", *span) or 0) // READINGS_AT_ONCE + 1
        values = np.full((1, len(stations), len(NAMES)), np.nan, np.float32)
        for group in range(groups):
            query = f"SELECT second, station, {_COLUMNS} {rows} AND station % ? = ?"
            parts = self._tables(query, *span, groups, group)
            second, station, *columns = np.concatenate([np.empty((0, len(NAMES) + 2)), *parts]).T
            readings = dict(zip(NAMES, columns, strict=True))
            part = hourly_grid(
                stations, station.astype(int), second.astype(int), readings, hour, hour + 1
            )
            values[:, group::groups] = part.values[:, group::groups]
        return Grid(stations, NAMES, hour, values)

    def _unsettled(self, start: int, end: int) -> list[int]:
        query = "SELECT hour FROM unsettled WHERE hour >= ? AND hour < ?"
        return [hour for (hour,) in self._db.execute(query, (start, end))]

    def _number(self, station: str) -> int:
        if station not in self._numbers:
            insert = "INSERT OR IGNORE INTO stations SELECT count(*), ? FROM stations"
            self._db.execute(insert, (station,))
            query = "SELECT station FROM stations WHERE id = ?"
            (self._numbers[station],) = self._db.execute(query, (station,)).fetchone()
        return self._numbers[station]

    def _tables(self, query: str, *arguments: int) -> Iterator[Floats]:
        """A query's rows as arrays, in pieces because tuples take several times the memory."""
        cursor = self._db.execute(query, arguments)
        while rows := cursor.fetchmany(10_000):
            yield np.array(rows, np.float64)

    def _value(self, query: str, *arguments: int | str) -> int | None:
        row = self._db.execute(query, arguments).fetchone()
        return row[0] if row else None
