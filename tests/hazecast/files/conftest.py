import numpy as np
import pytest

from hazecast.files.reading_options import ReadingOptions
from hazecast.files.readings import read_readings
from hazecast.hours import hour_text


@pytest.fixture
def save(tmp_path):
    def saved(text, name="readings.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return saved


@pytest.fixture
def read(save):
    """Text or a path, read into {(station, UTC hour as 2024-01-31T13): value} for one variable."""

    def values(source, of="pm25", **options):
        path = save(source) if isinstance(source, str) else source
        grid = read_readings([path], ReadingOptions(**options))
        series = grid.series(of)
        return {
            (grid.stations[s], hour_text(grid.start + int(h))[:13]): round(float(series[h, s]), 3)
            for h, s in np.argwhere(~np.isnan(series))
        }

    return values
