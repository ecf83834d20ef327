"""The index of past readings as a table, with its category and primary pollutant."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from hazecast.aqi.standard import OFFICIAL, PARTICLES_ONLY, Standard
from hazecast.arrays import Flags
from hazecast.errors import HazecastError
from hazecast.files.writing import CHUNK_ROWS, Columns
from hazecast.grid import Grid


def index_table(grid: Grid, standard: Standard) -> Iterator[Columns]:
    """A row for each station and hour with a pollutant or an index, in chunks.

    A station without gases gets the index of its particles, under that name. Where the standard
    has a rule for missing pollutants, that rule prevails unless no station has a gas.
    """
    if not standard.scales.keys() & grid.variables:
        raise HazecastError(f"The readings have none of {', '.join(standard.scales)}.")
    particles_only = standard.label(np.asarray(standard.measured(grid).any(0))) == PARTICLES_ONLY
    if standard.incomplete_above > 0 and not particles_only.all():
        particles_only[:] = False
    step = max(CHUNK_ROWS // len(grid.stations), 4 * standard.hours)
    for start in range(grid.start, grid.end, step):
        part = grid.between(start - standard.hours + 1, min(start + step, grid.end))
        yield _chunk(part, standard, particles_only)


def _chunk(part: Grid, standard: Standard, particles_only: Flags) -> Columns:
    indices = (
        standard.published(standard.worst(part))
        if particles_only.all()
        else standard.official(part)
    )
    listed = standard.measured(part).any(axis=2) | ~np.isnan(indices)
    listed[: standard.hours - 1] = False  # those hours belong to the chunk before
    hour, station = np.nonzero(listed)
    index = indices[hour, station]

    # Pollutants may tie, so each set of them is a name, and each pollutant a bit of its number.
    pollutants, primary = [], np.zeros(len(index), int)
    for bit, (pollutant, sub_index) in enumerate(standard.sub_indices(part)):
        decides = standard.published(sub_index[hour, station]) == index
        primary |= (decides & (index > standard.primary_above)) << bit
        pollutants.append(pollutant)
    sets = [
        " ".join(compress(pollutants, (number >> bit & 1 for bit in range(len(pollutants)))))
        for number in range(2 ** len(pollutants))
    ]
    return {
        "station": (part.stations, station),
        "time": part.start + hour,
        "aqi": index,
        "category": ([*standard.categories, ""], standard.category(index)),
        "primary": (sets, primary),
        "standard": (standard.labels, np.where(particles_only[station], PARTICLES_ONLY, OFFICIAL)),
    }
