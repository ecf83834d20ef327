"""A file as a header and blocks of cells, before any cell has a meaning."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

import polars as pl

from hazecast.errors import HazecastError
from hazecast.files.delimited import LINE, delimited_blocks, find_header

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
PARQUET_SUFFIXES = (".parquet", ".pq")
BLOCK_CELLS = 8_000_000


@dataclass(frozen=True)
class Table:
    """`blocks` takes a name for each wanted column's position, and adds the column `LINE`."""

    header: tuple[str, ...]
    blocks: Callable[[Mapping[str, int]], Iterator[pl.DataFrame]]
    is_text: bool = True
    separator: str = ""
    known_rows: int = 0

    def place(self, line: int) -> str:
        return f"{'line' if self.is_text else 'row'} {line}"


def is_table(path: Path) -> bool:
    name = path.name.lower()
    return name.endswith(PARQUET_SUFFIXES) or name.removesuffix(".gz").endswith(TEXT_SUFFIXES)


@contextmanager
def open_table(
    path: Path, encoding: str, recognised: Callable[[Sequence[str]], int]
) -> Iterator[Table]:
    """Open a file, and put its name on every error raised while it is open.

    The header of a text file is the line in which `recognised` counts the most names.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET_SUFFIXES:
            yield _parquet_table(path)
        elif suffix in (".xls", ".xlsx", ".ods", ".zip", ".json", ".jsonl"):
            raise HazecastError(f"{suffix} files are not read; save the table as CSV or Parquet.")
        else:
            with _open_text(path, encoding) as stream:
                header = find_header(stream, recognised)
                blocks = partial(delimited_blocks, stream, header)
                yield Table(header.names, blocks, separator=header.separator)
    except HazecastError as error:
        raise HazecastError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise HazecastError(
            f"{path}: this is not {encoding} text; save it as UTF-8 or give --encoding, "
            "such as cp1252, gbk or utf-16."
        ) from error
    except (pl.exceptions.PolarsError, csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        cause = str(error).partition("\n")[0]
        raise HazecastError(f"{path}: the file is damaged or not a table ({cause}).") from error


def _open_text(path: Path, encoding: str) -> TextIO:
    try:
        if path.suffix.lower() == ".gz":
            return gzip.open(path, "rt", encoding=encoding)
        return path.open(encoding=encoding)
    except LookupError as error:
        raise HazecastError(f"--encoding {encoding!r} is not a known encoding.") from error


def _parquet_table(path: Path) -> Table:
    rows = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    header = tuple(rows.collect_schema())
    length = rows.select(pl.len()).collect().item()

    def blocks(wanted: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        chosen = rows.select(pl.nth(position).alias(name) for name, position in wanted.items())
        step = max(BLOCK_CELLS // len(wanted), 1)
        for first in range(0, length, step):
            yield chosen.slice(first, step).collect().with_row_index(LINE, first + 1)

    return Table(header, blocks, is_text=False, known_rows=length)
