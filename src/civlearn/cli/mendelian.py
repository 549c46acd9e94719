"""`civlearn mendelian`."""

import argparse
import json

from civlearn.cli.options import add_read_options, names
from civlearn.options import DEFAULT_LEVEL
from civlearn.output import check_outputs

_READING = ("sheet", "encoding", "delimiter", "decimal", "header_row", "skip_footer", "missing")


def register(commands: argparse._SubParsersAction) -> None:
    about = "estimate an effect from GWAS summary statistics"
    parser = commands.add_parser(
        "mendelian",
        help=about,
        description="Two-sample Mendelian randomisation. The SNPs must be independent.",
    )
    add = parser.add_argument
    add("exposure", metavar="EXPOSURE", help="TwoSampleMR's or GWAS-SSF's columns; it may hold both sides")
    add("outcome", metavar="OUTCOME", nargs="?", help="the outcome's table, which may be a whole GWAS")
    add("--level", type=float, default=DEFAULT_LEVEL, metavar="P", help="of intervals (default: %(default)s)")
    add("--p-threshold", type=float, metavar="P", help="select SNPs (default: all of a list; 5e-8 in a GWAS)")
    add("--clump-kb", type=float, metavar="KB", help="keep only the strongest SNP within this distance")
    add("--columns", type=_pairs, metavar="ROLE=NAME,...", help="your own names, as in beta.exposure=ldl")
    add("--report", metavar="OUT.html", help="write a self-contained page")
    add("--json", action="store_true", help="print one JSON object in place of the summary")
    add_read_options(parser)
    parser.set_defaults(run=run)


def _pairs(text: str) -> dict[str, str]:
    try:
        return dict(pair.split("=", 1) for pair in names(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected pairs such as beta.exposure=ldl, not {text!r}") from None


def run(arguments: argparse.Namespace) -> None:
    check_outputs([arguments.report], [arguments.exposure, arguments.outcome])

    from civlearn.genetics.analysis import mendelian

    result = mendelian(
        arguments.exposure,
        arguments.outcome,
        **{name: getattr(arguments, name) for name in ("level", "p_threshold", "clump_kb", "columns")},
        reading={name: getattr(arguments, name) for name in _READING},
    )
    text = json.dumps(result.to_dict(), allow_nan=False) if arguments.json else result.summary()
    if arguments.report:
        result.report(arguments.report)
    print(text)
