"""Time inside Hazecast: an hour is the count of whole hours from 1970-01-01 UTC to its start."""

from datetime import UTC, datetime

SECONDS_PER_HOUR = 3600


def hour_of(moment: datetime) -> int:
    """The hour that contains a moment, which must carry its zone."""
    return int(moment.timestamp() // SECONDS_PER_HOUR)


def hour_text(hour: int) -> str:
    """The start of an hour in ISO 8601, with its offset."""
    return datetime.fromtimestamp(hour * SECONDS_PER_HOUR, UTC).isoformat()
