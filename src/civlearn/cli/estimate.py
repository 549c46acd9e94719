"""`civlearn estimate`."""

import argparse
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civlearn import phrases
from civlearn.cli.options import add_read_options, names, read_table
from civlearn.errors import InputError, printable
from civlearn.options import ASSUMPTIONS, DEFAULT_LEVEL, METHODS, TARGETS
from civlearn.output import check_outputs

if TYPE_CHECKING:
    from civlearn.presentation import Result

_PASSED_ON = (
    *("outcome", "covariates", "instruments", "candidates", "cluster", "weights"),
    *("exclude", "categorical", "treated", "method", "seed", "graph"),
    *("absorb", "assume", "target", "level", "event", "formula", "modifiers", "scheduler"),
)


def register(commands: argparse._SubParsersAction) -> None:
    about = "estimate an effect, with an interval and a verdict"
    parser = commands.add_parser("estimate", help=about, description=about.capitalize() + ".")
    parser.register("action", None, Once)
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R data")
    add("--treatment", action="append", metavar="COLUMN", help="or several, as A,B")
    add("--outcome", metavar="COLUMN")
    add("--formula", metavar="TEXT", help="in place of the roles: 'y ~ x + C(region) | firm + year | w ~ z'")
    for option, meaning in (
        ("--covariates", "columns fixed before the treatment (default: all the others)"),
        ("--instruments", "columns that are valid instruments (default: search for them)"),
        ("--candidates", "columns of which the largest agreeing group is valid"),
        ("--absorb", "fixed effects, with any number of levels"),
        ("--cluster", "groups of dependent rows: one column, or two"),
        ("--exclude", "columns to leave out of the default covariates"),
        ("--categorical", "columns of numbers that stand for categories"),
        ("--modifiers", "covariates that the conditional effect may vary with (default: all)"),
    ):
        add(option, type=names, action="extend", metavar="A,B", help=meaning)
    add(
        "--proxies",
        type=_proxies,
        action="append",
        metavar="KIND=A,B",
        help="negative controls: give it twice, as treatment=A,B and as outcome=C,D",
    )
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
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="for Parquet: a Dask cluster, 'threads', or 'none' to load it whole",
    )
    add(
        "--effect-by",
        action="append",
        nargs="+",
        metavar="COLUMN",
        help="also print effects by one column or two",
    )
    add("--holdout", action="store_true", help="also print the held-out check of the conditional effects")
    add("--report", metavar="OUT.html", help="write a self-contained page")
    add("--save", metavar="MODEL", help="save the model, for `civlearn predict`")
    add("--json", action="store_true", help="print one JSON object in place of the summary")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    inputs = [arguments.file, arguments.graph]
    check_outputs([arguments.report, arguments.save], inputs)

    if arguments.formula is None and None in (arguments.treatment, arguments.outcome):
        raise InputError("Give --treatment and --outcome, or --formula.")
    if any(len(ways) > 2 for ways in arguments.effect_by or ()):
        raise InputError("--effect-by takes one column or two. Repeat it for another table.")
    if [] in (arguments.instruments, arguments.candidates):
        raise InputError("--instruments and --candidates need a column. To search for one, leave them out.")

    from civlearn.api import Results, estimate
    from civlearn.api.arguments import refuse_wide_file

    proxies: dict[str, list[str]] = {}
    for kind, columns in arguments.proxies or ():
        proxies.setdefault(kind, []).extend(columns)
    if len(proxies) == 1:
        raise InputError("Give both kinds of proxy: --proxies treatment=A,B --proxies outcome=C,D.")
    treatments = ",".join(arguments.treatment or ()).split(",")
    refuse_wide_file(arguments.file, vars(arguments) | {"treatment": treatments})
    tables, header = _open(arguments)
    treatment = arguments.treatment and _treatment(arguments.treatment, header)
    ways = [[_way(name, tables[0], header) for name in names] for names in arguments.effect_by or ()]
    passed = {name: getattr(arguments, name) for name in _PASSED_ON}
    found = estimate(tables.pop(), treatment, proxies=proxies or None, **passed)  # which may free the table

    several = isinstance(found, Results)
    command = shlex.join(["civlearn", *arguments.words])
    results = [
        replace(result, call=replace(result.call, command=command))
        for result in (found.values() if several else [found])
    ]
    shown = [_shown(result, ways, arguments) for result in results]
    text = (
        json.dumps(dict(zip(found, shown, strict=True)) if several else shown[0], allow_nan=False)
        if arguments.json
        else "\n\n".join(shown)
    )
    saves, reports = (
        _paths(path, list(found)) if several else [path] for path in (arguments.save, arguments.report)
    )
    check_outputs([*saves, *reports], inputs)
    for result, save, report in zip(results, saves, reports, strict=True):
        if save:
            result.save(save)
        if report:
            result.report(report)
    print(text)


