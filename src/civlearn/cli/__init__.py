"""The `civlearn` command. Each module here adds one subcommand and imports its work only when run."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from civlearn import __version__
from civlearn.errors import InputError, TrainingError, printable

_COMMANDS = ("estimate", "predict", "compare", "graph", "benchmark", "demo")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="civlearn", description="The effect of a treatment when a confounder is hidden."
    )
    parser.add_argument("--version", action="version", version=f"civlearn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"civlearn.cli.{name}").register(commands)
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = parser.parse_args(words, argparse.Namespace(words=words))
    try:
        arguments.run(arguments)
    except (InputError, TrainingError) as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        print(f"civlearn: {message}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("civlearn: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
