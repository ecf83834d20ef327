"""Mean readings of a station's neighbours, grouped by distance and compass bearing."""

from collections.abc import Iterator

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
    stepped, gaps = terms[..., 0, :], np.isnan(series)
    np.multiply(series, 1 / STEP, out=stepped)
    np.rint(stepped, out=stepped)
    stepped *= STEP
    np.copyto(stepped, 0, where=gaps)
    terms[..., 1, :] = ~gaps
    return terms


def mean_of(sums: Floats) -> Floats:
    """From sums of `summands`, [..., 2, n], to [..., n]. A mean of nothing is NaN."""
    with np.errstate(invalid="ignore"):
        return sums[..., 0, :] / sums[..., 1, :]


class Regions:
    """For each station of a subgraph, the region in which it sees each of the others.

    The first `viewers` look, and the rest are only seen. Whole rings, with one sector, count the
    station itself too. `keep` trades four bytes for each viewer, region and station for time.
    """

    def __init__(
        self,
        stations: Stations,
        rings_km: tuple[float, ...],
        sectors: int = SECTORS,
        viewers: int | None = None,
        keep: bool = False,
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
        self._kept = list(self._members()) if keep else None

    def _members(self) -> Iterator[Floats]:
        """For each part, [viewer and region, station]: 1 where the station is in that region."""
        regions = np.arange(self.count, dtype=np.int8)[:, None]
        for part in self._parts:
            member = self._region[part, None] == regions
            yield member.reshape(-1, member.shape[2]).astype(np.float32)

    def means(self, series: Floats) -> Floats:
        """[station, hour] to [viewer, hour, region], NaN where a region has no reading."""
        stations, hours = series.shape
        terms = summands(series).reshape(stations, -1)
        means = np.empty((len(self._region), hours, self.count), np.float32)
        for part, member in zip(self._parts, self._kept or self._members(), strict=True):
            sums = member @ terms
            sums = sums.reshape(len(sums) // self.count, self.count, 2, hours)
            means[part] = mean_of(sums).swapaxes(1, 2)
        return means