def _open(arguments: argparse.Namespace) -> tuple[list[Any], Sequence[str]]:
    """The table, alone in a list, or its path if it is to be read a partition at a time; and its columns."""
    from civlearn.design.large.parts import open_parts

    # No cluster is needed yet.
    parts = open_parts(
        arguments.file, arguments.scheduler if arguments.scheduler in (None, "none") else "threads"
    )
    if parts is None:
        frame = read_table(arguments.file, arguments)
        return [frame], list(frame.columns)
    for option in ("sheet", "encoding", "delimiter", "decimal", "header_row", "skip_footer", "missing"):
        if getattr(arguments, option) is not None:
            raise InputError(
                f"--{option.replace('_', '-')} does not apply to Parquet read a partition at a time."
            )
    return [arguments.file], parts.header


def _way(name: str, table: Any, header: Sequence[str]) -> tuple[str, Any]:
    """A column to group by: its name, and a copy of its values if the table is in memory."""
    from civlearn.io.frames import find_name

    name = find_name(name, header)
    return name, None if isinstance(table, str) else table[name].copy()


def _shown(result: "Result", ways: list[list[tuple[str, Any]]], arguments: argparse.Namespace) -> Any:
    """The summary and the tables that were asked for, as text or as plain values."""
    tables = {}
    for crossed in ways:
        by = [name if name in result.groupings or values is None else values for name, values in crossed]
        tables["Effect by " + " and ".join(name for name, _ in crossed)] = result.effect_by(*by)
    if arguments.holdout:
        tables["Held-out check"] = result.holdout
    if arguments.json:
        rows = {
            title: json.loads(t.reset_index().to_json(orient="records", double_precision=15))
            for title, t in tables.items()
        }
        return result.to_dict() | ({"tables": rows} if rows else {})
    texts = (f"{title}\n{table.to_string(float_format=phrases.number)}" for title, table in tables.items())
    return "\n\n".join([result.summary(), *("\n".join(map(printable, text.split("\n"))) for text in texts)])


class Once(argparse.Action):
    """Stores a value, and refuses a second, which would silently replace the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        given: argparse.Namespace,
        value: Any,
        option: str | None = None,
    ) -> None:
        seen = vars(given).setdefault("seen", set())
        if self.dest in seen:
            parser.error(f"{option} was given twice, and takes one value")
        seen.add(self.dest)
        setattr(given, self.dest, value)


def _proxies(text: str) -> tuple[str, list[str]]:
    kind, _, columns = text.partition("=")
    if kind not in ("treatment", "outcome") or not names(columns):
        raise argparse.ArgumentTypeError(f"write treatment=A,B or outcome=C,D, not {text!r}")
    return kind, names(columns)


def _treatment(given: list[str], columns: Iterable[str]) -> str | list[str]:
    """A column whose name holds a comma is not split."""
    from civlearn.io.frames import fold

    known = set(map(fold, columns))
    try:
        found = [name for text in given for name in ([text] if fold(text) in known else names(text))]
    except argparse.ArgumentTypeError as error:
        raise InputError(f"--treatment: {error}") from error
    return found[0] if len(found) == 1 else found


def _paths(path: str | None, treatments: list[str]) -> list[str | None]:
    """A file for each treatment: model.civ becomes model-phone.civ, or model-2.civ if names would clash."""
    labels = [re.sub(r"\W+", "_", name) for name in treatments]
    if len({label.casefold() for label in labels}) < len(labels):
        labels = [str(number + 1) for number in range(len(labels))]
    return [path and str(Path(path).with_stem(f"{Path(path).stem}-{label}")) for label in labels]
