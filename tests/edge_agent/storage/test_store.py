import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.messages.payloads import Reading
from edge_agent.storage import database as state
from edge_agent.storage.database import DATABASE, database, locked
from edge_agent.storage.store import Store
from hazecast.errors import HazecastError
from hazecast.hourly import hourly_grid
from hazecast.variables import VARIABLES

HOUR = 475_000


def reading(hour, second=0, station="a", **values):
    return Reading(station, (HOUR + hour) * 3600 + second, values)


def pm25(store, hours=1):
    return store.grid(HOUR, HOUR + hours).series("pm25")[:, 0].tolist()


def test_a_burst_does_not_outweigh_the_rest_of_the_hour(store):
    store.add([reading(0, second, pm25=100) for second in range(60)] + [reading(0, 1800, pm25=20)])
    assert pm25(store) == [60]


def test_a_repeat_counts_once(store):
    assert store.add([reading(0, rain=2), reading(0, 60, rain=1), reading(0, rain=2)]) == 2
    assert store.add([reading(0, rain=2)]) == 0
    assert store.grid(HOUR, HOUR + 1).series("rain").item() == 3


def test_a_late_reading_corrects_a_settled_hour(store):
    store.add([reading(0, pm25=10)])
    store.settle(HOUR + 1)
    store.add([reading(0, 1800, pm25=30)])
    assert pm25(store) == [20]
    store.settle(HOUR + 1)
    assert pm25(store) == [20]


READINGS = st.builds(
    reading,
    st.integers(0, 2),
    st.sampled_from([0, 1, 299, 300, 3599]),
    st.sampled_from("ab"),
).flatmap(
    lambda empty: st.dictionaries(
        st.sampled_from(["pm25", "rain", "wind_direction"]), st.integers(0, 360), min_size=1
    ).map(lambda values: empty._replace(values=values))
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(READINGS, min_size=1, max_size=8), min_size=1, max_size=4))
def test_any_batches_give_the_hours_that_a_file_of_them_gives(batches):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript("".join(state.MIGRATIONS))
        store = Store(connection)
        for batch in batches:
            store.add(batch)
            store.settle(HOUR + 2)
        found = store.grid(HOUR, HOUR + 3).select("ab")
    rows = [each for batch in batches for each in batch]
    expected = hourly_grid(
        "ab",
        np.array(["ab".index(each.station) for each in rows]),
        np.array([each.second for each in rows]),
        {name: np.array([each.values.get(name, np.nan) for each in rows]) for name in VARIABLES},
        HOUR,
        HOUR + 3,
    )
    np.testing.assert_array_equal(found.values, expected.values)


def test_a_crowded_hour_is_averaged_in_parts_with_the_same_result(store, monkeypatch):
    store.add([reading(0, 7 * n, "abcde"[n % 5], pm25=n, rain=1) for n in range(500)])
    whole = store.grid(HOUR, HOUR + 1)
    monkeypatch.setattr("edge_agent.storage.store.READINGS_AT_ONCE", 200)
    np.testing.assert_array_equal(store.grid(HOUR, HOUR + 1).values, whole.values)
    assert whole.series("rain").tolist() == [[100] * 5]


def test_old_readings_live_on_as_hourly_values_and_then_go(store, tmp_path):
    store.add([reading(hour, pm25=hour) for hour in range(6)])
    store.prune(HOUR + 5, late_hours=2, keep_hours=4)
    np.testing.assert_array_equal(pm25(store, 6), [np.nan, np.nan, 2, 3, 4, 5])
    assert store.recall("horizon") == HOUR + 4
    with database(tmp_path) as connection:
        assert connection.execute("SELECT count(*) FROM readings").fetchone() == (2,)


def test_only_hours_that_hold_readings_age_the_store(store):
    hours = [0, 1, 500, 50_000, 50_001, 50_002]
    store.add([reading(hour, station=each, pm25=7) for hour in hours for each in "ab"])
    store.prune(HOUR + 50_000, late_hours=2, keep_hours=4)
    assert (store.first_hour(), store.recall("horizon")) == (HOUR, HOUR + 500)
    store.prune(HOUR + 50_001, late_hours=2, keep_hours=4)
    assert (store.first_hour(), store.recall("horizon")) == (HOUR + 1, HOUR + 50_000)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["add", "add", "prune", "read"]),
            st.integers(0, 9),
            st.sampled_from("aab"),
        ),
        min_size=20,
        max_size=40,
    )
)
def test_recent_hours_are_those_on_disk_whatever_has_happened_since_they_were_read(steps):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript("".join(state.MIGRATIONS))
        store, start = Store(connection), HOUR
        for index, (action, hour, station) in enumerate(steps):
            if action == "add":
                store.add([reading(hour, index, station, pm25=index)])
            elif action == "prune":
                store.prune(HOUR + hour, late_hours=2, keep_hours=4)
            else:
                start = HOUR + hour - 3
            found = store.recent(start, start + 7, ("a", "b"))
            expected = store.grid(start, start + 7).select(("a", "b"))
            np.testing.assert_array_equal(found.values, expected.values)
            found.values[:] = -1  # as screening may


