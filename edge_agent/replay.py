"""Publishes a table of readings as its sensors would have."""

import json
import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from hazecast.arrays import Floats, Integers
from hazecast.errors import HazecastError
from hazecast.hours import SECONDS_PER_HOUR
from hazecast.mqtt import Broker, Connection, Topics
from hazecast.variables import VARIABLES

# Mosquitto queues 1,000 messages for a client, so at this pace an agent may pause for 2 seconds.
DEFAULT_RATE = 500.0
DEFAULT_SPEED = 5.0
MOST_UNCONFIRMED = 100


def chosen(rows: pl.DataFrame, start: int | None, until: int | None) -> pl.DataFrame:
    """The rows that have a value, from hour `start` up to hour `until`, in time order."""
    keep = pl.any_horizontal(pl.col(name).is_finite() for name in VARIABLES if name in rows)
    if start is not None:
        keep &= pl.col("second") >= start * SECONDS_PER_HOUR
    if until is not None:
        keep &= pl.col("second") < until * SECONDS_PER_HOUR
    rows = rows.filter(keep)
    if rows.is_empty():
        raise HazecastError("There are no readings to replay: check --from and --until.")
    return rows.sort("second", maintain_order=True)


def timetable(second: Integers, speed: float | None) -> Floats:
    """When to send each reading, in seconds from the start. A long gap counts as one hour."""
    hours = np.minimum(np.diff(second, prepend=second[0]) / SECONDS_PER_HOUR, 1)
    if speed is not None:
        return np.cumsum(hours / speed)
    return np.cumsum(np.maximum(hours / DEFAULT_SPEED, 1 / DEFAULT_RATE))


def payloads(rows: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Each row's station and message."""
    names = [name for name in VARIABLES if name in rows]
    for part in rows.iter_slices(10_000):
        # Through text, so that a float32 of 41.3 is not sent as 41.29999923706055.
        short = part.select("station", "second", pl.col(names).cast(pl.String).cast(pl.Float64))
        for station, second, *values in short.iter_rows():
            message = {"time": datetime.fromtimestamp(second, UTC).isoformat()}
            for name, value in zip(names, values, strict=True):
                if value is not None and math.isfinite(value):
                    message[name] = value
            yield station, json.dumps(message).encode()


def replay(rows: pl.DataFrame, broker: Broker, topics: Topics, speed: float | None) -> None:
    """Return once the broker has confirmed every reading."""
    moments = timetable(rows["second"].to_numpy(), speed)
    with Connection(broker) as connection:
        start = time.monotonic()
        for (station, payload), moment in zip(payloads(rows), moments, strict=True):
            # After a stall, catching up in one burst could overflow the broker's queues.
            start = max(start, time.monotonic() - moment - 0.1)
            while (wait := start + moment - time.monotonic()) > 0:
                connection.receive(min(wait, 1))
            connection.publish(topics.reading(station), payload)
            connection.flush(leave=MOST_UNCONFIRMED)
        connection.flush()
        if connection.rejected:
            raise HazecastError(
                f"The broker {broker} refused {connection.rejected:,} of {len(rows):,} readings."
            )
