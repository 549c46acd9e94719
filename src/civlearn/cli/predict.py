"""`civlearn predict`."""

import argparse
import sys
import warnings
from pathlib import Path

from civlearn.cli.options import add_read_options, read_table
from civlearn.errors import InputError, NotIdentifiedWarning
from civlearn.output import atomic_path, check_outputs


def register(commands: argparse._SubParsersAction) -> None:
    """Add the command and its options."""
    about = "write each row's effect from a saved model, as CSV"
    parser = commands.add_parser("predict", help=about, description="Write each row's effect, as CSV.")
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by `civlearn estimate --save`")
    add("file", metavar="FILE", help="the rows to predict for")
    add("-o", "--output", metavar="OUT.csv", help="where to write (default: standard output)")
    add("--representation", action="store_true", help="also write S, C and F")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Write each row's effect and interval."""
    check_outputs([arguments.output], [arguments.model, arguments.file])
    if arguments.output and Path(arguments.output).suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Cannot write {arguments.output}: the output is CSV, so end its name in .csv.")

    import pyarrow
    from pyarrow import csv

    from civlearn.presentation import load

    result, frame = load(arguments.model), read_table(arguments.file, arguments)
    if result.verdict != "identified":
        print(f"civlearn: this model's verdict is {result.verdict}. {result.reason}", file=sys.stderr)
    with warnings.catch_warnings(action="ignore", category=NotIdentifiedWarning):
        low, high = result.effect_interval(frame)
        columns = {"effect": result.effect(frame), "low": low, "high": high}
        if arguments.representation:
            columns |= dict(result.transform(frame).items())
    # Only numbers and our own column names are written, so no cell can become a spreadsheet formula.
    table, options = pyarrow.table(columns), csv.WriteOptions(quoting_header="none")
    if arguments.output is None:
        written = pyarrow.BufferOutputStream()
        csv.write_csv(table, written, options)
        sys.stdout.write(written.getvalue().to_pybytes().decode())
        return
    with atomic_path(arguments.output) as temporary:
        csv.write_csv(table, str(temporary), options)
