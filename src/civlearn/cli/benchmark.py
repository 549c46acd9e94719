"""`civlearn benchmark`: the paper's experiments, the scoreboard, real studies and speed."""

import argparse
import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from civlearn.cli.compare import add_format_options, add_run_options, check_plot, show
from civlearn.cli.options import names
from civlearn.output import check_outputs

if TYPE_CHECKING:
    from civlearn.benchmarks.repeats import Repeats
    from civlearn.comparison.runner import Runner

_FIRST_SEED = 1000  # the methods are developed on smaller seeds


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("benchmark", help="measure the methods on simulated and real studies")
    benchmarks = parser.add_subparsers(title="benchmarks", metavar="BENCHMARK", required=True)
    for add in (
        _add_paper,
        _add_real,
        _add_scoreboard,
        _add_studies,
        _add_tunnel,
        _add_factors,
        _add_mendelian,
        _add_speed,
    ):
        add(benchmarks)


def _add_paper(benchmarks: argparse._SubParsersAction) -> None:
    parser = _new_benchmark(benchmarks, "paper", "the paper's simulation study (Tables 1, 2, 4 and 5)")
    _add_repeat_options(parser, rows=[2_000, 6_000, 10_000, 20_000])
    parser.add_argument("--methods", type=names, metavar="A,B", help="default: all")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the tables in a PNG, SVG or PDF file")
    parser.set_defaults(run=_run_paper)


def _add_real(benchmarks: argparse._SubParsersAction) -> None:
    parser = _new_benchmark(benchmarks, "real", "the paper's three real studies (Table 3)")
    parser.add_argument("--studies", type=names, metavar="A,B", help="default: schooling,cattaneo,rhc")
    parser.add_argument("--methods", type=names, metavar="A,B", help="default: all that apply")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="local copies, to save downloading them")
    parser.add_argument("--seed", type=int, default=_FIRST_SEED, metavar="N", help="default: %(default)s")
    parser.set_defaults(run=_run_real)


def _add_scoreboard(benchmarks: argparse._SubParsersAction) -> None:
    parser = _new_benchmark(benchmarks, "scoreboard", "error, coverage and verdicts where the truth is known")
    _add_repeat_options(parser, rows=[])
    add = parser.add_argument
    add(
        "--scenarios",
        type=names,
        default=["core"],
        metavar="A,B",
        help="names, core (the default), stress, nothing_hidden, worlds or all",
    )
    add(
        "--methods",
        type=names,
        default=["civlearn"],
        metavar="A,B",
        help="to show beside adjustment and the oracle (default: civlearn)",
    )
    add("--alone", action="store_true", help="leave out the rows of adjustment and the oracle")
    parser.set_defaults(run=_run_scoreboard)


def _add_studies(benchmarks: argparse._SubParsersAction) -> None:
    parser = _plain_benchmark(benchmarks, "studies", "how often a published study's instrument is found")
    parser.add_argument("--studies", type=names, metavar="A,B", help="default: all")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds the tables that no package has")
    parser.add_argument("--seed", type=int, default=_FIRST_SEED, metavar="N", help="default: %(default)s")
    parser.set_defaults(run=_run_studies)


def _add_tunnel(benchmarks: argparse._SubParsersAction) -> None:
    parser = _plain_benchmark(
        benchmarks, "tunnel", "named candidates in a light tunnel, where every effect is 0"
    )
    parser.add_argument(
        "file", type=Path, help="the Causal Chambers' reference experiment (docs/scoreboard.md)"
    )
    parser.set_defaults(run=_run_tunnel)


def _add_factors(benchmarks: argparse._SubParsersAction) -> None:
    parser = _plain_benchmark(benchmarks, "factors", "the search on learned factors, beside that on columns")
    parser.add_argument("--studies", type=names, metavar="A,B", help="default: all")
    parser.add_argument("--rows", type=int, default=14_000, metavar="N", help="default: %(default)s")
    _add_seeds(parser, repeats=30)
    parser.set_defaults(run=_run_factors)


def _add_mendelian(benchmarks: argparse._SubParsersAction) -> None:
    parser = _plain_benchmark(benchmarks, "mendelian", "Mendelian randomisation with invalid SNPs")
    _add_seeds(parser, repeats=100)
    parser.set_defaults(run=_run_mendelian)


