"""A clear refusal or a right answer, and never NaN."""

import json

import numpy as np
import pandas as pd
import pytest
from interface import study
from interface.study import EFFECT, ROWS, fit

import civlearn
from civlearn import InputError
from civlearn.cli import main
from civlearn.design.layout import MAX_LEVELS
from civlearn.design.roles import MAX_COLUMNS

ROW = np.arange(ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["regoin"]}, "no column 'regoin'. Did you mean 'region'"),
        ({"exclude": "agee"}, "Did you mean 'age'"),
        ({"outcome": "w"}, "'w' is named as both the treatment and the outcome"),
        ({"covariates": ["z"]}, "'z' is named as both an instrument and a covariate"),
        ({"candidates": ["age"]}, "not both"),
        ({"treatment": "region"}, "'region' has 3 levels with no order"),
        ({"outcome": ["y"]}, "name of one column, not a list"),
        ({"covariates": 1.5}, "no column '1.5'"),
        ({"treated": "maybe"}, "holds '0' and '1', not 'maybe'"),
        ({"method": "liner"}, "Did you mean 'linear'"),
        ({"seed": -1}, "seed"),
        ({"cluster": "region"}, "Too few clusters: 'region' has 3"),
        ({"weights": "region"}, "weights 'region' must be numbers"),
        ({"instruments": None, "covariates": [], "assume": "instrument"}, "no covariate"),
        ({"instruments": None, "graph": "dag { z -> w -> y; w <-> y; z -> y }"}, "z -> y is open"),
    ],
)
def test_a_bad_option_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(w=1), "treatment 'w' is constant"),
        (lambda t: t.assign(y=3), "outcome 'y' is constant"),
        (lambda t: t.assign(z=1), "instrument 'z' is constant"),
        (lambda t: t.assign(w=ROW == 3), "'w' is True in only 1"),
        (lambda t: t.assign(age=t["age"].mask(ROW == 4, np.inf)), "'age' holds an infinite value.* row 5"),
        (lambda t: t.assign(age=t["age"] * 1j), "'age' holds complex"),
        (lambda t: t.assign(age=t["age"].astype(str).mask(ROW == 6, "forty")), "row 7 holds 'forty'"),
        (lambda t: t.assign(age=t["age"].astype(str).mask(ROW > 99, "refused")), "'age'.*'refused'"),
        (lambda t: t.assign(dose=t["w"] * (20 + ROW % 37)), "'dose' determines the treatment 'w'"),
        (lambda t: t.assign(heavy=t["y"] > 4), "'heavy' restates the outcome 'y'"),
        (lambda t: t.assign(gap=t["y"] - t["age"]), "'age'.* restate the outcome"),
        (lambda t: t.assign(y=3 * t["w"] + t["age"]), "exact function"),
        (lambda t: t.assign(y=np.nan), "Too few rows: 0 .* Dropped 400 rows missing 'y'"),
        (lambda t: t.assign(age=t["age"].mask(ROW > 9)), "Too few rows: 10 .*'age'.*--exclude"),
        (lambda t: t[:29], "Too few rows: 29"),
        (lambda t: t[:0], "Too few rows: 0"),
        (lambda t: pd.concat([t, t["age"]], axis=1), "More than one column is named 'age'"),
        (lambda t: None, "must be a table"),
        (lambda t: np.zeros((3, 3, 3)), "must be a table"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, change, message):
    with pytest.raises(InputError, match=message):
        fit(change(table))


def test_a_named_covariate_that_cuts_the_outcome_is_refused(table):
    with pytest.raises(InputError, match="'heavy' restates the outcome 'y'"):
        fit(table.assign(heavy=table["y"] > 4), covariates=["age", "heavy"])


def test_many_large_categories_are_refused_for_their_terms():
    rng = np.random.default_rng(0)
    texts = {f"c{k}": rng.integers(0, 100, 5_000) for k in range(50)}
    with pytest.raises(InputError, match="terms, and the limit is 3,000"):
        fit(study.table(5_000).assign(**texts), covariates=[*texts], categorical=[*texts])


