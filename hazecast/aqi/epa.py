"""The US EPA's index of 2024, hour by hour: NowCast for particles, trailing means for gases."""

from dataclasses import dataclass

import numpy as np

from hazecast.aqi.standard import Standard
from hazecast.arrays import Floats
from hazecast.variables import MICROGRAMS_PER_PPB

INDICES = np.array([-1, 50, 100, 150, 200, 300, 500])
NOWCAST_HOURS = 12
# A mean needs readings in this share of its hours.
COMPLETENESS = 0.75


@dataclass(frozen=True)
class Bands:
    """The upper limit of each band from `first` on, counted in steps of truncation."""

    step: float
    limits: tuple[int, ...]
    first: int = 0
    lowest: int = 0

    def __call__(self, concentration: Floats) -> Floats:
        """NaN below the first band. The last band extends upwards."""
        steps = np.floor(concentration / self.step + 1e-3)
        edges = np.array([self.lowest - 1, *self.limits])
        band = np.clip(np.searchsorted(edges, steps) - 1, 0, len(self.limits) - 1)
        low, high = edges[band] + 1, edges[band + 1]
        index_low, index_high = INDICES[self.first + band] + 1, INDICES[self.first + band + 1]
        exact = index_low + (index_high - index_low) * (steps - low) / (high - low)
        return np.where(steps >= self.lowest, np.floor(exact + 0.5), np.nan)


PM25 = Bands(0.1, (90, 354, 554, 1254, 2254, 3254))
PM10 = Bands(1, (54, 154, 254, 354, 424, 604))
CO_PPM = Bands(0.1, (44, 94, 124, 154, 304, 504))
NO2_PPB = Bands(1, (53, 100, 360, 649, 1249, 2049))
O3_8H_PPB = Bands(1, (54, 70, 85, 105, 200))
O3_1H_PPB = Bands(1, (164, 204, 404, 604), first=2, lowest=125)
SO2_1H_PPB = Bands(1, (35, 75, 185, 304))
SO2_24H_PPB = Bands(1, (604, 1004), first=4, lowest=305)


def _by_age(readings: Floats, hours: int) -> list[Floats]:
    """The readings of each hour, then those of the hour before it, and so on."""
    padded = np.pad(readings, ((hours - 1, 0), (0, 0)), constant_values=np.nan)
    return [padded[hours - 1 - age : len(padded) - age] for age in range(hours)]


def nowcast(readings: Floats) -> Floats:
    """A 12-hour mean that leans on the latest hours the more the air is changing."""
    past = _by_age(readings, NOWCAST_HOURS)
    lowest, highest = readings.copy(), readings.copy()
    for earlier in past:
        np.fmin(lowest, earlier, out=lowest)
        np.fmax(highest, earlier, out=highest)
    factor = np.maximum(lowest / np.maximum(highest, 1e-9), 0.5)
    total, weights = np.zeros_like(readings), np.zeros_like(readings)
    for earlier in reversed(past):
        total = total * factor + np.nan_to_num(earlier)
        weights = weights * factor + ~np.isnan(earlier)
    recent = sum(~np.isnan(earlier) for earlier in past[:3])
    return total / np.where(recent >= 2, weights, np.nan)


def trailing_mean(readings: Floats, hours: int) -> Floats:
    total, count = np.zeros_like(readings), np.zeros_like(readings)
    for earlier in _by_age(readings, hours):
        total += np.nan_to_num(earlier)
        count += ~np.isnan(earlier)
    return total / np.where(count >= COMPLETENESS * hours, count, np.nan)


def _ozone(readings: Floats) -> Floats:
    ppb = readings / MICROGRAMS_PER_PPB["o3"]
    return np.fmax(np.minimum(O3_8H_PPB(trailing_mean(ppb, 8)), 300), O3_1H_PPB(ppb))


def _sulphur_dioxide(readings: Floats) -> Floats:
    """Hourly values set the index up to 200, and only the daily mean takes it higher."""
    ppb = readings / MICROGRAMS_PER_PPB["so2"]
    hourly = SO2_1H_PPB(ppb)
    return np.where(hourly > 200, np.fmax(SO2_24H_PPB(trailing_mean(ppb, 24)), 200), hourly)


US_EPA = Standard(
    name="us-epa",
    scales={
        "pm25": lambda readings: PM25(nowcast(readings)),
        "pm10": lambda readings: PM10(nowcast(readings)),
        "so2": _sulphur_dioxide,
        "no2": lambda readings: NO2_PPB(readings / MICROGRAMS_PER_PPB["no2"]),
        "o3": _ozone,
        # Milligrams are to ppm as micrograms are to ppb.
        "co": lambda readings: CO_PPM(trailing_mean(readings, 8) / MICROGRAMS_PER_PPB["co"]),
    },
    categories={
        "good": 50,
        "moderate": 100,
        "unhealthy for sensitive groups": 150,
        "unhealthy": 200,
        "very unhealthy": 300,
        "hazardous": np.inf,
    },
    healthy=100,
    hours=24,
)
