"""The agent's loop: connect, take readings in, publish forecasts and status, reconnect.

One thread does it all, so a slow disk or model holds messages back at the broker instead of
piling them up here.
"""

import logging
import time
from collections.abc import Iterable, Set
from itertools import groupby

from edge_agent.intake.clocks import closed_by_wall
from edge_agent.intake.means import MeansIntake
from edge_agent.intake.readings import Intake
from edge_agent.intake.subscriptions import Subscriptions
from edge_agent.intake.weather import WeatherIntake
from edge_agent.messages.routes import Routes
from edge_agent.monitoring import Vitals
from edge_agent.page.view import View
from edge_agent.serving.bulletins import encode, withdrawal
from edge_agent.serving.forecasts import Serving
from edge_agent.serving.outlets import Outlets
from edge_agent.serving.sharing import Sharing
from edge_agent.settings import Settings
from edge_agent.stopping import Stop
from edge_agent.storage.store import Store
from edge_agent.upkeep import Upkeep
from hazecast.forecasting import Forecaster
from hazecast.hours import hour_text
from hazecast.mqtt import Broker, BrokerError, Connection, Message, RefusedError, Session, Topics

log = logging.getLogger(__name__)

OFFLINE = encode({"state": "offline"})
STATUS_SECONDS = 1.0
QUIET_SECONDS = 0.25
BACKLOG_SECONDS = 30.0
SHORTEST_QUEUE = 100  # a broker may have dropped chunks behind a backlog this long
RETRY_SECONDS = (0.25, 5.0)
FAREWELL_SECONDS = 5.0
REST_RATIO = 3  # under a flood, forecasts take a quarter of the time: the broker's queue is short


