"""Which origins to prepare inputs for, where there are more than a fit can use."""

import numpy as np

from hazecast.arrays import Integers
from hazecast.grid import Grid
from hazecast.inputs.windows import LOOKBACK
from hazecast.variables import POLLUTANTS

# Neighbouring origins repeat each other, so many readings offer one in 2, 3 or 6. Those divide
# most lags, which leaves fewer hours to prepare. The hours of the day take turns, by spells.
STRIDES, SPELL_HOURS = (1, 2, 3, 6), 5 * 24


def thinned(grid: Grid, rows: Integers, enough: int) -> Integers:
    """At least one of the rising `rows`, and `enough` station-hours if they hold that many.

    Those in the network's long gaps have no forecast, so they neither count nor stay.
    """
    pollutants = (name for name in grid.variables if name in POLLUTANTS)
    filled = np.unique(np.concatenate([[-LOOKBACK], *map(grid.filled_rows, pollutants)]))
    live = rows[rows - filled[np.searchsorted(filled, rows, "right") - 1] < LOOKBACK]
    stride = max(x for x in STRIDES if x == 1 or len(live) * len(grid.stations) >= x * enough)
    live = live.compress((live + live // SPELL_HOURS) % stride == 0)
    return live if len(live) else rows[-1:]
