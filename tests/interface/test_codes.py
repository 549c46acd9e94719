"""Identifiers of small groups, under names that say nothing."""

import numpy as np
import pandas as pd
import pytest
from interface.study import fit

from civlearn.design.roles import assign_roles

SIZES = {
    "pairs": lambda rng, count: np.full(count, 2),
    "waves": lambda rng, count: np.full(count, 4),
    "families": lambda rng, count: 1 + rng.poisson(1.2, count),
    "visits": lambda rng, count: rng.geometric(0.35, count),
}


def small_groups(seed, sizes, groups=1_000, pull=1.0):
    """The offer is random within a group. Its rate and the outcome differ between them. The effect is 1."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(groups), SIZES[sizes](rng, groups)))
    level, (hidden, x, *noise) = rng.normal(size=groups)[group], rng.normal(size=(4, len(group)))
    z = 1 * (pull * level + noise[0] > 0)
    w = 1 * (2 * z + hidden > 1)
    y = w + 0.5 * level + 0.5 * x + 0.5 * hidden + 0.5 * noise[1]
    codes = rng.choice(50 * groups, groups, replace=False)
    return pd.DataFrame({"y": y, "w": w, "z": z, "x": x, "gvkey": codes[group]})


def categories(table):
    return assign_roles(table, treatment="w", outcome="y", instruments="z").categorical


@pytest.mark.parametrize("sizes", SIZES)
def test_small_groups_are_fixed_effects(sizes):
    result = fit(small_groups(0, sizes), method="auto")
    assert result.absorbed == ("gvkey",)
    assert result.estimate == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("kind", [int, float, str, "Int64"])
def test_small_groups_are_found_in_a_long_table(kind):
    assert categories(small_groups(0, "families", 100_000).astype({"gvkey": kind})) == ("gvkey",)


def test_a_code_for_no_group_hides_no_others():
    table = small_groups(0, "families")
    assert categories(table.assign(gvkey=table["gvkey"].mask(table.index < 900, 0))) == ("gvkey",)


@pytest.mark.parametrize("curve", [np.sin, np.square, np.sign, lambda x: 30 * x])
@pytest.mark.parametrize("rows", [150, 3_000, 40_000])
def test_a_quantity_with_ties_is_no_identifier(curve, rows):
    for seed in range(5):
        x, *noise = np.random.default_rng(seed).normal(size=(3, rows))
        z = curve(x) + noise[0]
        table = pd.DataFrame({"y": curve(x) + np.exp(x) * noise[1], "w": z > 0, "z": z})
        assert categories(table.assign(income=(x * rows / 10).round()).sort_values("y")) == ()
