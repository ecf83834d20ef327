"""Turns a run into a bundle."""

import hazecast  # noqa: F401  (turns telemetry off before any dependency loads)
