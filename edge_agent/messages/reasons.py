"""Why a message, or one reading of a batch, is refused."""

from enum import StrEnum


class Reason(StrEnum):
    """Dashboards depend on these names."""

    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    TOO_MANY = "too_many"
    NOT_JSON = "not_json"
    WRONG_TYPE = "wrong_type"
    NOT_FINITE = "not_finite"
    BAD_UNIT = "bad_unit"
    AMBIGUOUS_NAMES = "ambiguous_names"
    INVALID = "invalid"
    NO_VALUES = "no_values"
    NO_TIME = "no_time"
    BAD_TIME = "bad_time"
    NO_ZONE = "no_zone"
    AMBIGUOUS_TIME = "ambiguous_time"
    CLOCK_UNSET = "clock_unset"
    CLOCK_AHEAD = "clock_ahead"
    TOO_OLD = "too_old"
    NO_STATION = "no_station"
    OTHER_STATION = "other_station"
    OTHER_AREA = "other_area"


MEANINGS = {
    Reason.TOO_LARGE: "the payload has more bytes than the limit",
    Reason.TOO_DEEP: "the payload is nested deeper than the limit",
    Reason.TOO_MANY: "the batch has more readings than the limit",
    Reason.NOT_JSON: "the payload is not JSON in UTF-8",
    Reason.WRONG_TYPE: "it is not an object, or its only variables are not numbers",
    Reason.NOT_FINITE: "its only variables are NaN or infinite",
    Reason.BAD_UNIT: "its only variables come in unknown units; give the source `units`",
    Reason.AMBIGUOUS_NAMES: "two fields mean one variable; give the source `fields` or `ignore`",
    Reason.INVALID: "it is flagged invalid, or does not meet the source's `valid_if`",
    Reason.NO_VALUES: "it has no variable with a believable value",
    Reason.NO_TIME: "it has no time, and is not known to be new",
    Reason.BAD_TIME: "its time cannot be read, or is one that the zone's clocks skipped",
    Reason.NO_ZONE: "its time has no offset; send one, or give the source a `timezone`",
    Reason.AMBIGUOUS_TIME: "its local time came twice that night, and it is too late to tell which",
    Reason.CLOCK_UNSET: "its time is before 1990, so the device's clock was never set",
    Reason.CLOCK_AHEAD: "its time is in the future; check the device's clock and the zone",
    Reason.TOO_OLD: "it is older than the single readings that the store keeps",
    Reason.NO_STATION: "it has no station id at the source's `station`",
    Reason.OTHER_STATION: "its station is not one of this agent's",
    Reason.OTHER_AREA: "an area is not that neighbour's in this bundle, as during a rollout",
}
