"""`civlearn estimate`."""

import argparse
import json
import shlex
from dataclasses import replace

from civlearn.cli.options import add_read_options, names, read_table
from civlearn.errors import InputError
from civlearn.options import ASSUMPTIONS, DEFAULT_LEVEL, METHODS, TARGETS
from civlearn.output import check_outputs

_PASSED_ON = (
    *("treatment", "outcome", "covariates", "instruments", "candidates", "cluster", "weights"),
    *("exclude", "categorical", "treated", "method", "seed", "graph"),
    *("absorb", "assume", "target", "level", "event"),
)


def register(commands: argparse._SubParsersAction) -> None:
    about = "estimate an effect, with an interval and a verdict"
    parser = commands.add_parser("estimate", help=about, description=about.capitalize() + ".")
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R data")
    add("--treatment", required=True, metavar="COLUMN")
    add("--outcome", required=True, metavar="COLUMN")
    for option, meaning in (
        ("--covariates", "columns fixed before the treatment (default: all the others)"),
        ("--instruments", "columns that are valid instruments (default: search for them)"),
        ("--candidates", "columns of which the largest agreeing group is valid"),
        ("--absorb", "fixed effects, with any number of levels"),
        ("--cluster", "groups of dependent rows: one column, or two"),
        ("--treatment-proxies", "negative controls that do not affect the outcome"),
        ("--outcome-proxies", "negative controls that the treatment does not affect"),
        ("--exclude", "columns to leave out of the default covariates"),
        ("--categorical", "columns of numbers that stand for categories"),
    ):
        add(option, type=names, action="extend", metavar="A,B", help=meaning)
    add("--assume", metavar="NAME", help=f"pick the headline: {', '.join(ASSUMPTIONS)}")
    add(
        "--target", default="all", metavar="NAME", help=f"whose effect: {' or '.join(TARGETS)} (default: all)"
    )
    add("--level", type=float, default=DEFAULT_LEVEL, metavar="P", help="of intervals (default: %(default)s)")
    add("--event", metavar="VALUE", help="which of the outcome's two values counts as the event")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add("--treated", metavar="VALUE", help="which of the treatment's two values counts as treated")
    add("--graph", metavar="FILE", help="a causal DAG from which to read the instruments")
    add("--method", default="auto", metavar="NAME", help=f"{', '.join(METHODS)} (default: auto)")
    add("--seed", type=int, default=0, metavar="N")
    add("--report", metavar="OUT.html", help="write a self-contained page")
    add("--save", metavar="MODEL", help="save the model, for `civlearn predict`")
    add("--json", action="store_true", help="print one JSON object in place of the summary")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    check_outputs([arguments.report, arguments.save], [arguments.file, arguments.graph])

    if [] in (arguments.instruments, arguments.candidates):
        raise InputError("--instruments and --candidates need a column. To search for one, leave them out.")

    from civlearn.api import estimate

    result = estimate(
        read_table(arguments.file, arguments), **{name: getattr(arguments, name) for name in _PASSED_ON}
    )
    result = replace(result, call=replace(result.call, command=shlex.join(["civlearn", *arguments.words])))
    text = json.dumps(result.to_dict(), allow_nan=False) if arguments.json else result.summary()
    if arguments.save:
        result.save(arguments.save)
    if arguments.report:
        result.report(arguments.report)
    print(text)