def test_the_next_hour_reads_no_earlier_one_again(store, monkeypatch):
    store.add([reading(hour, pm25=hour) for hour in range(6)])
    store.prune(HOUR + 4, late_hours=2, keep_hours=5)
    store.recent(HOUR, HOUR + 5, "a")
    spans, read = [], store.grid
    monkeypatch.setattr(store, "grid", lambda *span: spans.append(span) or read(*span))
    store.prune(HOUR + 5, late_hours=2, keep_hours=5)
    assert store.recent(HOUR + 1, HOUR + 6, "a").series("pm25")[:, 0].tolist() == [1, 2, 3, 4, 5]
    assert spans == [(HOUR + 5, HOUR + 6)]


def test_a_failed_transaction_leaves_nothing_behind(store):
    def fail():
        with store.transaction():
            store.add([reading(0, station="lost", pm25=1)])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    store.add([reading(1, station="kept", pm25=2), reading(1, station="lost", pm25=3)])
    assert store.everything().values.tolist() == [[[2], [3]]]


def test_a_store_of_the_first_format_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(Path(__file__).with_name("store_format_1.sql").read_text())
    with database(tmp_path) as connection:
        store = Store(connection)
        assert pm25(store, 2) == [12.5, 30]
        assert (store.identity, store.recall("closed")) == ("0123456789ab", HOUR)
        assert store.roster() == {"007"}


@pytest.mark.parametrize("stored", [2, 3, 4])
def test_a_store_of_a_later_format_opens_with_its_weather(tmp_path, stored):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(Path(__file__).with_name(f"store_format_{stored}.sql").read_text())
    with database(tmp_path) as connection:
        store = Store(connection)
        assert pm25(store, 2) == [12.5, 30]
        ahead = store.weather(HOUR - 1, HOUR).ahead(np.array([HOUR - 1, HOUR]), ["007"])
        assert ahead[0, 0, 2, -2:].tolist() == [3, 315]
        assert ahead[1, 0, 1, -2:].tolist() == [4.5, 315]


def test_a_later_migration_keeps_the_readings_and_an_older_release_then_declines(
    store, tmp_path, monkeypatch
):
    store.add([reading(0, pm25=7)])
    with monkeypatch.context() as later:
        later.setattr(state, "MIGRATIONS", (*state.MIGRATIONS, "CREATE TABLE more (x);"))
        with database(tmp_path) as connection:
            assert pm25(Store(connection)) == [7]
    with pytest.raises(HazecastError, match="upgrade Hazecast"), database(tmp_path):
        pass


def test_a_corrupt_store_is_reported_and_left_as_it_is(tmp_path):
    (tmp_path / DATABASE).write_bytes(b"rubbish" * 200)
    with pytest.raises(HazecastError, match="cannot be used"), database(tmp_path):
        pass
    assert (tmp_path / DATABASE).read_bytes() == b"rubbish" * 200


@pytest.mark.parametrize("page", range(0, 24, 3))
@pytest.mark.parametrize("damage", ["zeros", "noise", "cut"])
def test_damage_anywhere_is_found_before_anything_is_written(tmp_path, page, damage):
    with database(tmp_path) as connection, (store := Store(connection)).transaction():
        store.add([reading(0, second, pm25=1.5) for second in range(3600)])
    whole, at = (tmp_path / DATABASE).read_bytes(), 4096 * page
    middle = bytes(4096) if damage == "zeros" else np.random.default_rng(page).bytes(4096)
    damaged = whole[: at + 2000] if damage == "cut" else whole[:at] + middle + whole[at + 4096 :]
    (tmp_path / DATABASE).write_bytes(damaged)
    with pytest.raises(HazecastError, match="left as it is"), database(tmp_path, check=True):
        pass
    assert (tmp_path / DATABASE).read_bytes() == damaged


def test_a_schema_that_is_no_longer_text_counts_as_damage(tmp_path):
    with database(tmp_path):
        pass
    file = tmp_path / DATABASE
    file.write_bytes(file.read_bytes().replace(b"TABLE facts", b"TA\xffLE facts"))
    with pytest.raises(HazecastError, match="left as it is"), database(tmp_path):
        pass


def test_a_full_disk_is_reported_and_keeps_what_was_committed(store, tmp_path):
    def overfill():
        with database(tmp_path) as connection:
            connection.execute("PRAGMA max_page_count = 1")
            full = Store(connection)
            with full.transaction():
                full.add([reading(1, second, pm25=1) for second in range(3600)])

    store.add([reading(0, pm25=7)])
    with pytest.raises(HazecastError, match=r"disk is full\. What was stored is safe"):
        overfill()
    assert store.everything().values.tolist() == [[[7]]]


def test_two_agents_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(HazecastError, match="Another agent"), locked(tmp_path):
        pass
    with locked(tmp_path):
        pass
