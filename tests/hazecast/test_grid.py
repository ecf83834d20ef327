import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hazecast.grid import Grid

GRID = Grid(("a", "b"), ("pm25", "no2"), 100, np.arange(20, dtype=np.float32).reshape(5, 2, 2))


@given(st.integers(90, 110), st.integers(0, 20))
def test_a_span_has_the_readings_of_its_hours_and_gaps_elsewhere(start, hours):
    span = GRID.between(start, start + hours)
    expected = [4 * (x - 100) if 100 <= x < 105 else np.nan for x in range(start, start + hours)]
    assert (span.start, span.end) == (start, start + hours)
    np.testing.assert_array_equal(span.values[:, 0, 0], expected)


def test_selecting_reorders_and_leaves_gaps_for_what_is_absent():
    chosen = GRID.select(["b", "new"], ["o3", "pm25"])
    np.testing.assert_array_equal(chosen.values[1], [[np.nan, 6], [np.nan, np.nan]])
    assert GRID.mask.all()
