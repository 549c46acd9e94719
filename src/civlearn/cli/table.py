"""`civlearn table`."""

import argparse

from civlearn.cli.options import names
from civlearn.errors import InputError
from civlearn.output import atomic_path, check_outputs


def register(commands: argparse._SubParsersAction) -> None:
    about = "print saved models side by side, as a table for a paper"
    parser = commands.add_parser("table", help=about, description=about.capitalize() + ".")
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="files written by `civlearn estimate --save`")
    add("--format", choices=("latex", "markdown", "html"), default="latex", help="(default: %(default)s)")
    add("--titles", type=names, action="extend", metavar="A,B", help="of the columns (default: numbers)")
    add("--title", metavar="TEXT", help="the caption")
    add("--coefficients", action="store_true", help="add the covariates' coefficients")
    add("-o", "--output", metavar="FILE", help="where to write (default: standard output)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    check_outputs([arguments.output], arguments.models)
    titles, count = arguments.titles, len(arguments.models)
    if titles is not None and not len(set(titles)) == len(titles) == count:
        raise InputError(f"--titles needs a different title for each model: {count} in all.")

    from civlearn.presentation import load
    from civlearn.report.several import table

    fits = [load(path) for path in arguments.models]
    results = fits if titles is None else dict(zip(titles, fits, strict=True))
    text = table(results, arguments.format, coefficients=arguments.coefficients, title=arguments.title)
    if arguments.output is None:
        print(text)
        return
    with atomic_path(arguments.output) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")
