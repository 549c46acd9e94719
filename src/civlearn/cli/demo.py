"""`civlearn demo`."""

import argparse

_ROWS = 14_000


def register(commands: argparse._SubParsersAction) -> None:
    about = "run a real study, and a simulated one with a known effect"
    commands.add_parser("demo", help=about, description=about.capitalize() + ".").set_defaults(run=run)


def run(_arguments: argparse.Namespace) -> None:
    from civlearn import datasets, estimate, simulate

    study = datasets.pension()
    roles = study.data, study.treatment, study.outcome
    print("1. Does joining a 401(k) plan raise savings (in $1,000)? Nothing is named.\n")
    found = estimate(*roles)
    print(found, flush=True)
    print("\n2. The same study, with the suggested column named as the instrument.\n")
    print(estimate(*roles, instruments=found.suggested))
    print(f"\nData: {study.credit}", flush=True)

    simulated = simulate("wide", _ROWS)
    truth = simulated.effect.mean()
    print(f"\n3. Sixty simulated columns and a hidden confounder. The true effect is {truth:g}.\n")
    print(estimate(simulated.data, "W", "Y"))
