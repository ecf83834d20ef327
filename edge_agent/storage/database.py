"""The state folder: its lock, and the format of its database."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hazecast.errors import HazecastError

DATABASE = "readings.sqlite"
APPLICATION_ID = 0x48415A45  # "HAZE"

MOST_CHECKED_BYTES = 100_000_000  # about half a second of a start
_DAMAGED = (
    "It is left as it is: restore the folder from a backup, or move it aside and start again "
    "with --history."
)
_NO_ROOM = (
    "What was stored is safe, and the broker keeps what was not: make room or check the disk, "
    "and start again."
)
ADVICE = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,  # how a quota, or a full disk under the WAL's index, shows
}

# Released stores must open for ever: append a migration, never edit one. That is also why the
# variables are spelt out. The format's version is the number of migrations applied.
_FIRST_VARIABLES = """
    pm25 REAL, pm10 REAL, so2 REAL, no2 REAL, o3 REAL, co REAL, temperature REAL, dew_point REAL,
    pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL
"""
MIGRATIONS = (
    f"""
    PRAGMA application_id = {APPLICATION_ID};
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
    CREATE TABLE stations (station INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
    CREATE TABLE readings (
        second INTEGER, station INTEGER, {_FIRST_VARIABLES}, PRIMARY KEY (second, station)
    ) WITHOUT ROWID;
    CREATE TABLE hours (
        hour INTEGER, station INTEGER, {_FIRST_VARIABLES}, PRIMARY KEY (hour, station)
    ) WITHOUT ROWID;
    CREATE TABLE unsettled (hour INTEGER PRIMARY KEY);
    CREATE TABLE roster (id TEXT PRIMARY KEY) WITHOUT ROWID;
    INSERT INTO facts VALUES ('identity', lower(hex(randomblob(6))));
    """,
    """
    CREATE TABLE weather (
        hour INTEGER, known INTEGER, station INTEGER, temperature REAL, dew_point REAL,
        pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL,
        PRIMARY KEY (hour, known, station)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE weather RENAME TO undated;
    CREATE TABLE weather (
        hour INTEGER, known INTEGER, station INTEGER, temperature REAL, dew_point REAL,
        pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL,
        temperature_issued INTEGER, dew_point_issued INTEGER, pressure_issued INTEGER,
        rain_issued INTEGER, wind_speed_issued INTEGER, wind_direction_issued INTEGER,
        PRIMARY KEY (hour, station, known)
    ) WITHOUT ROWID;
    INSERT INTO weather SELECT *, NULL, NULL, NULL, NULL, NULL, NULL FROM undated;
    DROP TABLE undated;
    """,
    # A pollutant's cell holds the 24 hours of the day as little-endian float32.
    """
    CREATE TABLE means (
        day INTEGER, area TEXT, pm25 BLOB, pm10 BLOB, so2 BLOB, no2 BLOB, o3 BLOB, co BLOB,
        PRIMARY KEY (day, area)
    ) WITHOUT ROWID;
    CREATE TABLE fixed (hour INTEGER PRIMARY KEY);
    """,
)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for one agent. The system lets go of it when the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HazecastError(
                f"Another agent is using {folder}: give each agent its own --state."
            ) from None
        yield


@contextmanager
def database(folder: Path, check: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the folder's database, creating or upgrading it. Its failures become a clear error.

    `check` looks for damage before anything is written, unless that would hold up a start.
    """
    path = folder / DATABASE
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
            version = _version(connection, path)
            if check and path.stat().st_size <= MOST_CHECKED_BYTES:
                _check(connection, path)
            connection.execute("PRAGMA cell_size_check = ON")  # so that damage does not spread
            connection.execute("PRAGMA journal_mode = WAL")  # `history` reads beside the agent
            connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut
            connection.execute("PRAGMA journal_size_limit = 16000000")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                connection.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
            yield connection
    except sqlite3.DatabaseError as error:
        advice = ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
        raise HazecastError(
            f"The store {path} cannot be used: {error}. {advice}".strip()
        ) from error


def _check(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise _damaged(path)


def _damaged(path: Path) -> HazecastError:
    return HazecastError(f"The store {path} cannot be used: it is damaged. {_DAMAGED}")


def _version(connection: sqlite3.Connection, path: Path) -> int:
    try:
        owner, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except UnicodeDecodeError as error:  # SQLite's complaint quotes the damaged schema
        raise _damaged(path) from error
    if tables and owner != APPLICATION_ID:
        raise HazecastError(f"{path} is another program's database.")
    if version > len(MIGRATIONS):
        raise HazecastError(
            f"The store {path} has format {version}, and this release reads up to "
            f"{len(MIGRATIONS)}: upgrade Hazecast."
        )
    return int(version)