def test_a_file_that_is_too_wide_is_refused_from_its_first_line(tmp_path, capsys):
    path = tmp_path / "wide.csv"
    names = ["w", "y", "z", *(f"x{j}" for j in range(MAX_COLUMNS))]
    path.write_text(",".join(names) + "\n" + ("1," * (len(names) - 1) + "1\n") * 200 + '"never closed\n')
    with pytest.raises(InputError, match=f"{MAX_COLUMNS + 1:,} covariates"):
        civlearn.estimate(path, "w", "y")
    assert main(["estimate", str(path), "--treatment", "w", "--outcome", "y"]) != 0
    assert f"{MAX_COLUMNS + 1:,} covariates" in capsys.readouterr().err
    for fewer in ({"instruments": "z"}, {"covariates": ["x1"]}):  # these go on to read the cells
        with pytest.raises(InputError, match="quotation mark"):
            civlearn.estimate(path, "w", "y", **fewer)


def test_the_limits_are_stated(table):
    wide = pd.DataFrame(np.zeros((ROWS, MAX_COLUMNS))).join(table)
    with pytest.raises(InputError, match=f"limit is {MAX_COLUMNS:,}"):
        fit(wide)
    long = study.table(8000).assign(town=np.arange(8000) % (MAX_LEVELS + 1))
    with pytest.raises(InputError, match=f"'town' has {MAX_LEVELS + 1:,} categories"):
        fit(long, instruments="town", categorical="town")


def test_an_instrument_that_varies_in_one_row_is_not_trusted(table):
    with pytest.raises(InputError, match="'z'"):
        fit(table.assign(z=ROW == 3))


def test_weights_that_rest_on_one_row_are_refused(table):
    with pytest.raises(InputError, match="'k'"):
        fit(table.assign(k=np.where(ROW == 0, 1e9, 1)), weights="k", method="auto")


def test_an_instrument_that_restates_the_outcome_is_refused(table):
    with pytest.raises(InputError, match="'z' restates the outcome"):
        fit(table.assign(z=table["y"]))


@pytest.mark.parametrize("method", ["linear", "auto"])
@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda t: t.assign(z=t["z"].mask(t["region"] == "north", 1)), {}),
        (lambda t: t.assign(c=ROW % 5, **{f"x{k}": np.sin(k * ROW) for k in range(1, 9)}), {"cluster": "c"}),
        (lambda t: t.assign(c=ROW % 20), {"cluster": "c", "covariates": ["c"], "categorical": "c"}),
        (lambda t: t.assign(region=t["region"].mask(ROW == 0, "rare")), {}),
        (lambda t: t[:30], {}),
        (lambda t: t, {"covariates": []}),
    ],
    ids=["propensity 1", "few clusters", "fixed effects", "lone level", "30", "bare"],
)
def test_an_awkward_table_gets_an_honest_answer(table, method, change, options):
    data = change(table)
    result = fit(data, method=method, **options)
    assert result.interval[0] < EFFECT < result.interval[1]
    assert result.diagnostics["strength"].statistic >= 0
    assert np.isfinite(result.effect(data)).all()
    assert not np.isnan(result.effect_interval(data)).any()
    json.dumps(result.to_dict(), allow_nan=False)


def test_an_instrument_that_a_covariate_fixes_is_refused(table):
    with pytest.raises(InputError, match="covariates determine the instrument 'z'"):
        fit(table.assign(z=table["age"] > 40), method="auto")


def test_two_stage_least_squares_takes_a_cut_of_a_covariate_as_it_is(table):
    result = fit(table.assign(z=table["age"] > 40), method="linear")
    assert result.interval[0] < EFFECT < result.interval[1]


def test_more_instruments_than_clusters_are_refused(table):
    extra = {f"z{k}": np.sin(k * ROW) for k in range(1, 7)}
    with pytest.raises(InputError, match="Too few clusters"):
        fit(table.assign(c=ROW % 5, **extra), cluster="c", instruments=["z", *extra])


def test_an_unidentified_fit_says_so_wherever_numbers_come_out(table):
    result = fit(table, instruments=None, method="search")
    assert (result.verdict, result.estimate) == ("not_identified", result.adjusted.estimate)
    assert "This is the adjusted estimate" in result.summary()
    for ask in (result.effect, result.transform):
        with pytest.warns(civlearn.NotIdentifiedWarning):
            ask(table)
