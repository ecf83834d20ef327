"""Keep text in a CSV file from running as a spreadsheet formula, and undo that on reading."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that removing one is exact.
FORMULA = r"^'*\s*[=+\-@]"
SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"


def defused(text: pl.Series) -> pl.Series:
    risky = text.str.contains(FORMULA) & ~text.str.contains(SIGNED_NUMBER)
    return ("'" + text).zip_with(risky, text)


def restored(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^'('*\s*[=+\-@])", "${1}")
