"""Work out from a header which columns hold the stations, the times and the values.

Stations are in a column, in the titles, or one to a file. Variables are in a column, in the titles,
or given by `--variable`. Every layout is a pair of those choices.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hazecast.errors import HazecastError, some
from hazecast.files.cells.units import is_unit
from hazecast.files.headers.companions import find_companions, named_after, shared_unit
from hazecast.files.headers.names import OUR_NAMES, Column, Columns, Names, bare, stem_and_unit
from hazecast.files.headers.sites import Site, find_site
from hazecast.files.headers.sources import TITLES, Source, find_source
from hazecast.files.reading_options import ReadingOptions
from hazecast.files.tables import Table
from hazecast.variables import POLLUTANTS, VARIABLES

YMD = ("year", "month", "day")
TIME_COLUMNS = (
    ("date", "time"),
    (*YMD, "time"),
    ("time",),
    ("date", "hour", "minute"),
    ("date", "hour"),
    (*YMD, "hour", "minute"),
    (*YMD, "hour"),
)
TELLING = {*OUR_NAMES, *TITLES}
NO_STATION = re.compile(r"|unnamed\d+|index")


@dataclass(frozen=True)
class Measure:
    """A column of values, or with `column` None the columns of all stations.

    `variable` is None if each row names its own. `companions` give units and flags, by our names.
    The pattern `unit_in_cell` finds the unit in its companion.
    """

    variable: str | None
    column: Column | None
    companions: dict[str, Column] = field(default_factory=dict)
    unit_in_cell: str = "(.*)"


@dataclass(frozen=True)
class Layout:
    """`time` is in the order of `TIME_COLUMNS`. `labels` may have station, variable, lat and lon.

    Without a station label there is a `site`, or the position of each of the `stations`.
    """

    source: Source
    names: Names
    time: dict[str, Column]
    labels: dict[str, Column]
    measures: list[Measure]
    stations: Sequence[int] = ()
    site: Site | None = None
    stations_unit: str | None = None
    """The unit that the title of every station has in brackets."""


class Heading:
    """What a table's header means."""

    def __init__(self, table: Table, options: ReadingOptions, names: Names) -> None:
        self._table, self._options = table, options
        self._source = find_source(table.header, table.top)
        spellings = self._source.spellings
        self._names = Names(options.columns, spellings) if spellings else names
        self._found = found = self._names.rivals(table.header)
        self._timed = "time" in found or "date" in found or all(name in found for name in YMD)
        self._long = "value" in found and ("variable" in found or options.variable is not None)
        self._variables = [name for name in VARIABLES if name in found]
        if self._long and all(name not in POLLUTANTS for name in self._variables):
            self._variables = []  # a column of weather does not hide the rows of pollutants

    def lists_stations(self) -> bool:
        placed = all(name in self._found for name in ("station", "lat", "lon"))
        return placed and not (self._timed or self._variables or self._long)

    def holds_no_readings(self) -> bool:
        """Whether this is something else that lies among readings: notes or forecasts."""
        measured = self._variables or self._long
        other = not self._timed or "lat" in self._found
        return _is_forecast(self._table.header) or (other and not measured)

    def layout(self) -> Layout:
        header, found = self._table.header, self._found
        if not any(header):
            raise HazecastError("the file is empty.")
        if _is_forecast(header):
            raise HazecastError("the columns origin and lead show forecasts, not readings.")
        time, measures = _time_columns(header, found), self._measures()
        wanted = ["station", "lat", "lon", *(["variable"] if measures[0].variable is None else [])]
        labels = {name: found[name] for name in wanted if name in found}
        measures = [self._accompanied(measure, len(measures) == 1) for measure in measures]
        layout = Layout(self._source, self._names, time, labels, measures)
        if measures[0].column is None:
            stations = self._station_columns()
            return replace(layout, stations=stations, stations_unit=self._unit_of(stations))
        return layout if "station" in found else replace(layout, site=self._site())

    def _measures(self) -> list[Measure]:
        found = self._found
        if self._variables:
            return [Measure(name, found[name]) for name in self._variables]
        variable = None if "variable" in found else self._options.variable
        if self._long:
            return [Measure(variable, found["value"])]
        if "station" not in found and (variable or "variable" in found):
            return [Measure(variable, None)]
        if "variable" in found:
            raise self._lacking("value", "name it with --column THEIRS=value")
        fix = "name it with --column THEIRS=pm25"
        if "station" not in found:
            fix += ", or give --variable if each station has a column"
        raise self._lacking("pm25 or other variable", fix)

    def _unknown(self) -> list[int]:
        known = {column.position for name in self._found for column in self._found.every(name)}
        return [
            position
            for position, title in enumerate(self._table.header)
            if position not in known and not NO_STATION.fullmatch(bare(title))
        ]

    def _station_columns(self) -> list[int]:
        if positions := self._unknown():
            return positions
        raise self._lacking("value or station", "name it with --column THEIRS=value")

    def _unit_of(self, stations: Sequence[int]) -> str | None:
        if (variable := self._options.variable) is None:
            return None
        stated = {stem_and_unit(self._table.header[position])[1] or "" for position in stations}
        units = {unit if is_unit(variable, unit) else None for unit in stated}
        if len(units) > 1:
            raise HazecastError("the stations' columns differ in unit; give them all in one.")
        return units.pop()

    def _site(self) -> Site:
        site = find_site(self._table, self._names, self._source, self._options.station_id)
        # An unknown column could be the one that tells stations apart.
        unknown = self._unknown() or (self._variables and {"variable", "value"} & {*self._found})
        if site.stated or self._source.file_name is not None or not unknown:
            return site
        fix = "name it with --column THEIRS=station, or give --station-id if there is one station"
        raise self._lacking("station", fix)

    def _accompanied(self, measure: Measure, alone: bool) -> Measure:
        own, pattern = find_companions(self._found, measure.column), measure.unit_in_cell
        if measure.column and measure.variable:
            own |= named_after(measure.variable, self._table.header, self._names)
        if self._source.unit_in_status:
            pattern = self._source.unit_in_status
            own = ({"unit": own["status"]} if "status" in own else {}) | own
        elif not alone and [own.get("unit")] == self._found.every("unit"):
            pattern = shared_unit(measure.variable or "")
        return replace(measure, companions=own, unit_in_cell=pattern)

    def _lacking(self, name: str, fix: str) -> HazecastError:
        return _lacking(name, self._table.header, fix)


def recognised(names: Names, cells: Sequence[str]) -> int:
    """How much a line looks like a header."""
    meanings = (match.ours if (match := names.match(cell)) else bare(cell) for cell in cells)
    return len(TELLING.intersection(meanings))


def _is_forecast(header: Sequence[str]) -> bool:
    return {"origin", "lead"} <= set(header)


def _time_columns(header: Sequence[str], found: Columns) -> dict[str, Column]:
    for names in TIME_COLUMNS:
        if all(name in found for name in names):
            return {name: found[name] for name in names}
    if "date" in found:
        return {"time": found["date"]}
    raise _lacking("time", header, "name it with --column THEIRS=time")


def _lacking(name: str, header: Sequence[str], fix: str) -> HazecastError:
    titles = some([title[:40] for title in header], 8)
    return HazecastError(f"there is no {name} column among {titles}; {fix}.")
