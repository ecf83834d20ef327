"""Keeps an agent's forecaster current, as stations are added, weights learned and bundles sent."""

import logging
import time
from collections import Counter, deque
from importlib.util import find_spec

import numpy as np

from edge_agent.additions import Additions, Lineup
from edge_agent.learning.ledger import BUNDLE
from edge_agent.learning.studies import Studies
from edge_agent.serving.forecasts import Serving
from edge_agent.settings import Settings
from edge_agent.storage.bundles import Bundles
from edge_agent.tally import tally
from edge_agent.trust.keys import OPERATOR, public_keys
from edge_agent.trust.orders import Order, order_inbox
from edge_agent.trust.parcels import Parcel, Refusal
from hazecast.areas import check_disjoint
from hazecast.bundle import Bundle
from hazecast.errors import HazecastError
from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.mqtt import Connection, Message, Topics
from hazecast.stations import Stations

log = logging.getLogger(__name__)


class Upkeep:
    """Make it only while holding the state folder, and `close` it."""

    def __init__(
        self, given: Bundle, additions: Additions, topics: Topics, settings: Settings
    ) -> None:
        self._additions, self._topics, self._settings = additions, topics, settings
        self._stems = (topics.all_weights, f"{topics.bundles}/")
        self._learns = settings.learn and find_spec("torch") is not None
        if settings.learn and not self._learns:
            log.info("torch is not installed, so this agent only serves.")
        if self._learns and not settings.keys:
            log.info("Without --keys, handoff and rollouts are off.")
        self._bundles = Bundles(given, settings.state)
        self._bundle = self._bundles.serving()
        if self._bundle.version != given.version:
            log.info("Serving bundle %s, which was rolled out.", self._bundle.version)
        self._studies = self._studies_of(self._bundle)
        operator = public_keys(settings.keys, [OPERATOR]) if settings.keys else {}
        self._orders = order_inbox(operator) if operator else None
        if self._orders:
            self._orders.sequence = self._bundles.choice.sequence
        self._waiting: deque[tuple[Parcel, bool]] = deque(maxlen=4)  # and whether retained
        self._unheard = False
        self._refusals: Counter[Refusal] = Counter()

    @property
    def stations(self) -> tuple[str, ...]:
        """The subgraph's own, those added included."""
        network, added = self._bundle.contents.network, self._additions.stations
        network = network if added is None else network.joined_by(added)
        return network.only(self._settings.subgraph).stations.ids

    @property
    def lookback(self) -> int:
        return self._bundle.contents.lookback

    def lineup(self) -> Lineup:
        return self._line_up(self._bundle, self._studies, self._additions.stations)

    def filters(self) -> list[str]:
        handoff = self._studies and self._studies.handoff
        orders = [f"{self._topics.bundles}/#"] if self._orders else []
        return orders + (handoff.filters() if handoff else [])

    def missed(self) -> list[str]:
        """The filters whose retained chunks should be fetched again."""
        filters = [f"{self._topics.bundles}/#"] if self._orders and self._orders.missed() else []
        if handoff := self._studies and self._studies.handoff:
            # Neighbours that took a new bundle first may have weights for it already.
            filters += handoff.filters() if self._unheard else handoff.missed()
        self._unheard = False
        return filters

    def greet(self, afresh: bool) -> None:
        if self._studies and self._studies.handoff:
            self._studies.handoff.greet(afresh)

    def take(self, message: Message) -> bool:
        """Whether the message was for us, and so is no reading."""
        if not message.topic.startswith(self._stems):
            return False
        if message.topic.startswith(self._topics.all_weights):
            if self._studies and self._studies.handoff:
                self._studies.handoff.take(message)
            return True
        for outcome in self._orders.take(message, time.monotonic()) if self._orders else ():
            if isinstance(outcome, Parcel):
                self._waiting.append((outcome, message.retain))
            else:
                self._count(outcome)
        return True

    def step(self, connection: Connection, serving: Serving) -> Lineup | None:
        """The lineup to serve with from now on, if it has changed."""
        if self._orders and self._orders.give_up(time.monotonic()):
            self._count(Refusal.INCOMPLETE)
        if self._waiting and (lineup := self._obey(*self._waiting.popleft())):
            return lineup
        if self._studies:
            if self._studies.step(connection):
                return self.lineup()
            self._studies.consider(serving.origin, serving.drifted, serving.forecaster.network)
        return self._additions.renewed(lambda new: self._line_up(self._bundle, self._studies, new))

    def status(self) -> dict[str, object]:
        choice, studies = self._bundles.choice, self._studies
        origins = dict.fromkeys(self._bundle.contents.models, BUNDLE)
        if studies:
            lineages = studies.learner.ledger.entries.models
            origins = {name: lineage.serving.origin for name, lineage in lineages.items()}
        off = {"state": "off"}
        rollout = {
            "state": "on",
            "started_with": choice.given,
            "sequence": choice.sequence,
            "refused": choice.refused,
            "bad_chunks": dict(self._refusals),
        }
        return {
            "bundle": self._bundle.version,
            "model_origin": origins,
            **(studies.status() if studies else {"learning": off, "handoff": off}),
            "rollout": rollout if self._orders else off,
        }

    def close(self) -> None:
        if self._studies:
            self._studies.close()

    def _studies_of(self, bundle: Bundle) -> Studies | None:
        if not self._learns:
            return None
        return Studies(bundle, self._bundles.learned(bundle), self._topics, self._settings)

    def _line_up(self, bundle: Bundle, studies: Studies | None, added: Stations | None) -> Lineup:
        check_disjoint(bundle.contents.network.areas)
        network = {*bundle.contents.network.stations.ids, *(added.ids if added else ())}
        learned, settings = studies.learner.learned() if studies else None, self._settings
        forecaster = Forecaster(
            bundle, settings.subgraph, added, settings.device, learned, settings.threshold
        )
        return forecaster, network

    def _obey(self, parcel: Parcel, retained: bool) -> Lineup | None:
        bundles, choice = self._bundles, self._bundles.choice
        # Written first, so that a bundle that crashes the process is not tried at every start.
        choice.sequence, choice.refused = parcel.label.sequence, "The agent died while trying it."
        bundles.save()
        try:
            order = Order.model_validate(parcel.label.notes)
            if retained and order.predates(choice.given):
                raise HazecastError("The order is older than this agent's BUNDLE: deploy again.")
            back, lineup = order.action == "roll_back", None
            if back == (order.bundle == self._bundle.version):
                bundle = bundles.earlier() if back else bundles.unpack(parcel.data)
                bundle.contents.network.only(self._settings.subgraph)
                studies = self._studies_of(bundle)
                lineup = self._line_up(bundle, studies, self._additions.stations)
                _try_out(lineup[0])
                self.close()
                self._bundle, self._studies, self._unheard = bundle, studies, True
                self.greet(afresh=True)
                log.info("Serving bundle %s, on the operator's order.", bundle.version)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            choice.refused = " ".join(str(error).split())[:300]
            log.warning("Refused a rollout, and go on as before. %s", choice.refused)
            bundles.save()
            return None
        choice.refused = None
        bundles.serve(self._bundle.version, back)
        return lineup

    def _count(self, reason: Refusal) -> None:
        tally(self._refusals, reason, log, "Refused part of a rollout: %s.", reason)


def _try_out(forecaster: Forecaster) -> None:
    """A forecast from made-up readings, which every station must get."""
    stations, hours = forecaster.stations.ids, forecaster.lookback
    values = np.full((hours, len(stations), len(forecaster.variables)), 5, np.float32)
    rows = forecaster.forecast(Grid(stations, forecaster.variables, 0, values), [hours - 1])
    for name in forecaster.columns:
        if np.isfinite(rows.values[name][rows.lead == 1]).sum() < len(stations):
            raise HazecastError(f"The bundle gives no {name} for steady readings.")
