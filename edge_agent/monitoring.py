"""`/healthz`, `/readyz` and Prometheus `/metrics`. None shows a reading."""

import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge_agent.web import Request, Response, plain

STUCK_SECONDS = 120.0  # well over the longest wait for a broker
FORECAST_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
# Each counter's name, help, label if it has one, and path in the status.
COUNTERS = (
    ("readings_accepted", "Readings stored.", None, "accepted"),
    ("readings_repeated", "Readings that were stored already.", None, "repeated"),
    ("readings_refused", "Messages refused.", "reason", "refused"),
    ("fields_dropped", "Unreadable fields of good messages.", "variable", "dropped"),
    ("promotions", "Weights that passed the gate.", "origin", "learning.promotions"),
    ("rollbacks", "Returns to earlier weights.", None, "learning.rollbacks"),
    ("training_failures", "Rounds of learning that failed.", None, "learning.failures"),
    ("handoffs_sent", "Weights published.", None, "handoff.sent"),
    ("handoffs_received", "Neighbours' weights taken in for the gate.", None, "handoff.received"),
    ("handoffs_refused", "Weights refused before the gate.", "reason", "handoff.refused"),
    ("area_means_sent", "Messages of area means published.", None, "areas.sent"),
    ("area_means_accepted", "Neighbours' messages of area means taken.", None, "areas.accepted"),
    ("area_means_refused", "Messages of area means refused.", "reason", "areas.refused"),
)
LIVE = {
    "mae": "Error of the last week's forecasts.",
    "persistence_mae": "Error of repeating the latest reading, on the same forecasts.",
    "skill": "The share by which the error is below persistence's.",
    "coverage": "The share of the last week's readings that the 80% intervals held.",
}


class Vitals:
    """The agent's loop replaces these values whole, and other threads only read them."""

    def __init__(self) -> None:
        self.beat: float | None = None  # None while it starts, which may take long with a history
        self.connected = False
        self.last_reading: float | None = None
        self.status: Mapping[str, Any] = {}
        self.registry = CollectorRegistry()
        self.forecast_seconds = Histogram(
            "hazecast_forecast_seconds",
            "From the store to every station's message.",
            buckets=FORECAST_BUCKETS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    @property
    def healthy(self) -> bool:
        return self.beat is None or time.monotonic() - self.beat < STUCK_SECONDS

    def answer(self, request: Request) -> Response | None:
        if request.path == "/metrics":
            metrics = exposition.generate_latest(self.registry)
            return Response(HTTPStatus.OK, exposition.CONTENT_TYPE_PLAIN_0_0_4, metrics)
        if request.path in ("/healthz", "/readyz"):
            well = self.healthy and (self.connected or request.path == "/healthz")
            return plain(HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE)
        return None

    def collect(self) -> Iterator[Metric]:
        status = self.status
        yield GaugeMetricFamily("hazecast_connected", "1 while subscribed.", self.connected)
        if not status:
            return
        about = {name: str(status[name]) for name in ("subgraph", "model", "bundle", "provider")}
        info = GaugeMetricFamily("hazecast_agent_info", "What serves.", labels=list(about))
        info.add_metric(list(about.values()), 1)
        yield info
        origin = status["origin"] and datetime.fromisoformat(status["origin"]).timestamp()
        for name, text, moment in (
            ("last_reading", "When a new reading last arrived.", self.last_reading),
            ("forecast_origin", "The start of the latest forecast's origin.", origin),
        ):
            if moment:
                yield GaugeMetricFamily(f"hazecast_{name}_timestamp_seconds", text, moment)
        text = "The start of the last hour that a neighbour has sent area means for."
        heard = GaugeMetricFamily(
            "hazecast_area_means_timestamp_seconds", text, labels=["neighbour"]
        )
        for neighbour, hour in status["areas"]["heard"].items():
            heard.add_metric([neighbour], datetime.fromisoformat(hour).timestamp() if hour else 0)
        yield heard
        for name, text, label, path in COUNTERS:
            section, _, field = path.rpartition(".")
            counts = (status[section] if section else status).get(field)
            family = CounterMetricFamily(f"hazecast_{name}", text, labels=[label] if label else [])
            for value, count in (counts or {}).items() if label else [("", counts or 0)]:
                family.add_metric([str(value)] if label else [], count)
            yield family
        for field, text in LIVE.items():
            gauge = GaugeMetricFamily(f"hazecast_live_{field}", text, labels=["target"])
            for target, live in status["live"].items():
                if live[field] is not None:
                    gauge.add_metric([target], live[field])
            yield gauge
