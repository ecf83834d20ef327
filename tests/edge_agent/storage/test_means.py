import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_agent.storage.database import DATABASE, database
from edge_agent.storage.store import Store
from hazecast.grid import Grid

HOUR = 475_000


def series(start, *values, area="north"):
    return Grid((area,), ("no2",), start, np.array(values, np.float32)[:, None, None])


def test_spans_that_overlap_and_cross_days_read_back_as_one_table(store):
    rng, table = np.random.default_rng(0), np.full(200, np.nan, np.float32)
    for _ in range(50):
        first, values = rng.integers(150), rng.choice([np.nan, 1.25, 7], rng.integers(1, 50))
        part, before = table[first : first + len(values)], table.copy()
        np.copyto(part, values, where=~np.isnan(values))
        news = np.flatnonzero(~np.isnan(table) & (table != before))
        earliest = store.means.add(series(HOUR + int(first), *values))
        assert earliest == (HOUR + news[0] if len(news) else None)
    found = store.means.grid(HOUR, HOUR + 200, ["south", "north"])
    np.testing.assert_array_equal(found.series("no2")[:, 1], table)
    assert found.mask.sum() == np.count_nonzero(~np.isnan(table))


def test_means_go_with_their_days_readings_and_their_hours_stay_fixed(store):
    start = HOUR - HOUR % 24
    with store.transaction():
        store.add_hours(series(start, *range(96), area="007"))
        store.means.add(series(start, *range(96)))
        store.means.fix(range(start, start + 96))
    store.prune(start + 95, late_hours=2, keep_hours=48)
    kept = store.means.grid(start, start + 96, ["north"])
    assert kept.start + kept.filled_rows("no2")[0] == store.first_hour() == start + 48
    assert store.means.unfixed(start, start + 97) == [start + 96]


@pytest.mark.parametrize("stored", [1, 2, 3, 4])
def test_a_store_of_each_format_opens_with_its_means_and_takes_more(tmp_path, stored):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(Path(__file__).with_name(f"store_format_{stored}.sql").read_text())
    with database(tmp_path) as connection:
        means = Store(connection).means
        means.add(series(HOUR + 1, 5, area="0a1b2c3d4e5f"))
        found = means.grid(HOUR - 1, HOUR + 2, ["0a1b2c3d4e5f"]).series("no2")[:, 0]
        np.testing.assert_array_equal(
            found, [31.25, 40.5, 5] if stored == 4 else [np.nan, np.nan, 5]
        )
        assert means.unfixed(HOUR, HOUR + 2) == ([HOUR + 1] if stored == 4 else [HOUR, HOUR + 1])
