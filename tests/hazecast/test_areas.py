import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hazecast.areas import Area, area_means
from hazecast.grid import Grid


@given(st.lists(st.integers(3, 9), max_size=4), st.integers(0, 99))
def test_a_mean_is_of_its_own_stations_and_needs_three_that_are_not_zero(sizes, seed):
    rng, ids = np.random.default_rng(seed), tuple(map(str, range(sum(sizes))))
    values = rng.uniform(1, 300, (60, len(ids), 2)).astype(np.float32)
    values *= rng.choice([1, 0, np.nan], values.shape, p=[0.7, 0.1, 0.2])
    parts = np.split(rng.permutation(len(ids)), np.cumsum(sizes, dtype=int))[:-1]
    areas = [Area(subgraph=0, stations=[ids[i] for i in x], lat=0, lon=0) for x in parts]
    found = area_means(Grid(ids, ("pm25", "temperature"), 7, values), areas)
    assert (found.variables, found.start, len(found.stations)) == (("pm25",), 7, len(sizes))
    for index, part in enumerate(parts):
        own = values[:, part, 0]
        expected = [np.nanmean(hour) if (hour > 0).sum() >= 3 else np.nan for hour in own]
        np.testing.assert_allclose(found.values[:, index, 0], expected, atol=0.0051)
