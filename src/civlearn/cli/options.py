"""Options that several subcommands share."""

import argparse
import csv
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from civlearn.output import PathLike

if TYPE_CHECKING:
    import pandas as pd


def names(text: str) -> list[str]:
    """Split `age,"wage, cents"` into names, as a line of CSV."""
    try:
        cells = next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise argparse.ArgumentTypeError(f"cannot split {text!r} into names: {error}") from error
    return [cell.strip() for cell in cells if cell.strip()]


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet or R file's data frame, by name or number")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default for CSV: UTF-8)")
    add("--delimiter", metavar="CHAR", help="the character between cells, or 'tab' (default: detected)")
    add("--decimal", metavar="MARK", help="'.' or ',' (default: as the file's numbers show)")
    add("--header-row", metavar="N", type=int, help="the row of column names, counted from 1")
    add("--skip-footer", metavar="N", type=int, help="leave out the last N rows that are not blank")
    add("--missing", metavar="A,B", type=names, help="more values that mean missing, as in --missing=-99,?")


def read_table(
    path: PathLike, arguments: argparse.Namespace, columns: Sequence[str] | None = None
) -> "pd.DataFrame":
    """Read a file as the options of `add_read_options` ask, and say what was left out of it."""
    from civlearn.io.read import read

    frame = read(
        path,
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        decimal=arguments.decimal,
        delimiter=arguments.delimiter,
        header_row=arguments.header_row,
        skip_footer=arguments.skip_footer,
        missing=arguments.missing,
        columns=columns,
    )
    for note in frame.attrs["notes"]:
        print(f"civlearn: {note}", file=sys.stderr)
    return frame
