"""Takes the neighbours' area means into the store, and knows whose are about to come."""

import logging
import math
from collections import Counter, deque
from collections.abc import Sequence

from edge_agent.intake.clocks import SILENT_HOURS, latest_believable
from edge_agent.messages.means import FAULTS, read_means
from edge_agent.messages.payloads import EARLIEST_SECOND, Window
from edge_agent.messages.reasons import Reason
from edge_agent.settings import Settings
from edge_agent.storage.means import DAY
from edge_agent.storage.store import Store
from edge_agent.tally import tally
from hazecast.forecasting import Forecaster
from hazecast.hours import SECONDS_PER_HOUR, hour_text
from hazecast.mqtt import Message, Topics

log = logging.getLogger(__name__)

WAIT_SECONDS = 3.0
PLACES = frozenset(map(str, range(400)))  # in a ring of days


class MeansIntake:
    def __init__(self, store: Store, topics: Topics, settings: Settings) -> None:
        self.accepted = 0
        self.refused: Counter[Reason] = Counter()
        self.unfetched: set[str] = set()  # the filters to subscribe to, even if subscribed
        self._store, self._topics, self._settings = store, topics, settings
        self._senders: dict[str, int] = {}  # by the start of their topics
        self._areas: dict[int, set[str]] = {}
        # By sender and topic, so that what an earlier replay left is forgotten once replaced.
        self._last_hours: dict[int, dict[str, int]] = {}
        self._kept_hours = 0
        self._closings: deque[tuple[int, float]] = deque()  # our closed hours, and since when
        # Where a replay starts the clock, the neighbours have had no hour to send yet either.
        unset = settings.event and store.recall("closed") is None
        self._all_until = math.inf if unset else -math.inf

    def listen(self, forecaster: Forecaster) -> None:
        """Take the means of the areas that it sees, if any."""
        before, self._areas = self._areas, {}
        for area in forecaster.network.heard_areas:
            self._areas.setdefault(area.subgraph, set()).add(area.name)
        self._senders = {self._topics.areas(sender): sender for sender in self._areas}
        self._last_hours = {sender: self._last_hours.get(sender, {}) for sender in self._areas}
        self._kept_hours = max(self._settings.keep_hours, forecaster.lookback)
        if self._areas != before:  # neighbours that took a new bundle first were not understood
            self.unfetched = set(self.filters())

    def filters(self) -> list[str]:
        return [f"{stem}/+" for stem in self._senders]

    def wants(self, topic: str) -> bool:
        stem, _, place = topic.rpartition("/")
        return stem in self._senders and place in PLACES

    def take(self, messages: Sequence[Message], closed: int | None, now: float) -> int | None:
        """Commit the messages' means. If any was news, return the earliest hour among those."""
        first = max(((closed or 0) - self._kept_hours) * SECONDS_PER_HOUR, EARLIEST_SECOND)
        window = Window(first, latest_believable(now, self._settings.event), int(now))
        with self._store.transaction():
            news = [self._add(message, window, closed or 0) for message in messages]
        return min((hour for hour in news if hour is not None), default=None)

    def awaited(self, origin: int, closed: int, monotonic: float) -> bool:
        """Whether a first forecast from `origin` should wait for a neighbour that is up.

        The wait counts from when the hour closed, so the waits of a replay do not add up.
        """
        closings = self._closings
        if not closings or closings[-1][0] != closed:
            closings.append((closed, monotonic))
        while closings[0][0] < origin:
            closings.popleft()
        self._all_until, reached = min(self._all_until, monotonic + WAIT_SECONDS), self._reached()
        behind = any(origin - SILENT_HOURS <= hour < origin for hour in reached.values())
        behind |= monotonic < self._all_until and len(reached) < len(self._areas)
        return behind and monotonic < closings[0][1] + WAIT_SECONDS

    def status(self) -> dict[str, object]:
        reached = {sender: hour_text(hour) for sender, hour in self._reached().items()}
        return {
            "accepted": self.accepted,
            "refused": dict(sorted(self.refused.items())),
            "heard": {str(sender): reached.get(sender) for sender in sorted(self._areas)},
        }

    def _reached(self) -> dict[int, int]:
        """The last hour that each sender has closed."""
        return {sender: max(hours.values()) for sender, hours in self._last_hours.items() if hours}

    def _add(self, message: Message, window: Window, closed: int) -> int | None:
        sender = self._senders[message.topic.rpartition("/")[0]]
        if not message.payload:  # it clears the topic
            self._retire(sender, message.topic, closed)
            return None
        heard = read_means(message.payload, self._areas[sender], window)
        if isinstance(heard, Reason):
            self._refuse(heard, message.topic)
            return None
        if heard.strangers:
            self._refuse(Reason.OTHER_AREA, message.topic)
            if not heard.means.stations:
                return None
        self.accepted += 1
        self._retire(sender, message.topic, max(closed, last := heard.means.end - 1))
        self._last_hours[sender][message.topic] = last
        return self._store.means.add(heard.means)

    def _retire(self, sender: int, topic: str, last_kept: int) -> None:
        """Hours to come that a sender takes back were left by an earlier replay."""
        if (last := self._last_hours[sender].pop(topic, 0)) > last_kept:
            start = max(last - last % DAY, last_kept + 1)
            self._store.means.forget(start, last + 1, sorted(self._areas[sender]))

    def _refuse(self, reason: Reason, topic: str) -> None:
        said = "Refused area means on %.200r as %s: %s."
        tally(self.refused, reason, log, said, topic, reason, FAULTS[reason])
