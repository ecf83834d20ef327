"""Works out the means of an agent's own areas, and keeps the last days of them at the broker.

Two means of one hour that differ by a station would give its reading away. So an hour is worked
out once and stored before it is sent, and every message is made from what is stored.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_agent.intake.clocks import latest_believable
from edge_agent.messages.means import Heard, read_means, write_means
from edge_agent.messages.payloads import EARLIEST_SECOND, Window
from edge_agent.settings import Settings
from edge_agent.storage.means import DAY
from edge_agent.storage.store import Store
from hazecast.areas import FEWEST_STATIONS, Area, area_means
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.mqtt import Connection, Message, Topics
from hazecast.quality import EARLIER_HOURS, screen
from hazecast.variables import POLLUTANTS

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3


class Sharing:
    """A day is one retained message, in a ring of topics that covers what a forecast uses.

    A message for each hour would overflow a broker's queue when a neighbour subscribes.
    """

    def __init__(self, store: Store, topics: Topics, settings: Settings) -> None:
        self.sent = 0
        self._store, self._settings = store, settings
        self._stem = topics.areas(settings.subgraph)
        self._stations: tuple[str, ...] = ()
        self._areas: tuple[Area, ...] = ()
        self._pollutants: tuple[str, ...] = ()
        self._days = 0
        self._closed: int | None = None  # at the last step, or None if the next is due at once
        self._whole = True  # whether the next step goes over all days
        self._revised = math.inf  # the earliest hour with new readings since then
        self._attempts = 0  # steps in a row whose messages the broker has not confirmed
        self._said = ""

    @property
    def state(self) -> str:
        if not self._areas:
            return "off"
        return "withheld" if self._settings.withhold_area_means else "on"

    def follow(self, forecaster: Forecaster) -> None:
        """Share its subgraph's areas from now on, if it has any."""
        before, subgraph = (self._areas, self._pollutants, self._days), self._settings.subgraph
        self._stations = forecaster.stations.ids
        self._areas = tuple(x for x in forecaster.network.areas if x.subgraph == subgraph)
        self._pollutants = tuple(name for name in forecaster.variables if name in POLLUTANTS)
        self._days = math.ceil(forecaster.lookback / DAY) + 1
        if (self._areas, self._pollutants, self._days) != before:
            self._closed, self._whole = None, True
        if (self._areas or self._said) and (news := self._description()) != self._said:
            log.info("%s", news)
            self._said = news

    def filters(self) -> list[str]:
        """Our own ring, to `take` before the first step. A replay is free to start anew."""
        return [f"{self._stem}/+"] if self.state == "on" and not self._settings.event else []

    def wants(self, topic: str) -> bool:
        return topic.rpartition("/")[0] == self._stem

    def take(self, messages: Sequence[Message], now: float) -> None:
        """Fix the hours that the broker retains of ours, which a new or restored store lacks."""
        names, means = {area.name for area in self._areas}, self._store.means
        window = Window(EARLIEST_SECOND, latest_believable(now, event=False), int(now))
        for message in (each for each in messages if each.retain and self.filters()):
            if isinstance(sent := read_means(message.payload, names, window), Heard):
                with self._store.transaction():
                    hours = means.unfixed(sent.means.start, sent.means.end)
                    fixed = self._keep(sent.means, hours)
                    if sent.strangers:  # areas of another bundle, which ours may overlap
                        means.fix(set(hours).difference(fixed))

    def greet(self, afresh: bool) -> None:
        """On connecting. `afresh` if the broker may lack what we gave it to retain."""
        self._whole |= afresh or self._attempts > 0
        if self._attempts >= MOST_ATTEMPTS:
            log.warning("The connection breaks whenever area means go out: check its packet limit.")
        elif self._whole:
            self._closed = None

    def revised(self, hour: int) -> None:
        """Note that the hours from this one on have other readings."""
        self._revised = min(self._revised, hour)

    def step(self, connection: Connection, closed: int | None) -> None:
        """Call only while the broker has confirmed all that it was sent."""
        if self._closed is not None:
            self._attempts = 0
        if closed is None or closed == self._closed:
            return
        last, today = None if self._whole else self._closed, closed // DAY
        first = (today + 1 - self._days) * DAY
        new = first if last is None or last > closed else max(last + 1, first)
        fixed = self._fix_before(first, last)
        # Hours without any mean get another chance here, once their late readings are all in.
        fixed += self._fix(max(int(min(self._revised, new)), first), closed + 1)
        ring = self._days if self.state == "on" else 0
        if last is None:
            self._resize(connection, ring)
        self._closed, self._revised, self._whole = closed, math.inf, False
        if not ring:
            return
        names = [area.name for area in self._areas]
        for day in sorted({*range(new // DAY, today + 1), *(hour // DAY for hour in fixed)}):
            means = self._store.means.grid(day * DAY, min((day + 1) * DAY, closed + 1), names)
            payload = write_means(means.select(variables=self._pollutants))
            connection.publish(f"{self._stem}/{day % ring}", payload, retain=True)
            self.sent += 1
        self._attempts += 1

    def _fix_before(self, first: int, last: int | None) -> list[int]:
        """The same as `_fix`, for the hours before the ring that must not be passed over."""
        store, settings, fixed = self._store, self._settings, []
        if settings.withhold_area_means:  # a later bundle may have a longer ring
            return self._fix(max(first - settings.keep_hours, last or 0), first)
        # A fast replay closes more than a ring at once, and neighbours forecast from each hour.
        if settings.event and self._areas:
            end = (store.recall("served") or first) if last is None else last + 1
            while (start := store.first_hour(end)) is not None and start < first:
                fixed += self._fix(start, end := min(start + self._days * DAY, first))
        return fixed

    def _fix(self, start: int, end: int) -> list[int]:
        """Work out the hours that are not yet fixed, and return those that have a mean."""
        store, withheld = self._store, self._settings.withhold_area_means
        if not (self._areas or withheld) or not (hours := store.means.unfixed(start, end)):
            return []
        with store.transaction():
            if withheld:  # lifting the veto must not send what it held back
                store.means.fix(hours)
                return []
            store.settle(end)
            grid = store.grid(hours[0] - EARLIER_HOURS, end, self._pollutants)
            screen(grid := grid.select(self._stations))
            return self._keep(area_means(grid.between(hours[0], end), self._areas), hours)

    def _keep(self, means: Grid, hours: Sequence[int]) -> list[int]:
        """Store and fix those of the hours that have a mean, and return them."""
        fresh = np.isin(np.arange(means.start, means.end), hours) & means.mask.any(axis=(1, 2))
        values = np.where(fresh[:, None, None], means.values, np.float32(np.nan))
        self._store.means.add(replace(means, values=values))
        self._store.means.fix(fixed := [means.start + int(row) for row in np.flatnonzero(fresh)])
        return fixed

    def _resize(self, connection: Connection, ring: int) -> None:
        """Clear the topics past the ring's end, which are all of them once sharing stops."""
        before = self._store.recall("ring")
        if before is None:  # a state folder that this one replaces may have left a ring
            before = self._days if self.state == "withheld" else 0
        if ring < before:
            rejected = connection.rejected
            for place in range(ring, before):
                connection.publish(f"{self._stem}/{place}", b"", retain=True)
            connection.flush()
            if connection.rejected > rejected:
                return
        if ring != before:
            self._store.remember("ring", ring)

    def _description(self) -> str:
        if self.state == "off":
            return "Sharing no area means: this bundle has no areas here."
        if self.state == "withheld":
            return "Sharing no area means, as --withhold-area-means asks."
        return (
            f"Sharing hourly means of {', '.join(self._pollutants)} on {self._stem}, for the last "
            f"{self._days} days. Areas: {len(self._areas)}, and no mean is of under "
            f"{FEWEST_STATIONS} stations. --withhold-area-means stops that."
        )
