"""The `civlearn` command. Each module here adds one subcommand and imports its work only when run."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from civlearn import __version__
from civlearn.errors import InputError, TrainingError, printable
from civlearn.interrupts import interruptible

_COMMANDS = ("estimate", "mendelian", "predict", "table", "compare", "graph", "benchmark", "demo")
# JAX, the loader of libraries and the starter of threads report a lack of memory under other classes.
_NO_MEMORY = (
    "RESOURCE_EXHAUSTED",
    "bad_alloc",
    "Cannot allocate memory",
    "failed to map segment",
    "start new thread",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for bad input, 130 for Ctrl-C, 1 for other failures."""
    try:
        with interruptible():
            _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        status = _fail("interrupted.", 130)
        if argv is None and "jax" in sys.modules:
            os._exit(status)  # JAX may still be compiling in a thread, which an orderly exit would crash.
        return status
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        _drop_unwritten_output()
    except (InputError, TrainingError) as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if (cause := _machine_failure(error)) is None:
            raise
        return _fail(cause, 1)
    return 0


def _run(words: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a letter of some column's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="civlearn", description="The effect of a treatment when a confounder is hidden."
    )
    parser.add_argument("--version", action="version", version=f"civlearn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"civlearn.cli.{name}").register(commands)
    try:
        arguments = parser.parse_args(words, argparse.Namespace(words=words))
        arguments.run(arguments)
    finally:
        print(end="", flush=True)  # so that a full disk shows here, and not as Python exits


def _machine_failure(error: Exception) -> str | None:
    """What the machine ran out of or refused, or None if the error is a fault of the program."""
    if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
        return "Out of memory. Close other programs, or use a larger machine or a random sample of the rows."
    if type(error).__name__ == "TerminatedWorkerError":
        return "The system ended a worker process, most likely for lack of memory. Run fewer at once."
    if not isinstance(error, OSError):
        return None
    reason = error.strerror or error
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write {error.filename or 'the output'}: {reason}."
    return f"Cannot use {error.filename}: {reason}." if error.filename else f"{reason}."


def _fail(message: str, status: int) -> int:
    with suppress(OSError):
        print("civlearn:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    _drop_unwritten_output()
    return status


def _drop_unwritten_output() -> None:
    """Python would try to write it again as it exits, and print a second error."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
