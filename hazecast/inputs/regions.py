"""Mean readings of a station's neighbours, grouped by distance and compass bearing."""

import numpy as np

from hazecast.arrays import Floats
from hazecast.stations import Stations

SECTORS = 8
# On multiples of this, float32 sums are exact in any order. A mean then does not depend on how
# many hours BLAS is handed at once, and an agent sees the very inputs that a backtest does.
STEP = 2.0**-9


def region_count(rings_km: tuple[float, ...], sectors: int = SECTORS) -> int:
    """A disc out to the first radius, then each ring cut into sectors."""
    return 1 + sectors * (len(rings_km) - 1) if rings_km else 0


def summands(series: Floats) -> Floats:
    """From [..., hour] to [..., 2, hour]: the values in steps, and ones where there are any."""
    terms = np.empty((*series.shape[:-1], 2, series.shape[-1]), np.float32)
    stepped = np.rint(series * (1 / STEP)) * STEP
    terms[..., 1, :] = ~np.isnan(stepped)
    # These two pass over NaN, several times faster than a masked copy.
    np.add(np.fmax(stepped, 0), np.fmin(stepped, 0), out=terms[..., 0, :])
    return terms


def mean_of(sums: Floats) -> Floats:
    """From sums of `summands`, [..., 2, n], to [..., n]. A mean of nothing is NaN."""
    with np.errstate(invalid="ignore"):
        return sums[..., 0, :] / sums[..., 1, :]


class Regions:
    """For each station of a subgraph, the region in which it sees each of the others.

    The first `viewers` look, and the rest are only seen. Whole rings, with one sector, count the
    station itself too.
    """

    def __init__(
        self,
        stations: Stations,
        rings_km: tuple[float, ...],
        sectors: int = SECTORS,
        viewers: int | None = None,
    ) -> None:
        self.count, viewers = region_count(rings_km, sectors), viewers or len(stations)
        self._parts = list(stations.parts(viewers))
        self._region = np.empty((viewers, len(stations)), np.int8)
        for part in self._parts:
            distance, bearing = stations.distances_and_bearings(part)
            ring = np.searchsorted(rings_km, distance)
            sector = np.round(bearing * sectors / 360).astype(int) % sectors
            self._region[part] = np.where(ring == 0, 0, 1 + (ring - 1) * sectors + sector)
        if sectors > 1:
            np.fill_diagonal(self._region, self.count)

    def means(self, series: Floats) -> Floats:
        """[station, hour] to [viewer, hour, region], NaN where a region has no reading."""
        stations, hours = series.shape
        terms = summands(series).reshape(stations, -1)
        regions = np.arange(self.count, dtype=np.int8)[:, None]
        means = np.empty((len(self._region), hours, self.count), np.float32)
        for part in self._parts:
            member = (self._region[part, None] == regions).reshape(-1, stations)
            sums = member.astype(np.float32) @ terms
            sums = sums.reshape(len(sums) // self.count, self.count, 2, hours)
            means[part] = mean_of(sums).swapaxes(1, 2)
        return means
