"""Work out from a header which columns hold the stations, the times and the values."""

from collections.abc import Sequence
from dataclasses import dataclass

from hazecast.errors import HazecastError, some
from hazecast.files.names import Column, Names, bare, our_name
from hazecast.variables import VARIABLES


@dataclass(frozen=True)
class Measure:
    """A column of values. Its `station` is None if each row names its own."""

    column: Column
    variable: str
    station: str | None = None


@dataclass(frozen=True)
class Layout:
    """`time` has one column, or the date and the clock, by our names and in that order."""

    station: Column | None
    time: dict[str, Column]
    measures: list[Measure]


def holds_no_readings(header: Sequence[str], names: Names) -> bool:
    """Whether this is something else that lies among readings: stations, notes or forecasts."""
    found = names.columns(header)
    measured = any(name in found for name in VARIABLES)
    timed = "time" in found or "date" in found
    return _is_forecast(header) or (not measured and (not timed or "lat" in found))


def find_layout(header: Sequence[str], names: Names, variable: str | None) -> Layout:
    if not any(header):
        raise HazecastError("the file is empty.")
    if _is_forecast(header):
        raise HazecastError("the columns origin and lead show forecasts, not readings.")
    found = names.columns(header)
    time = _time_columns(header, found)
    measures = [Measure(found[name], name) for name in VARIABLES if name in found]
    if variable is not None and "station" not in found and not measures:
        ours = our_name(variable, "--variable", list(VARIABLES))
        return Layout(None, time, _station_measures(header, names, ours))
    if "station" not in found:
        wide = "" if measures else ", or give --variable if each station has a column"
        raise _lacking("station", header, f"--column THEIRS=station{wide}")
    if not measures:
        raise _lacking("pm25 or other variable", header, "--column THEIRS=pm25")
    return Layout(found["station"], time, measures)


def _is_forecast(header: Sequence[str]) -> bool:
    return {"origin", "lead"} <= set(header)


def _time_columns(header: Sequence[str], found: dict[str, Column]) -> dict[str, Column]:
    for names in (("date", "time"), ("time",), ("date", "hour", "minute"), ("date", "hour")):
        if all(name in found for name in names):
            return {name: found[name] for name in names}
    if "date" in found:
        return {"time": found["date"]}
    raise _lacking("time", header, "--column THEIRS=time")


def _station_measures(header: Sequence[str], names: Names, variable: str) -> list[Measure]:
    measures = [
        Measure(Column(position, title), variable, title)
        for position, title in enumerate(header)
        if bare(title) and not names.knows(title)
    ]
    if not measures:
        raise HazecastError("--variable needs a column for each station, and there is none.")
    return measures


def _lacking(name: str, header: Sequence[str], fix: str) -> HazecastError:
    titles = some([title[:40] for title in header], 8)
    return HazecastError(f"there is no {name} column among {titles}; name it with {fix}.")
