"""The `civlearn` command. Each module here adds one subcommand and imports its work only when run."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from civlearn import __version__
from civlearn.errors import InputError, TrainingError

_COMMANDS = ("estimate", "predict", "compare", "graph", "benchmark", "demo")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="civlearn", description="The effect of a treatment when a confounder is hidden."
    )
    parser.add_argument("--version", action="version", version=f"civlearn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"civlearn.cli.{name}").register(commands)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except (InputError, TrainingError) as error:
        print(f"civlearn: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("civlearn: interrupted.", file=sys.stderr)
        return 130
    return 0
