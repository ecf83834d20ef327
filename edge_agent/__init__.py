"""Serves one subgraph: readings in and forecasts out, over MQTT."""

import hazecast  # noqa: F401  (turns telemetry off before any dependency loads)
