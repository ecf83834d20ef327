"""The standards by name."""

from hazecast.aqi.china import CN_2012, CN_2026
from hazecast.aqi.epa import US_EPA
from hazecast.aqi.europe import EU

STANDARDS = {standard.name: standard for standard in (CN_2026, CN_2012, US_EPA, EU)}
