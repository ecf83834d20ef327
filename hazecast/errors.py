"""The error that users see."""

from collections.abc import Sequence


class HazecastError(Exception):
    """A problem that the user can fix, told in one sentence and without a traceback."""


def some(names: Sequence[str], most: int = 5) -> str:
    """List names for a message, cut short when there are many."""
    listed = ", ".join(repr(name) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"
