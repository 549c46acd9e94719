"""Tables that hold more than was measured: codes for gaps, and columns worked out from others."""

import numpy as np
import pandas as pd
import pytest

import civlearn

ROWS = 3000


def study():
    """The effect is 1 on average."""
    rng = np.random.default_rng(0)
    z, female = rng.integers(2, size=(2, ROWS))
    educ, (hidden, noise) = rng.integers(8, 18, ROWS), rng.normal(size=(2, ROWS))
    w = 1 * (3 * z + hidden > 1.5)
    y = (0.5 + female) * w + 0.1 * educ + hidden / 2 + noise / 2
    return pd.DataFrame({"z": z, "w": w, "y": y, "female": female, "educ": educ})


def fit(data, **options):
    return civlearn.estimate(data, "w", "y", instruments="z", **options)


@pytest.mark.parametrize(("column", "code"), [("y", -99), ("y", 999), ("w", 9), ("educ", 98), ("educ", -9)])
def test_an_undeclared_code_for_a_gap_stops_the_fit_until_it_is_declared(column, code, tmp_path):
    data = study()
    data.loc[::20, column] = code
    with pytest.raises(civlearn.InputError, match=f"'{column}' holds {code}.*--missing={code}"):
        fit(data)
    data.loc[::20, column] = -999
    data.to_csv(path := tmp_path / "study.csv", index=False)
    assert fit(civlearn.read(path, missing=["-999"])).estimate == pytest.approx(1, abs=0.1)


def test_nines_among_the_other_values_are_values():
    rng = np.random.default_rng(1)
    data = study().assign(age=rng.integers(18, 100, ROWS), change=rng.integers(-9, 10, ROWS))
    assert {"age", "change"} <= set(fit(data).covariates)


@pytest.mark.parametrize("factor", ["female", "educ"])
def test_the_treatment_times_a_covariate_is_left_out(factor):
    data = study()
    result = fit(data.assign(extra=data.w * data[factor]))
    assert result.estimate == fit(data).estimate
    assert f"the treatment times {factor!r}" in " ".join(result.notes)


@pytest.mark.parametrize("logged", [False, True])
def test_columns_whose_ratio_is_the_outcome_stop_the_fit(logged):
    data = study().assign(hours=np.random.default_rng(1).lognormal(7, 1.5, ROWS).round() + 50)
    wage = np.exp(data.y / 4 + 2)
    data = data.assign(earnings=(wage * data.hours).round(), y=np.log(wage) if logged else wage)
    with pytest.raises(civlearn.InputError, match="'hours', 'earnings'"):
        fit(data)
    assert fit(data, exclude="earnings").verdict == "identified"
