"""`civlearn demo`."""

import argparse

_ROWS = 20_000  # the paper's largest study


def register(commands: argparse._SubParsersAction) -> None:
    about = "run a simulated study with a known effect, and a real one"
    commands.add_parser("demo", help=about, description=about.capitalize() + ".").set_defaults(run=run)


def run(_arguments: argparse.Namespace) -> None:
    from civlearn import datasets, estimate, simulate

    study = simulate("paper", _ROWS)
    print(
        f"1. The paper's simulation, with no instrument named. The true effect is {study.effect.mean():g}.\n"
    )
    print(estimate(study.data, "W", "Y"), flush=True)

    card = datasets.schooling()
    print("\n2. Card's study of schooling and log wages, with no instrument named.\n")
    print(estimate(card.data, card.treatment, card.outcome, covariates=[*card.covariates, *card.instruments]))
    print(f"\n3. The same study with Card's instrument named. The reference is {card.reference:g}.\n")
    print(
        estimate(
            card.data, card.treatment, card.outcome, covariates=card.covariates, instruments=card.instruments
        )
    )
    print(f"\nData: {card.credit}")
