"""How well forecasts of an index name its category and warn of unhealthy hours."""

import numpy as np

from hazecast.aqi.standard import Standard
from hazecast.arrays import Floats
from hazecast.record import Record


class Warnings(Record):
    """A ratio is None where nothing was there to count."""

    category_hit_rate: float | None
    detection: float | None
    false_alarm_ratio: float | None
    csi: float | None


class Confusion:
    """Counts of forecasts by observed and forecast category."""

    def __init__(self, standard: Standard) -> None:
        self._standard = standard
        self._counts = np.zeros((len(standard.categories),) * 2, np.int64)

    def add(self, observed: Floats, forecast: Floats) -> None:
        category, counts = self._standard.category, self._counts
        cell = category(observed) * len(counts) + category(forecast)
        counts += np.bincount(cell, minlength=counts.size).reshape(counts.shape)

    def scores(self) -> Warnings:
        counts = self._counts
        unhealthy = sum(top <= self._standard.healthy for top in self._standard.categories.values())
        hits = counts[unhealthy:, unhealthy:].sum()
        misses = counts[unhealthy:, :unhealthy].sum()
        false_alarms = counts[:unhealthy, unhealthy:].sum()
        return Warnings(
            category_hit_rate=_ratio(counts.trace(), counts.sum()),
            detection=_ratio(hits, hits + misses),
            false_alarm_ratio=_ratio(false_alarms, hits + false_alarms),
            csi=_ratio(hits, hits + misses + false_alarms),
        )


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
