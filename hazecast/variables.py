"""What a station can measure, in which unit, and which values are believable."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Variable:
    """Values outside `lowest` to `highest` are fault codes, such as -999, and count as missing."""

    unit: str
    lowest: float
    highest: float
    kind: Literal["concentration", "level", "amount", "direction"]


# Reference monitors read a little below zero in clean air. Dropping those values biases means.
VARIABLES = {
    "pm25": Variable("µg/m³", -20, 5000, "concentration"),
    "pm10": Variable("µg/m³", -20, 9998, "concentration"),
    "so2": Variable("µg/m³", -20, 5000, "concentration"),
    "no2": Variable("µg/m³", -20, 5000, "concentration"),
    "o3": Variable("µg/m³", -20, 2000, "concentration"),
    "co": Variable("mg/m³", -0.5, 200, "concentration"),
    "temperature": Variable("°C", -90, 70, "level"),
    "dew_point": Variable("°C", -90, 50, "level"),
    "pressure": Variable("hPa", 300, 1100, "level"),
    "rain": Variable("mm", 0, 400, "amount"),
    "wind_speed": Variable("m/s", 0, 120, "level"),
    "wind_direction": Variable("degrees", 0, 360, "direction"),
}
POLLUTANTS = tuple(name for name, x in VARIABLES.items() if x.kind == "concentration")

# Litres in a mole of gas at 25 °C and 1013 hPa, the reference state in China and the USA.
MOLAR_VOLUME = 24.45
GRAMS_PER_MOLE = {"so2": 64.066, "no2": 46.006, "o3": 47.997, "co": 28.010}
MICROGRAMS_PER_PPB = {gas: grams / MOLAR_VOLUME for gas, grams in GRAMS_PER_MOLE.items()}
