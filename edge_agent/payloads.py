"""Turns the payload of a message into a reading, or refuses it with a reason."""

import json
import math
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from hazecast.variables import VARIABLES

MOST_BYTES = 16_384
MOST_DEPTH = 8
EARLIEST_SECOND = 631_152_000  # 1990: clocks that were never set count from 1970 or 1980


class Reason(StrEnum):
    """Why a message was refused. Dashboards depend on these names."""

    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    NOT_JSON = "not_json"
    WRONG_TYPE = "wrong_type"
    NOT_FINITE = "not_finite"
    NO_VALUES = "no_values"
    NO_TIME = "no_time"
    BAD_TIME = "bad_time"
    NO_ZONE = "no_zone"
    CLOCK_UNSET = "clock_unset"
    CLOCK_AHEAD = "clock_ahead"
    TOO_OLD = "too_old"
    OTHER_STATION = "other_station"


class Reading(NamedTuple):
    """Believable values by variable, taken `second` seconds after 1970-01-01 UTC.

    `dropped` names the variables that came with something other than a finite number.
    """

    station: str
    second: int
    values: dict[str, float]
    dropped: tuple[str, ...] = ()


class Window(NamedTuple):
    """The first and the last second that a reading may carry."""

    first: int
    last: int


def read_payload(
    station: str, payload: bytes, window: Window, arrival: int | None
) -> Reading | Reason:
    """`arrival` stands in for a missing time. Give None unless the message is known to be new."""
    fields = _fields(payload)
    if isinstance(fields, Reason):
        return fields
    second = _second(fields.get("time"), arrival)
    if isinstance(second, Reason):
        return second
    if second < EARLIEST_SECOND:
        return Reason.CLOCK_UNSET
    if second < window.first:
        return Reason.TOO_OLD
    if second > window.last:
        return Reason.CLOCK_AHEAD
    values, faults = _values(fields)
    if not values:
        return next(iter(faults.values()), Reason.NO_VALUES)
    return Reading(station, second, values, tuple(faults))


def _fields(payload: bytes) -> dict[str, object] | Reason:
    if len(payload) > MOST_BYTES:
        return Reason.TOO_LARGE
    try:
        fields = json.loads(payload.decode())
    except ValueError:
        return Reason.NOT_JSON
    except RecursionError:
        return Reason.TOO_DEEP
    # Counting brackets spares ordinary payloads the walk.
    if payload.count(b"{") + payload.count(b"[") > MOST_DEPTH and _deeper(fields, MOST_DEPTH):
        return Reason.TOO_DEEP
    return fields if isinstance(fields, dict) else Reason.WRONG_TYPE


def _deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper(item, levels - 1) for item in inner)


def _second(stamp: object, arrival: int | None) -> int | Reason:
    if stamp is None:
        return Reason.NO_TIME if arrival is None else arrival
    if not isinstance(stamp, str):
        return Reason.BAD_TIME
    try:
        moment = datetime.fromisoformat(stamp)
    except ValueError:
        return Reason.BAD_TIME
    return Reason.NO_ZONE if moment.tzinfo is None else math.floor(moment.timestamp())


def _values(fields: dict[str, object]) -> tuple[dict[str, float], dict[str, Reason]]:
    """The believable values, and what is wrong with each unreadable one."""
    values, faults = {}, {}
    for name, value in fields.items():
        variable = VARIABLES.get(name)
        if variable is None or value is None:
            continue
        if type(value) is not float and type(value) is not int:  # isinstance would let bool in
            faults[name] = Reason.WRONG_TYPE
        elif variable.lowest <= value <= variable.highest:
            values[name] = float(value)
        elif type(value) is float and not math.isfinite(value):
            faults[name] = Reason.NOT_FINITE
    return values, faults
