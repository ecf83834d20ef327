"""Match the names in a header to ours."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hazecast.errors import HazecastError, some
from hazecast.variables import VARIABLES

# Without case, spaces or punctuation. Of two in one header, the earlier here is taken.
SYNONYMS = {
    "station": "stationid stationcode siteid sitecode site sensorid sensor deviceid device "
    "locationid stationname sitename location id",
    "time": "timestamp datetime",
    "date": "",
    "hour": "hr",
    "minute": "",
    "lat": "latitude",
    "lon": "longitude lng long",
    "o3": "ozone",
    "so2": "sulphurdioxide sulfurdioxide",
    "no2": "nitrogendioxide",
    "co": "carbonmonoxide",
    "temperature": "temp airtemperature",
    "dew_point": "dewp",
    "pressure": "pres airpressure",
    "rain": "rainfall precipitation",
    "wind_speed": "ws",
    "wind_direction": "winddir",
}
OUR_NAMES = tuple(dict.fromkeys([*SYNONYMS, *VARIABLES]))
ZERO_DECIMAL = re.compile(r"(?<=\d)[._, -]0(?!\d)")
BRACKETED = re.compile(r"([^(\[]*)[(\[]([^()\[\]]*)[)\]]")


def bare(name: str) -> str:
    """`PM2.5`, `pm2_5` and `PM₂.₅` are all `pm25`, and `PM1.0` is `pm1`, not `pm10`."""
    folded = ZERO_DECIMAL.sub("", unicodedata.normalize("NFKC", name).casefold())
    return "".join(filter(str.isalnum, folded))


KNOWN = {
    spelling: (ours, rank)
    for ours in OUR_NAMES
    for rank, spelling in enumerate([bare(ours), *SYNONYMS.get(ours, "").split()])
}


@dataclass(frozen=True)
class Column:
    """A column of a file. `unit` is what its title has in brackets."""

    position: int
    title: str
    unit: str | None = None


def our_name(text: str, option: str, allowed: Sequence[str] = OUR_NAMES) -> str:
    """One of our names, as typed in an option."""
    ours = KNOWN.get(bare(text), ("", 0))[0]
    if ours not in allowed:
        raise HazecastError(f"{option} needs one of {', '.join(allowed)}, not {text!r}.")
    return ours


class Names:
    """Our names, their synonyms, and the user's `--column` pairs, which outrank both."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._theirs = list(renamed)
        self._renamed = {
            bare(theirs): (our_name(ours, "--column"), -1) for theirs, ours in renamed.items()
        }

    def count(self, header: Sequence[str]) -> int:
        return len({match[0] for title in header if (match := self._match(title))})

    def knows(self, title: str) -> bool:
        return self._match(title) is not None

    def columns(self, header: Sequence[str]) -> dict[str, Column]:
        """The recognised columns, by our name."""
        rivals: dict[str, list[tuple[int, Column]]] = {}
        for position, title in enumerate(header):
            if match := self._match(title):
                column = Column(position, title, _stem_and_unit(title)[1])
                rivals.setdefault(match[0], []).append((match[1], column))
        return {ours: _best(ours, ranked) for ours, ranked in rivals.items()}

    def unmet(self, titles: Collection[str]) -> list[str]:
        """The columns that `--column` takes for variables and that are not among `titles`."""
        seen = {bare(text) for title in titles for text in (title, _stem_and_unit(title)[0])}
        return [
            theirs
            for theirs in self._theirs
            if bare(theirs) not in seen and self._renamed[bare(theirs)][0] in VARIABLES
        ]

    def _match(self, title: str) -> tuple[str, int] | None:
        stem = bare(_stem_and_unit(title)[0])
        return self._renamed.get(bare(title)) or self._renamed.get(stem) or KNOWN.get(stem)


def _stem_and_unit(title: str) -> tuple[str, str | None]:
    match = BRACKETED.fullmatch(title.strip())
    return (match[1], match[2].strip()) if match else (title, None)


def _best(ours: str, ranked: list[tuple[int, Column]]) -> Column:
    top = min(rank for rank, _ in ranked)
    best = [column for rank, column in ranked if rank == top]
    if len(best) > 1:
        titles = some([column.title for column in best])
        raise HazecastError(f"the columns {titles} all mean {ours}; rename or remove all but one.")
    return best[0]