class Agent:
    def __init__(
        self,
        store: Store,
        topics: Topics,
        settings: Settings,
        upkeep: Upkeep,
        vitals: Vitals,
        view: View | None = None,
    ) -> None:
        forecaster, network = upkeep.lineup()
        routes = Routes(topics, forecaster.stations.ids, settings.sources)
        self.intake = Intake(store, routes, settings.event)
        self.weather = WeatherIntake(store, topics)
        self.weather.listen(forecaster)
        self.means = MeansIntake(store, topics, settings)
        self.means.listen(forecaster)
        self.sharing = Sharing(store, topics, settings)
        self.sharing.follow(forecaster)
        self.serving = Serving(forecaster, store, settings)
        self._upkeep, self._vitals, self._view = upkeep, vitals, view
        if view:
            view.follow(self.serving)
        self._subscriptions = Subscriptions(store)
        self._queued = 0  # messages of the backlog since connecting
        self._outlets = Outlets(topics, settings)
        self._network = network
        self._store = store
        self._topics = topics
        self._settings = settings
        self._status_topic = topics.status(settings.subgraph)
        # The session belongs to the store: what it has acknowledged is what the store holds.
        client_id = f"hazecast-{settings.subgraph}-{store.identity}"
        self._session = Session(client_id, self._status_topic, OFFLINE)
        self._status_sent = b""
        self._status_at = self._rest_until = self._backlog_until = self._unread_until = 0.0

    def run(self, broker: Broker, stop: Stop) -> None:
        """Serve until asked to stop. A refusal ends it only if it has never been online."""
        pause, complaint = RETRY_SECONDS[0], ""
        while not stop.asked:
            self._vitals.beat = time.monotonic()
            try:
                with Connection(broker, self._session) as connection:
                    self._greet(connection)
                    pause, complaint = RETRY_SECONDS[0], ""
                    while not stop.asked:
                        self._step(connection)
                        if lineup := self._upkeep.step(connection, self.serving):
                            self.adopt(connection, *lineup)
                    self._leave(connection)
            except BrokerError as error:
                self._vitals.connected = False
                if isinstance(error, RefusedError) and not self._status_sent:
                    raise
                if str(error) != complaint and not stop.asked:
                    log.warning("%s Trying again until it works.", complaint := str(error))
                stop.wait(pause)
                pause = min(2 * pause, RETRY_SECONDS[1])

    def adopt(self, connection: Connection, forecaster: Forecaster, network: Set[str]) -> None:
        """Serve with another forecaster, and so its stations, from now on. Call between steps.

        The current hour is forecast again. If the broker fails meanwhile, the change stands
        and the next connection completes it.
        """
        before = self.intake.routes
        self._network = network
        self.intake.listen(Routes(self._topics, forecaster.stations.ids, self._settings.sources))
        self.weather.listen(forecaster)
        self.means.listen(forecaster)
        read_back = self.sharing.filters()
        self.sharing.follow(forecaster)
        if not read_back:
            self._unread_until = time.monotonic() + BACKLOG_SECONDS
        self.serving.adopt(forecaster)
        if self._view:
            self._view.follow(self.serving)
        self._withdraw_departed(connection)
        self._subscribe(connection, held=self._store.subscriptions())
        self._announce(connection, set(forecaster.stations.ids).difference(before.stations))

    def status(self, protocol: str) -> dict[str, object]:
        intake, serving, sharing = self.intake, self.serving, self.sharing
        return {
            "state": "online",
            "model": serving.forecaster.model,
            "provider": serving.forecaster.device,
            "subgraph": self._settings.subgraph,
            "stations": len(intake.routes.stations),
            "mqtt": protocol,
            "clock": self._settings.clock,
            "origin": None if serving.origin is None else hour_text(serving.origin),
            "accepted": intake.accepted,
            "repeated": intake.repeated,
            "refused": dict(sorted((intake.refused + self.weather.refused).items())),
            "dropped": dict(sorted(intake.dropped.items())),
            "clocks_ahead": intake.clock.ahead() if intake.clock else [],
            "stuck": serving.stuck,
            "denied": sorted(self._subscriptions.denied),
            "weather": {"accepted": self.weather.accepted, "stations": serving.with_weather},
            "areas": {"sharing": sharing.state, "sent": sharing.sent, **self.means.status()},
            "live": serving.live_errors,
            **self._upkeep.status(),
        }

    def _greet(self, connection: Connection) -> None:
        self._withdraw_departed(connection)
        # Subscribing again would fetch all that is retained again, so only where it may be lost.
        afresh = not (connection.resumed and self._status_sent)
        retained = {*self._retained_filters(), *self.weather.stations}
        self._subscribe(connection, held=set() if afresh else retained)
        self._upkeep.greet(afresh)
        self.sharing.greet(afresh)
        self._vitals.connected = True
        self._unread_until = time.monotonic() + BACKLOG_SECONDS
        self._backlog_until = self._unread_until if connection.resumed else 0.0
        # A restarted broker may have lost whatever was retained.
        self._announce(connection, self.intake.routes.stations)
        self._publish(connection, self.serving.current)
        self._report(connection, always=True)
        log.info(
            "Serving %d stations through %s, over MQTT %s.",
            *(len(self.intake.routes.stations), connection.broker, connection.protocol),
        )

    def _subscribe(self, connection: Connection, held: Set[str]) -> None:
        wanted = [*self.intake.routes.filters(), *self.weather.stations, *self._retained_filters()]
        self._subscriptions.keep(connection, wanted, held - self.means.unfetched)
        self.means.unfetched.clear()

    def _retained_filters(self) -> list[str]:
        """Those for what agents and the operator leave at the broker."""
        return [*self.sharing.filters(), *self.means.filters(), *self._upkeep.filters()]

    def _announce(self, connection: Connection, stations: Iterable[str], here: bool = True) -> None:
        for station in stations:
            for message in self._outlets.discovery(station, here):
                connection.publish(*message)

    def _withdraw_departed(self, connection: Connection) -> None:
        """A station that moved to another subgraph is left alone: its topic is that agent's."""
        forecaster, origin = self.serving.forecaster, self._closed()
        if (roster := self._store.roster()) == set(forecaster.stations.ids):
            return
        departed = roster.difference(self._network)
        messages = {each: withdrawal(each, origin, forecaster.model) for each in departed}
        self._publish(connection, messages)
        self._announce(connection, departed, here=False)
        connection.flush()  # they are forgotten only once the broker has taken the news
        owed = departed if connection.rejected else ()
        with self._store.transaction():
            self._store.set_roster([*forecaster.stations.ids, *owed])

    def _step(self, connection: Connection) -> None:
        started = self._vitals.beat = time.monotonic()
        # Waiting for the last forecasts to be confirmed bounds the outgoing queue.
        origin = None if connection.unconfirmed else self._share_and_plan(connection, started)
        messages = connection.receive(QUIET_SECONDS if origin is None else 0.005)
        if messages:
            self._take(connection, messages)
        elif time.monotonic() - started >= QUIET_SECONDS:
            self._backlog_until = self._unread_until = 0.0  # the broker has nothing more for us
        if origin is not None and (not messages or started >= self._rest_until):
            started = time.monotonic()
            self._publish(connection, self.serving.serve(origin))
            self._vitals.forecast_seconds.observe(took := time.monotonic() - started)
            self._rest_until = started + (1 + REST_RATIO) * took
        overflowed = self._queued >= SHORTEST_QUEUE and started >= self._backlog_until
        self._queued = 0 if started >= self._backlog_until else self._queued
        missed = self._upkeep.missed()
        self._subscriptions.renew(connection, self._retained_filters() if overflowed else missed)
        if started >= self._status_at:
            self._report(connection)

    def _share_and_plan(self, connection: Connection, now: float) -> int | None:
        """Send the area means of closed hours, and return the origin to forecast from, if any."""
        closed = self._closed()
        # Means are never revised, so what we sent before and the queued readings come in first.
        if not self.sharing.filters() or now >= self._unread_until:
            self.sharing.step(connection, closed)
        origin = self.serving.due(closed, now)
        if closed is None or origin is None or origin == self.serving.origin:
            return origin
        return None if self.means.awaited(origin, closed, now) else origin

    def _take_means(self, messages: list[Message]) -> list[Message]:
        """Take our own area means and the neighbours', and return the other messages."""
        ours, theirs, rest = [], [], []
        for each in messages:
            if self.sharing.wants(each.topic):
                ours.append(each)
            elif self.means.wants(each.topic):
                theirs.append(each)
            else:
                rest.append(each)
        if ours:
            self.sharing.take(ours, time.time())
        if theirs and (hour := self.means.take(theirs, self._closed(), time.time())) is not None:
            self.serving.heard(hour, time.monotonic())
        return rest

    def _take(self, connection: Connection, messages: list[Message]) -> None:
        rest = [each for each in messages if not self._upkeep.take(each)]
        backlog = time.monotonic() < self._backlog_until
        self._queued += sum(not each.retain for each in messages) if backlog else 0
        rest = self._take_means(rest)
        # In their order, as readings can move the clock by which weather is filed.
        for is_weather, run in groupby(rest, lambda each: each.topic in self.weather.stations):
            if is_weather:
                closed = self._closed()
                if self.weather.take(list(run), closed, time.time()):
                    self.serving.revised(closed or 0, time.monotonic())
            elif (earliest := self.intake.take(list(run), time.time(), backlog)) is not None:
                self.serving.revised(earliest, time.monotonic())
                self.sharing.revised(earliest)
                self._vitals.last_reading = time.time()
        connection.acknowledge(messages)

    def _closed(self) -> int | None:
        clock = self.intake.clock
        return clock.closed if clock else closed_by_wall(time.time(), self._settings.grace)

    def _publish(self, connection: Connection, bulletins: dict[str, bytes]) -> None:
        for station, bulletin in bulletins.items():
            for message in self._outlets.forecast(station, bulletin):
                connection.publish(*message)

    def _report(self, connection: Connection, always: bool = False) -> None:
        self._vitals.status = self.status(connection.protocol)
        status = encode(self._vitals.status)
        room = connection.unconfirmed <= len(self.intake.routes.stations)
        if always or (status != self._status_sent and room):
            connection.publish(self._status_topic, status, retain=True)
            self._status_sent, self._status_at = status, time.monotonic() + STATUS_SECONDS

    def _leave(self, connection: Connection) -> None:
        self._take(connection, connection.receive(0))
        connection.publish(self._status_topic, OFFLINE, retain=True)
        connection.flush(seconds=FAREWELL_SECONDS)
