"""Missing covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import civlearn
from civlearn import InputError

CHANCES = {
    "nothing": lambda t: 0.3,
    "another covariate": lambda t: expit(1.5 * t["other"] - 1),
    "the instrument": lambda t: expit(1.5 * t["z"] - 1),
    "the lost value": lambda t: expit(1.5 * t["x"] - 1),
    "the treatment": lambda t: expit(1.2 * t["w"] - 1),
    "the outcome": lambda t: expit(1.2 * t["y"] - 1),
    "the outcome and the instrument": lambda t: expit(t["y"] - t["z"] - 1),
}


def draw(seed, cause="nothing", rows=3_000):
    """`x` confounds the instrument, and has gaps. The effect is 1."""
    rng = np.random.default_rng(seed)
    x, other, hidden, *noise = rng.normal(size=(6, rows))
    a, b, c = rng.uniform(0.2, 1, 3)
    z = a * x + 0.5 * other + noise[0]
    w = z + b * x + hidden + noise[1]
    table = pd.DataFrame({"x": x, "other": other, "z": z, "w": w, "y": w + c * x + other + hidden + noise[2]})
    return table.assign(x=table["x"].mask(rng.random(rows) < CHANCES[cause](table / table.std())))


def fit(table, **options):
    return civlearn.estimate(table, "w", "y", **{"instruments": "z", "covariates": ["x", "other"]} | options)


@pytest.mark.parametrize("cause", CHANCES)
def test_the_default_is_unbiased_and_covers_whatever_the_gaps_depend_on(cause):
    results = [fit(draw(seed, cause)) for seed in range(1_000, 1_020)]
    assert abs(np.mean([result.estimate for result in results]) - 1) < 0.025
    assert sum(low < 1 < high for low, high in (result.interval for result in results)) >= 17
    assert np.median([result.std_error for result in results]) < 0.05


def test_two_stage_least_squares_uses_the_complete_rows_as_they_are():
    table = draw(0, "the outcome")
    result, complete = fit(table, method="linear"), fit(table.dropna(), method="linear")
    assert (result.estimate, result.std_error) == (complete.estimate, complete.std_error)
    assert result.notes == (f"Dropped {table['x'].isna().sum():,} rows missing 'x'.",)


def test_a_randomised_treatment_keeps_every_row():
    assert fit(draw(0), instruments=None, assume="randomised").rows == 3_000


def test_every_row_of_the_table_can_be_predicted():
    table = draw(0)
    table["kind"] = np.where(
        table["x"].isna() & (table.index < 20), "rare", np.where(table.index % 2, "a", "b")
    )
    result = fit(table, covariates=["x", "other", "kind"])
    assert_allclose(result.effect(table), 1, atol=0.2)
    with pytest.raises(InputError, match="never saw"):
        result.effect(table.assign(kind="new"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("other", "Most rows would be lost.*2,000 missing 'other'"),
        ("y", "outcome 'y' is missing in 2,000 of 3,000"),
    ],
)
def test_losing_most_rows_stops_the_fit(column, message):
    table = draw(0)
    with pytest.raises(InputError, match=message):
        fit(table.assign(**{column: table[column].mask(table.index < 2_000)}))


def test_an_array_of_the_wrong_width_is_refused():
    array = draw(0).dropna().to_numpy()
    result = civlearn.estimate(array, 3, 4, instruments=2, method="linear")
    assert_allclose(result.effect(array), result.effect(array[:, :2]))
    for wrong in (array[:, :3], np.c_[array, array]):
        with pytest.raises(InputError, match="the model needs 2, or the 5"):
            result.effect(wrong)
