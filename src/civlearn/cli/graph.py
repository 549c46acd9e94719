"""`civlearn graph`: check or find conditional instruments in a causal DAG."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from civlearn.cli.options import names
from civlearn.errors import InputError


def register(commands: argparse._SubParsersAction) -> None:
    """Add the command and its options."""
    parser = commands.add_parser(
        "graph",
        help="check or find instruments in a causal graph",
        description="List the conditional instruments in a causal DAG, or check those named by --instrument.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="dagitty's text, or one edge a line: A -> B")
    parser.add_argument("--treatment", metavar="W", help="default: the node marked [exposure]")
    parser.add_argument("--outcome", metavar="Y", help="default: the node marked [outcome]")
    for flags, metavar, text in (
        (["--latent"], "U,V", "unobserved nodes, besides those marked [latent]"),
        (["--instrument", "--instruments"], "Z", "check this instrument, or several, instead of searching"),
        (["--given"], "A,B", "the conditioning set to check it with (default: none)"),
    ):
        parser.add_argument(*flags, type=names, action="extend", default=[], metavar=metavar, help=text)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from civlearn.graph import check, find, parse
    from civlearn.graph._find import describe
    from civlearn.graph._question import Question

    if arguments.given and not arguments.instrument:
        raise InputError("--given is the conditioning set of an instrument to check. Add --instrument.")
    question = Question(parse(arguments.file, arguments.latent), arguments.treatment, arguments.outcome)
    ends = {"treatment": question.treatment, "outcome": question.outcome}
    if arguments.instrument:
        verdict = check(question.dag, **ends, instruments=arguments.instrument, given=arguments.given)
        print(json.dumps(ends | asdict(verdict)) if arguments.json else verdict)
    else:
        found = find(question.dag, **ends)
        records = {"instruments": [asdict(instrument) for instrument in found]}
        print(json.dumps(ends | records) if arguments.json else describe(question, found))