def _add_speed(benchmarks: argparse._SubParsersAction) -> None:
    parser = _plain_benchmark(benchmarks, "speed", "time and peak memory, beside the peers")
    add = parser.add_argument
    add(
        "--parts",
        type=names,
        default=["peers", "scale", "features", "rest"],
        metavar="A,B",
        help="peers, scale, features or rest",
    )
    add("--data", type=Path, metavar="FOLDER", help="holds pension401k.csv and ak91.csv.gz, if you have them")
    add("--repeats", type=int, default=3, metavar="N", help="of all but the longest runs (default: 3)")
    parser.set_defaults(run=_run_speed)


def _plain_benchmark(benchmarks: argparse._SubParsersAction, name: str, text: str) -> argparse.ArgumentParser:
    """One that runs in this process and stores nothing."""
    parser = benchmarks.add_parser(name, help=text, description=f"Measure {text}.")
    add_format_options(parser)
    return parser


def _new_benchmark(benchmarks: argparse._SubParsersAction, name: str, text: str) -> argparse.ArgumentParser:
    parser = benchmarks.add_parser(name, help=text, description=f"Measure {text}.")
    add_run_options(parser, store=user_cache_path("civlearn") / "runs")
    return parser


def _add_repeat_options(parser: argparse.ArgumentParser, rows: list[int]) -> None:
    add = parser.add_argument
    add(
        "--rows",
        type=_sizes,
        nargs="+",
        default=[rows],
        metavar="N",
        help=f"default: {','.join(map(str, rows)) or 'the usual for each scenario'}",
    )
    add("--fewer", type=_limits, default={}, metavar="A=N,B=N", help="fewer repeats of slow methods")
    _add_seeds(parser, repeats=30)


def _add_seeds(parser: argparse.ArgumentParser, repeats: int) -> None:
    parser.add_argument("--repeats", type=int, default=repeats, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--first-seed", type=int, default=_FIRST_SEED, metavar="N", help="default: %(default)s"
    )


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 2000,6000, not {text!r}") from None


def _limits(text: str) -> dict[str, int]:
    try:
        return {name: int(count) for name, count in (item.split("=") for item in names(text))}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected counts such as bart=10,paper=5, not {text!r}") from None


def _runner(arguments: argparse.Namespace) -> "Runner":
    from civlearn.comparison.runner import Runner

    return Runner(arguments.workers, arguments.scheduler, arguments.store)


def _repeats(arguments: argparse.Namespace) -> "Repeats":
    from civlearn.benchmarks.repeats import Repeats

    return Repeats(arguments.repeats, arguments.first_seed, arguments.fewer)


def _run_paper(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.paper import paper_benchmark
    from civlearn.comparison.methods import METHODS

    check_outputs([arguments.plot])
    check_plot(arguments.plot)
    methods = METHODS if arguments.methods is None else arguments.methods
    benchmark = paper_benchmark([*chain(*arguments.rows)], methods, _repeats(arguments), _runner(arguments))
    show(benchmark, arguments)
    if arguments.plot:
        from civlearn.benchmarks.plots import paper_plot
        from civlearn.comparison.plots import save

        save(paper_plot(benchmark), arguments.plot)


def _run_real(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.real import real_benchmark
    from civlearn.datasets.real import PAPER_NAMES

    studies = PAPER_NAMES if arguments.studies is None else arguments.studies
    benchmark = real_benchmark(studies, arguments.methods, arguments.data, arguments.seed, _runner(arguments))
    show(benchmark, arguments)
    for name, reason in benchmark.unavailable.items():
        print(f"civlearn: skipped {name}. {reason}", file=sys.stderr)


def _run_scoreboard(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.scoreboard import scoreboard

    rows = [*chain(*arguments.rows)]
    repeats, runner = _repeats(arguments), _runner(arguments)
    show(
        scoreboard(arguments.scenarios, rows, arguments.methods, repeats, runner, alone=arguments.alone),
        arguments,
    )


def _run_studies(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.studies import studies_benchmark

    show(studies_benchmark(arguments.studies, arguments.data, arguments.seed), arguments)


def _run_tunnel(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.tunnel import tunnel_benchmark

    show(tunnel_benchmark(arguments.file), arguments)


def _run_factors(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.factors import factor_benchmark

    show(
        factor_benchmark(arguments.studies, arguments.rows, arguments.repeats, arguments.first_seed),
        arguments,
    )


def _run_mendelian(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.mendelian import mendelian_benchmark

    show(mendelian_benchmark(arguments.repeats, arguments.first_seed), arguments)


def _run_speed(arguments: argparse.Namespace) -> None:
    from civlearn.benchmarks.speed.races import speed_benchmark

    show(speed_benchmark(arguments.parts, arguments.data, arguments.repeats), arguments)
