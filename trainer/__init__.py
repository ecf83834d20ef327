"""Splits a network into subgraphs and trains their models."""

import hazecast  # noqa: F401  (turns telemetry off before any dependency loads)
