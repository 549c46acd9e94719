"""A randomised treatment with several arms."""

import numpy as np
import pandas as pd
import pytest

import civlearn
from civlearn.cli import main

TRIAL = {"outcome": "spend", "assume": "randomised", "method": "linear"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    variant, before = rng.choice(["blue", "control", "green"], 900), rng.normal(size=900)
    spend = before + (variant == "blue") + rng.normal(size=900)
    return pd.DataFrame({"variant": variant, "before": before, "spend": spend})


def test_each_arm_is_a_trial_against_the_control(table):
    results = civlearn.estimate(table, "variant", **TRIAL)
    assert list(results) == ["variant[blue]", "variant[green]"]
    for arm, other in (("blue", "green"), ("green", "blue")):
        pair = table[table["variant"] != other]
        alone, result = civlearn.estimate(pair, "variant", **TRIAL), results[f"variant[{arm}]"]
        assert result.treatment.levels == ("control", arm)
        assert result.interval == pytest.approx(alone.interval)
        by = [fit.effect_by(rows["before"] > 0) for fit, rows in ((result, table), (alone, pair))]
        pd.testing.assert_frame_equal(*by)


def test_numbers_are_arms_only_if_declared(table):
    coded = table.assign(variant=table["variant"].map({"control": 0, "green": 1, "blue": 2}))
    assert not civlearn.estimate(coded, "variant", **TRIAL).treatment.binary
    arms = civlearn.estimate(coded, "variant", categorical="variant", **TRIAL)
    by_name = civlearn.estimate(
        table, formula="spend ~ variant + before", assume="randomised", method="linear"
    )
    assert arms["variant[2]"].estimate == pytest.approx(by_name["variant[blue]"].estimate)


def test_rows_outside_the_trial_are_no_lost_outcomes(table):
    others = table.assign(variant=None, spend=np.nan)
    result = civlearn.estimate(pd.concat([others, table]), "variant", **TRIAL)["variant[blue]"]
    assert result.rows == (table["variant"] != "green").sum()


def test_arms_that_people_chose_are_not_split(table):
    with pytest.raises(civlearn.InputError, match="3 levels with no order"):
        civlearn.estimate(table, "variant", "spend", assume="unconfounded")


def test_the_command_saves_each_arm(table, tmp_path):
    table.to_csv(path := tmp_path / "trial.csv", index=False)
    options = ["--treatment", "variant", "--outcome", "spend", "--assume", "randomised", "--save"]
    assert main(["estimate", str(path), *options, str(tmp_path / "model.civ")]) == 0
    assert len(list(tmp_path.glob("model-*.civ"))) == 2
