"""The European Air Quality Index of 2024: six levels, from hourly readings."""

from functools import partial

import numpy as np

from hazecast.aqi.standard import Standard
from hazecast.arrays import Floats

UPPER_LIMITS = {
    "pm25": (5, 15, 50, 90, 140),
    "pm10": (15, 45, 120, 195, 270),
    "so2": (20, 40, 125, 190, 275),
    "no2": (10, 25, 60, 100, 150),
    "o3": (60, 100, 120, 160, 180),
}


def _level(readings: Floats, limits: tuple[int, ...]) -> Floats:
    """The level before rounding up, so that a model can tell how near the next one is."""
    return np.interp(readings, (0, *limits, 2 * limits[-1]), range(7))


EU = Standard(
    name="eu",
    scales={name: partial(_level, limits=limits) for name, limits in UPPER_LIMITS.items()},
    categories={
        "good": 1,
        "fair": 2,
        "moderate": 3,
        "poor": 4,
        "very poor": 5,
        "extremely poor": 6,
    },
    healthy=3,
    levels=True,
)
