"""What is usual at a station, and how far the air around it departs from what is usual there.

A channel's norm is its mean over the last days, and an anomaly is a reading less its norm.
Anomalies leave out each sensor's bias and each town's level, so they mean the same everywhere.
The other pollutants' stand in for the weather: they show where air is still, and where it clears.
"""

import numpy as np

from hazecast.arrays import Floats, Integers
from hazecast.inputs.channels import Channels
from hazecast.inputs.neighbourhoods import Group, Neighbourhoods, RegionMeans
from hazecast.inputs.regions import mean_of, region_count, summands
from hazecast.record import Record
from hazecast.stations import Stations

CHANGE_GAIN = 2.0
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
MOST_TURN = 7.0  # of a wave's phase, in radians across the network's spread
NORMS_AT_ONCE = (32, 512)  # stations and hours, to stay in the cache


class Background(Record):
    """The target is averaged over each of `mean_days`, and by hour of the day over the last.

    Every channel's anomalies are averaged in whole rings, and those of the `sector_channels` in
    compass sectors, each at its lags. Plane `waves` across the network tell places apart.
    """

    mean_days: tuple[int, ...]
    norm_days: int
    rings_km: tuple[float, ...]
    ring_lags: tuple[int, ...]
    sectors_km: tuple[float, ...]
    sector_lags: tuple[int, ...]
    sector_channels: tuple[int, ...]
    waves: int

    @property
    def target_hours(self) -> int:
        return max(24 * self.mean_days[-1], self.channel_hours)

    @property
    def channel_hours(self) -> int:
        return 24 * self.norm_days + max(*self.ring_lags, *self.sector_lags)

    @property
    def usual_features(self) -> int:
        """The first ones: the target's means, its spreads and its daily cycle."""
        return len(self.mean_days) + 2 + 24

    def features(self, channels: int) -> int:
        rings = channels * len(self.ring_lags) * region_count(self.rings_km, 1)
        sectors = len(self.sector_channels) * len(self.sector_lags) * region_count(self.sectors_km)
        return self.usual_features + 2 * channels + rings + sectors + 2 * self.waves


class BackgroundLayout:
    def __init__(
        self, spec: Background, stations: Stations, groups: list[Group], place: Floats
    ) -> None:
        self.spec = spec
        self.rings = Neighbourhoods(stations, groups, spec.rings_km, sectors=1)
        self.sectors = Neighbourhoods(stations, groups, spec.sectors_km)
        wave = np.arange(1, spec.waves + 1)
        east, north = np.sin(wave * GOLDEN_ANGLE), np.cos(wave * GOLDEN_ANGLE)
        phase = (place[:, :1] * north + place[:, 1:] * east) * MOST_TURN * wave / spec.waves
        self.waves = np.concatenate([np.sin(phase), np.cos(phase)], axis=1, dtype=np.float32) / 2


class BackgroundWindows:
    """`target` holds the first of the `channels` alone, and reaches further back."""

    def __init__(
        self, layout: BackgroundLayout, channels: Channels, target: Channels, rows: Integers
    ) -> None:
        self._layout, self._channels, self._target, spec = layout, channels, target, layout.spec
        needed = np.unique(rows[:, None] - np.array([*spec.ring_lags, *spec.sector_lags]))
        self._needed, self._norms = needed, _norms(channels, needed, 24 * spec.norm_days)
        count, some = channels.values.shape[1], list(spec.sector_channels)

        def anomalies(stations: Integers, hours: Integers) -> Floats:
            return channels.at(stations[:, None], hours) - self._norm(stations[:, None], hours)

        self._rings = RegionMeans(layout.rings, anomalies, count, rows, spec.ring_lags)
        self._sectors = RegionMeans(
            layout.sectors, lambda *at: anomalies(*at)[..., some], len(some), rows, spec.sector_lags
        )

    def features(self, row: Integers, station: Integers, anchor: Floats) -> Floats:
        """[..., feature], where 0 says nothing. `anchor` is the latest scaled target."""
        spec, norms = self._layout.spec, self._norm(station, row)
        month = self._target.last(24 * spec.mean_days[-1], station, row, 0)
        parts = [
            *_usual(month, anchor, spec),
            norms,
            self._channels.at(station, row) - norms,
            *(_changes(x.at(row, station)) for x in (self._rings, self._sectors)),
            self._layout.waves[station],
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def _norm(self, station: Integers, row: Integers) -> Floats:
        return self._norms[station, :, np.searchsorted(self._needed, row)]


def _norms(channels: Channels, rows: Integers, hours: int) -> Floats:
    """[station, channel, row]: the mean over that many hours up to each of the rising rows."""
    values, ends = channels.values, rows + 1 - channels.first
    norms = np.empty((*values.shape[:2], len(rows)), np.float32)
    blocks = (rows - rows[0]) // NORMS_AT_ONCE[1]
    for part in (np.flatnonzero(blocks == block) for block in np.unique(blocks)):
        first, end = ends[part[0]] - hours, ends[part[-1]]
        ago = ends[part] - np.arange(first, end)[:, None]
        inside = ((ago > 0) & (ago <= hours)).astype(np.float32)
        for station in range(0, len(values), NORMS_AT_ONCE[0]):
            some = slice(station, station + NORMS_AT_ONCE[0])
            terms = summands(values[some, :, first:end])
            sums = (terms.reshape(-1, end - first) @ inside).reshape(*terms.shape[:3], -1)
            norms[some, :, part] = mean_of(sums)
    return norms


def _usual(month: Floats, anchor: Floats, spec: Background) -> list[Floats]:
    """The target's means, its spread, and its daily cycle, from its hours [..., hour].

    Means over more than the norm's days are measured from the norm, so a short history gives 0.
    """
    terms = summands(month)
    days, norm = np.array(spec.mean_days), spec.mean_days.index(spec.norm_days)
    # No matrix product: in training, BLAS's threads would spin against torch's at every step.
    by_day = terms.reshape(*terms.shape[:-1], -1, 24)
    sums = np.einsum("...dh->...d", by_day)[..., ::-1].cumsum(axis=-1)[..., days - 1]
    means, cycle = mean_of(sums), mean_of(np.einsum("...dh->...h", by_day))
    spreads = []
    for span in (norm, len(days) - 1):
        values = terms[..., 0, -24 * days[span] :]
        squares = np.einsum("...h,...h->...", values, values) / np.maximum(sums[..., 1, span], 1)
        spreads.append(np.sqrt((squares - means[..., span] ** 2).clip(0)))
    long = CHANGE_GAIN * (means - means[..., norm, None])
    return [
        np.where(days > spec.norm_days, long, means - anchor[..., None]),
        np.stack(spreads, axis=-1),
        CHANGE_GAIN * (cycle - means[..., -1:]),
    ]


def _changes(means: Floats) -> Floats:
    """From [..., lag, channel, region] to the first lag, and the change since each of the rest."""
    means[..., 1:, :, :] = CHANGE_GAIN * (means[..., :1, :, :] - means[..., 1:, :, :])
    return means.reshape(*means.shape[:-3], -1)
