"""The answer does not depend on units, coding, names or order."""

import numpy as np
import pytest
from designs import Named

import civlearn

FITS = {
    "named": (lambda: Named(binary=True, strength=1.5, hidden=1).draw(0), {"instruments": "Z1"}),
    "several": (lambda: Named(instruments=3, hidden=1).draw(0), {"instruments": ["Z1", "Z2", "Z3"]}),
    "linear": (lambda: Named(hidden=1).draw(0), {"instruments": "Z1", "method": "linear"}),
    "agreement": (lambda: civlearn.simulate("plurality", 5000, 1).data, {"method": "search"}),
    "curvature": (lambda: civlearn.simulate("paper", 5000, 1).data, {"method": "search"}),
}


def others(data):
    return data.columns.drop(["W", "Y"])


def recoded(low, high):
    return lambda d: d.apply(lambda c: c.map({0: low, 1: high}) if c.nunique() == 2 else c)


# Each change comes with the factor by which it multiplies the effect.
CHANGES = {
    "outcome in thousands": (lambda d: d.assign(Y=d.Y / 1000 + 50), 1e-3),
    "outcome negated": (lambda d: d.assign(Y=-d.Y), -1),
    "columns rescaled": (lambda d: d.assign(**{c: 1000 * d[c] + 1e6 for c in others(d)}), 1),
    "columns negated": (lambda d: d.assign(**{c: -d[c] for c in others(d)}), 1),
    "treatment reversed": (lambda d: d.assign(W=1 - d.W), -1),
    "coded 1 and 2": (recoded(1, 2), 1),
    "coded yes and no": (recoded("no", "yes"), 1),
    "coded true and false": (recoded(False, True), 1),
    "odd names": (lambda d: d.rename(columns={"X1": "âge (années) + 1", "X2": "[b]~`", "X3": "0"}), 1),
    "columns reversed": (lambda d: d.iloc[:, ::-1], 1),
    "rows shuffled": (lambda d: d.sample(frac=1, random_state=0), 1),
    "constant and copy added": (lambda d: d.assign(same=3, copy=2 * d.X4), 1),
}
# Shuffling changes the folds, and a change of sign reorders the bends that the controls choose from.
NEARLY_EXACT = {"rows shuffled", "columns negated", "outcome negated", "treatment reversed"}


@pytest.fixture(scope="module", params=FITS)
def fitted(request):
    draw, options = FITS[request.param]
    data = draw()
    return data, options, civlearn.estimate(data, "W", "Y", **options)


@pytest.mark.parametrize("name", CHANGES)
def test_the_answer_is_unchanged(fitted, name):
    (data, options, before), (change, factor) = fitted, CHANGES[name]
    after = civlearn.estimate(change(data), "W", "Y", **options)
    exact = options.get("method") == "linear" or name not in NEARLY_EXACT
    tolerance = 1e-6 if exact else 0.1 * (before.interval[1] - before.interval[0])
    assert np.isfinite(tolerance)
    assert after.verdict == before.verdict
    assert after.estimate / factor == pytest.approx(before.estimate, abs=tolerance)
    assert sorted(np.divide(after.interval, factor)) == pytest.approx(before.interval, abs=tolerance)


def test_another_seed_tells_the_same_story(fitted):
    data, options, first = fitted
    for seed in (1, 2, 3):
        other = civlearn.estimate(data, "W", "Y", seed=seed, **options)
        assert (other.verdict, other.instruments) == (first.verdict, first.instruments)
        assert other.interval == pytest.approx(first.interval, abs=0.15 * np.ptp(first.interval))


def test_the_scale_of_the_weights_does_not_matter():
    design = Named(weighted=True)
    data = design.draw(0)
    assert design.fit(data.assign(weight=1e4 * data.weight)).interval == pytest.approx(
        design.fit(data).interval
    )


def test_copied_rows_in_one_cluster_add_no_precision():
    data = Named().draw(0).assign(person=range(1000))
    once, thrice = (
        civlearn.estimate(rows, "W", "Y", instruments="Z1", cluster="person")
        for rows in (data, data.loc[data.index.repeat(3)])
    )
    assert thrice.std_error == pytest.approx(once.std_error, rel=0.05)
