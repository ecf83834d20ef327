"""Find the header of delimited text, and split the lines below it into cells."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

import polars as pl

from hazecast.errors import HazecastError

LINE = "line"
SEPARATORS = ",;\t|"
HEADER_LINES = 50
LONGEST_LINE = 1_000_000
BLOCK_CHARACTERS = 8_000_000
SURPLUS_CELLS = 3
DATE = re.compile(r"\d+[-/]\d+[-/]\d+[T ]\d")


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    line: int
    read_ahead: str


def find_header(stream: TextIO, recognised: Callable[[Sequence[str]], int]) -> Header:
    """The line and separator that give the most recognised names, and then the most cells."""
    lines = [_next_line(stream).lstrip("\ufeff") for _ in range(HEADER_LINES)]
    candidates = [
        (tuple(cell.strip() for cell in next(_records([line], separator))), separator, index)
        for index, line in enumerate(lines)
        if line.strip()
        for separator in SEPARATORS
        if separator in line or separator == SEPARATORS[0]
    ]

    def merit(found: tuple[tuple[str, ...], str, int]) -> tuple[int, int]:
        # A row of data can hold words such as "hour" and "PM10", but a header holds no date.
        cells = found[0]
        return 0 if any(map(DATE.match, cells)) else recognised(cells), len(cells)

    names, separator, index = max(candidates, key=merit, default=((), ",", 0))
    return Header(names, separator, index + 1, "".join(lines[index + 1 :]))


def delimited_blocks(
    stream: TextIO, header: Header, wanted: Mapping[str, int]
) -> Iterator[pl.DataFrame]:
    """Blocks of text cells, without remarks, or headers repeated where files were joined."""
    width = len(header.names)
    schema = {str(position): pl.String for position in range(width + SURPLUS_CELLS)}
    repeat = pl.all_horizontal(
        pl.nth(position).str.strip_chars('\ufeff" ') == header.names[position]
        for position in {min(wanted.values()), max(wanted.values())}
    )
    alone = pl.all_horizontal(pl.nth(range(1, len(schema))).is_null())
    remark = alone & pl.nth(0).str.contains("^(#|```)")
    surplus = pl.any_horizontal(
        pl.nth(range(width, len(schema))).str.strip_chars().str.len_bytes() > 0
    )
    text, line = header.read_ahead, header.line + 1
    while text := text + stream.read(BLOCK_CHARACTERS) + _next_line(stream):
        if _plainly_quoted(text, header.separator):
            block = _split_quickly(text, header.separator, schema).with_row_index(LINE, line)
            line += len(block)
        else:
            block, line = _split_carefully(text, stream, header.separator, list(schema), line)
        block = block.select(*schema, LINE)
        long = block.filter(surplus)
        if len(long):
            raise HazecastError(
                f"line {long[LINE][0]} has more cells than the header's {width}; a cell that "
                f"holds {header.separator!r} needs double quotes around it."
            )
        chosen = (pl.nth(position).alias(name) for name, position in wanted.items())
        yield block.remove(repeat | remark).select(*chosen, LINE)
        text = ""


def _next_line(stream: TextIO) -> str:
    line = stream.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise HazecastError(f"a line is longer than the limit of {LONGEST_LINE:,} characters.")
    return line


def _records(
    lines: Iterator[str] | list[str], separator: str, strict: bool = False
) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _plainly_quoted(text: str, separator: str) -> bool:
    """Polars is many times faster than `csv`, but needs quotes to enclose whole cells."""
    cell = f'(?:[^"{separator}\n]*|"(?:[^"\n]|"")*")'
    whole = rf"\A{cell}(?:[{separator}\n]{cell})*\z"
    return '"' not in text or bool(pl.Series([text]).str.contains(whole).item())


def _split_quickly(
    text: str, separator: str, schema: Mapping[str, type[pl.String]]
) -> pl.DataFrame:
    # The added first line keeps Polars from taking the text's first bytes for a compressed file.
    return pl.read_csv(
        f"{separator}\n{text}".encode(),
        has_header=False,
        separator=separator,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    ).slice(1)


def _split_carefully(
    text: str, stream: TextIO, separator: str, names: list[str], first_line: int
) -> tuple[pl.DataFrame, int]:
    """The block and the next line's number. A quoted cell may run on into the stream."""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    taken = 0

    def counted() -> Iterator[str]:
        nonlocal taken
        for line in chain(lines, iter(lambda: _next_line(stream), "")):
            taken += 1
            yield line

    records = _records(counted(), separator, strict=True)
    rows, numbers = [], []
    while taken < len(lines):
        numbers.append(first_line + taken)
        try:
            cells = next(records)[: len(names)]
        except csv.Error as error:
            raise HazecastError(
                f"line {numbers[-1]} has a double quote that does not close at the end of its cell."
            ) from error
        rows.append([cell or None for cell in cells] + [None] * (len(names) - len(cells)))
    block = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    return block.with_columns(pl.Series(LINE, numbers, pl.UInt32)), first_line + taken
