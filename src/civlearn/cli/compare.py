"""`civlearn compare`: every method that applies, on one table. The benchmarks share its run options."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from civlearn.cli.options import add_read_options, names, read_table
from civlearn.errors import InputError
from civlearn.output import check_outputs

if TYPE_CHECKING:
    from civlearn.comparison.tables import Table


class Results(Protocol):
    def records(self) -> list[dict[str, Any]]: ...
    def tables(self) -> "list[Table]": ...


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "compare",
        help="estimate one effect with every method that applies",
        description="Estimate one effect with civlearn and the baselines, and show what each assumes.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table, in any format that `civlearn estimate` reads")
    add("--treatment", required=True, metavar="W")
    add("--outcome", required=True, metavar="Y")
    for flag, text in (
        ("--covariates", "default: every other column"),
        ("--instruments", "told to the IV baselines and the oracle; the others see them as covariates"),
        ("--exclude", "columns to leave out of the default covariates"),
        ("--categorical", "columns whose numbers are codes"),
        ("--methods", "default: all that apply"),
    ):
        add(flag, type=names, action="extend", metavar="A,B", help=text)
    add("--treated", metavar="VALUE", help="which of the treatment's two values means treated")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--plot", type=Path, metavar="FILE", help="draw the forest plot in a PNG, SVG or PDF file")
    add("--csv", type=Path, metavar="FILE", help="write the table as CSV")
    add_run_options(parser, store=None)
    add_read_options(parser)
    parser.set_defaults(run=_run)


def add_format_options(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group().add_argument
    formats("--json", action="store_true", help="print one JSON object")
    formats("--markdown", action="store_true", help="print Markdown tables")


def add_run_options(parser: argparse.ArgumentParser, store: Path | None) -> None:
    add_format_options(parser)
    add = parser.add_argument_group("running").add_argument
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to use instead, such as tcp://host:8786")
    add(
        "--store",
        type=Path,
        default=store,
        metavar="FOLDER",
        help="keeps finished runs, to resume from (default: %(default)s)",
    )


def check_plot(path: Path | None) -> None:
    if path is not None:
        from civlearn.comparison.plots import check_format

        check_format(path)


def show(results: Results, arguments: argparse.Namespace) -> None:
    from civlearn.comparison.tables import strict_json

    if arguments.json:
        print(strict_json(results.records()))
    else:
        print(
            "\n\n".join(
                table.markdown() if arguments.markdown else table.text() for table in results.tables()
            )
        )


def _run(arguments: argparse.Namespace) -> None:
    from civlearn.comparison.compare import compare

    check_outputs([arguments.plot, arguments.csv], inputs=[arguments.file])
    check_plot(arguments.plot)
    options = ("covariates", "instruments", "exclude", "categorical", "treated", "methods", "seed")
    comparison = compare(
        read_table(arguments.file, arguments),
        arguments.treatment,
        arguments.outcome,
        **{name: getattr(arguments, name) for name in (*options, "workers", "scheduler", "store")},
    )
    show(comparison, arguments)
    if arguments.json:
        for note in comparison.notes:
            print(f"civlearn: {note}", file=sys.stderr)
    if all(run.estimate is None for run in comparison.runs.values()):
        raise InputError("No method gave an estimate.")
    if arguments.csv:
        comparison.to_csv(arguments.csv)
    if arguments.plot:
        comparison.plot(arguments.plot)
