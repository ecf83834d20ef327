"""The names of Hazecast's topics."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from hazecast.errors import HazecastError

# MQTT's own syntax, and the control characters and non-characters that it forbids in topics.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_FORBIDDEN = f"+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_PLANE_ENDS}"
_ESCAPED = re.compile(f"[/%{_FORBIDDEN}]")
_BRANCHES = (
    "readings",
    "weather",
    "forecasts",
    "rows",
    "agents",
    "areas",
    "weights",
    "bundles",
    "bridges",
)


@dataclass(frozen=True)
class Topics:
    """The topics under one prefix. A station's id takes exactly one level."""

    prefix: str = "hazecast"

    def __post_init__(self) -> None:
        if not self.prefix or re.search(f"^[$]|/$|[{_FORBIDDEN}]", self.prefix):
            raise HazecastError(
                f"The prefix {self.prefix!r} must be a topic such as 'city/air', "
                "without + or #, a leading $ or a trailing /."
            )

    def reading(self, station: str) -> str:
        return f"{self.prefix}/readings/{_level(station)}"

    def is_reading(self, topic: str) -> bool:
        return topic.startswith(f"{self.prefix}/readings/")

    def weather(self, station: str) -> str:
        return f"{self.prefix}/weather/{_level(station)}"

    def forecast(self, station: str) -> str:
        return f"{self.prefix}/forecasts/{_level(station)}"

    def rows(self, station: str) -> str:
        return f"{self.prefix}/rows/{_level(station)}"

    def is_ours(self, topic: str) -> bool:
        """Whether Hazecast gives the topic a meaning. Devices may use the rest of the prefix."""
        branch = topic.removeprefix(f"{self.prefix}/")
        return branch != topic and branch.partition("/")[0] in _BRANCHES

    def status(self, subgraph: int) -> str:
        return f"{self.prefix}/agents/{subgraph}/status"

    def areas(self, subgraph: int) -> str:
        """The start of the topics on which a subgraph's agent shares its area means."""
        return f"{self.prefix}/areas/{subgraph}"

    def weights(self, subgraph: int) -> str:
        """The start of the topics on which a subgraph's agent hands its weights on."""
        return f"{self.all_weights}{subgraph}"

    @property
    def all_weights(self) -> str:
        return f"{self.prefix}/weights/"

    @property
    def bundles(self) -> str:
        """The start of the topics on which the operator rolls bundles out."""
        return f"{self.prefix}/bundles"

    @property
    def all_forecasts(self) -> str:
        return f"{self.prefix}/forecasts/+"

    @property
    def all_statuses(self) -> str:
        return f"{self.prefix}/agents/+/status"


def is_literal(text: str) -> bool:
    """Whether text may stand in a topic as it is."""
    return not re.search(f"[{_FORBIDDEN}]", text)


def _level(station: str) -> str:
    return _ESCAPED.sub(lambda found: quote(found[0], safe=""), station)
