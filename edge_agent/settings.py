"""What an operator chooses for an agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from edge_agent.messages.sources import Source


@dataclass(frozen=True)
class Settings:
    subgraph: int
    state: Path
    clock: Literal["wall", "event"] = "wall"
    device: str = "auto"
    grace: int = 300  # seconds
    late_days: int = 30
    keep_days: int = 400
    sources: tuple["Source", ...] = ()
    threshold: float | None = None  # µg/m³
    flat_rows: bool = False
    home_assistant: bool = False
    discovery_prefix: str = "homeassistant"
    withhold_area_means: bool = False
    learn: bool = True
    learn_every: int = 168  # hours
    learn_minutes: float = 10
    keys: Path | None = None
    http: tuple[str, int] | None = None

    @property
    def event(self) -> bool:
        return self.clock == "event"

    @property
    def late_hours(self) -> int:
        """For how long readings are kept one by one, so that a late one can correct its hour."""
        return 24 * self.late_days

    @property
    def keep_hours(self) -> int:
        """For how long hourly values are kept."""
        return 24 * max(self.keep_days, self.late_days)
