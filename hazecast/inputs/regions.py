"""Mean readings of a station's neighbours, grouped by distance and compass bearing."""

from collections.abc import Iterator

import numpy as np

from hazecast.arrays import Floats
from hazecast.stations import Stations

SECTORS = 8
# On multiples of this, float32 sums are exact in any order. A mean then does not depend on how
# many hours BLAS is handed at once, and an agent sees the very inputs that a backtest does.
STEP = 2.0**-9
ROUNDER = 1.5 * 2**23 * STEP  # float32 numbers near this are a step apart
SETS_AT_ONCE = 1024


def region_count(rings_km: tuple[float, ...], sectors: int = SECTORS) -> int:
    """A disc out to the first radius, then each ring cut into sectors."""
    return 1 + sectors * (len(rings_km) - 1) if rings_km else 0


def summands(series: Floats) -> Floats:
    """From [..., hour] to [..., 2, hour]: the values in steps, and ones where there are any."""
    terms = np.empty((*series.shape[:-1], 2, series.shape[-1]), np.float32)
    stepped, known = np.add(series, ROUNDER, dtype=np.float32), ~np.isnan(series)
    stepped -= ROUNDER
    # On the bits, a product clears NaN, and is quicker than a masked copy.
    np.multiply(stepped.view(np.int32), known, out=terms.view(np.int32)[..., 0, :])
    terms[..., 1, :] = known
    return terms


def mean_of(sums: Floats) -> Floats:
    """From sums of `summands`, [..., 2, n], to [..., n]. A mean of nothing is NaN."""
    with np.errstate(invalid="ignore"):
        return sums[..., 0, :] / sums[..., 1, :]


class Regions:
    """For each station of a subgraph, the stations that it sees in each region.

    The first `viewers` look, and the rest are only seen. Whole rings, with one sector, count the
    station itself too. A town's stations mostly see the same sets, so each set is summed once.
    They are held as bits, or with `keep` as floats, which is quicker.
    """

    def __init__(
        self,
        stations: Stations,
        rings_km: tuple[float, ...],
        sectors: int = SECTORS,
        viewers: int | None = None,
        keep: bool = False,
    ) -> None:
        self.count, self._stations = region_count(rings_km, sectors), len(stations)
        sets: dict[bytes, int] = {}
        seen = []
        for part in stations.parts(viewers):
            distance, bearing = stations.distances_and_bearings(part)
            ring = np.searchsorted(rings_km, distance)
            sector = np.round(bearing * sectors / 360).astype(int) % sectors
            region = np.where(ring == 0, 0, 1 + (ring - 1) * sectors + sector).astype(np.int8)
            if sectors > 1:
                np.fill_diagonal(region[:, part], self.count)
            bits = np.packbits(region[:, None] == np.arange(self.count, dtype=np.int8)[:, None], 2)
            rows = bits.view(f"V{bits.shape[2]}").ravel().tolist()
            seen += [sets.setdefault(row, len(sets)) for row in rows]
        self._seen = np.array(seen, np.int32).reshape(-1, self.count)
        self._sets = np.frombuffer(b"".join(sets), np.uint8).reshape(len(sets), -1)
        self._kept = list(self._tables()) if keep else None

    def _tables(self) -> Iterator[Floats]:
        """[set, station], in parts: 1 where the station is in the set."""
        for first in range(0, len(self._sets), SETS_AT_ONCE):
            bits = self._sets[first : first + SETS_AT_ONCE]
            yield np.unpackbits(bits, axis=1, count=self._stations).astype(np.float32)

    def means(self, series: Floats) -> Floats:
        """[station, hour] to [viewer, hour, region], NaN where a region has no reading.

        In half precision, as these are the largest arrays in training.
        """
        terms = summands(series).reshape(self._stations, -1)
        sums = (table @ terms for table in self._kept or self._tables())
        means = [mean_of(x.reshape(len(x), 2, -1)).astype(np.float16) for x in sums]
        return np.concatenate(means).take(self._seen, axis=0).swapaxes(1, 2)
