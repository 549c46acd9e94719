"""Studies drawn at random whose confounding, or whose effect, follows rules and cycles."""

import numpy as np
import pandas as pd
from scipy.special import expit

CONFOUNDERS = (
    "threshold",
    "corner",
    "eligibility",
    "oblique",
    "season",
    "weekday",
    "month",
    "trend",
    "strata",
    "product",
    "ratio",
    "largest",
    "disc",
    "either but not both",
    "brackets",
    "threshold by group",
    "calendar",
    "ripples",
    "tree",
    "criteria",
    "zones",
    "season by group",
    "cutoff by year",
    "score",
    "site by sex",
    "region by year",
    "own trends",
    "rollout",
)
EFFECTS = (
    "step",
    "band",
    "corner",
    "three conditions",
    "category",
    "oblique",
    "slope in a subgroup",
    "smooth",
    "constant",
)


def covariates(rng, rows):
    columns = {f"x{j}": rng.normal(size=rows) for j in range(rng.integers(3, 8))}
    columns["x1"] = rng.choice([columns["x1"], rng.uniform(-2, 2, rows), rng.lognormal(0, 0.6, rows)])
    return pd.DataFrame(columns).assign(age=rng.integers(18, 70, rows), female=rng.integers(2, size=rows))


def side(rng, column, low=0.2, high=0.8):
    return (np.asarray(column) > np.quantile(column, rng.uniform(low, high))) == (rng.random() < 0.5)


def tree(rng, data, depth):
    if not depth:
        return np.full(len(data), rng.normal())
    split = side(rng, data[rng.choice(["x0", "x1", "x2", "age"])], 0.3, 0.7)
    return np.where(split, tree(rng, data, depth - 1), tree(rng, data, depth - 1))


def by_level(rng, kind, data):
    level = rng.integers(levels := rng.integers(5, 40), size=len(data))
    data["place"] = np.char.add("p", level.astype(str))
    if kind == "site by sex":
        return rng.normal(size=(levels, 2))[level, data.female]
    data["year"] = 2000 + (year := rng.integers(years := rng.integers(5, 16), size=len(data)))
    if kind == "region by year":
        return rng.normal(size=(levels, years))[level, year]
    if kind == "own trends":
        return (year - year.mean()) * rng.normal(size=levels)[level]
    return year > rng.uniform(0, years, levels)[level]


def confounder(rng, kind, data):
    """With variance 1. It may add a column to `data`."""
    rows, span = len(data), rng.integers(700, 2500)
    day = rng.integers(span, size=rows)
    if kind in ("season", "weekday", "month", "trend", "season by group"):
        data["day"] = day
    if kind == "strata":
        data["site"] = rng.integers(levels := rng.integers(8, 60), size=rows)
        value = rng.normal(size=levels)[data["site"]]
    elif kind == "calendar":
        data["date"] = date = pd.Timestamp("2015-03-02") + pd.to_timedelta(day, "D")
        value = rng.normal(size=13)[date.month] + rng.normal() * (date.day_of_week > 4)
    elif kind == "threshold by group":
        data["region"] = np.array(list("abcde"))[region := rng.integers(5, size=rows)]
        value = data.x0 > rng.normal(0, 0.7, 5)[region]
    elif kind == "season by group":
        data["region"] = np.array(list("abc"))[region := rng.integers(3, size=rows)]
        value = np.sin(2 * np.pi * (day / 365.25 + rng.random(3)[region]))
    elif kind == "cutoff by year":
        data["year"] = 2010 + (year := rng.integers(6, size=rows))
        value = data.x0 > rng.normal(0, 0.7, 6)[year]
    elif kind in ("site by sex", "region by year", "own trends", "rollout"):
        value = by_level(rng, kind, data)
    elif kind == "zones":
        centres = rng.normal(size=(rng.integers(4, 9), 2, 1))
        nearest = np.hypot(*(data[["x0", "x2"]].to_numpy().T - centres).transpose(1, 0, 2)).argmin(axis=0)
        value = rng.normal(size=len(centres))[nearest]
    elif kind == "season":
        wave = np.sin(2 * np.pi * (day / rng.choice([12, 52, 91.3, 365.25]) + rng.random()))
        value = wave > rng.uniform(-0.5, 0.5) if rng.random() < 0.5 else wave
    else:
        value = {
            "threshold": lambda: side(rng, data[rng.choice(["x0", "x1", "age"])], 0.1, 0.9),
            "corner": lambda: side(rng, data.x0) & side(rng, data.x1),
            "eligibility": lambda: (
                side(rng, data.age) & side(rng, data.x1) | side(rng, data.x0) & (data.female == 1)
            ),
            "oblique": lambda: side(rng, data.x0 + rng.uniform(0.5, 1.5) * data.x2),
            "weekday": lambda: rng.normal(size=7)[day % 7],
            "month": lambda: rng.normal(size=12)[(day % 365.25 // 30.44).astype(int)],
            "trend": lambda: rng.normal(size=span).cumsum()[day],
            "product": lambda: data.x0 * data.x1 + data.x2 * side(rng, data.age),
            "ratio": lambda: side(rng, (data.x0 + 4) / data.age),
            "largest": lambda: np.maximum(data.x0, np.maximum(data.x2, (data.age - 44) / 15)),
            "disc": lambda: side(rng, np.hypot(data.x0 - rng.normal(0, 0.5), data.x2), 0.3, 0.7),
            "either but not both": lambda: side(rng, data.x0) ^ side(rng, data.age),
            "ripples": lambda: [
                np.sin(rng.uniform(1, 3) * data.x0 * data.x2),
                np.sin(rng.uniform(1, 3) * data.x0) * np.cos(rng.uniform(1, 3) * data.x2),
                np.sin(rng.uniform(2, 5) * np.hypot(data.x0, data.x2)),
                np.abs(data.x0 - rng.uniform(0.5, 1.5) * data.x2),
            ][rng.integers(4)],
            "score": lambda: side(
                rng, np.c_[data.x0, data.x2, data.age / 15, data.female] @ rng.uniform(0.4, 1.5, 4)
            ),
            "tree": lambda: tree(rng, data, 3),
            "criteria": lambda: (
                sum(1 * side(rng, data[name], 0.3, 0.7) for name in ("x0", "x1", "x2", "age"))
                >= rng.integers(2, 4)
            ),
            "brackets": lambda: rng.normal(size=9)[np.digitize(data.x0, np.sort(rng.normal(size=8)))],
        }[kind]()
    value = np.asarray(value, dtype=float)
    return (value - value.mean()) / value.std()


def confounded(seed, kind, rows, named=True, shown=False):
    """The effect is 1. The confounder moves the outcome, and the instrument Z or else the treatment.

    If `shown`, it is a column too.
    """
    rng = np.random.default_rng([seed, CONFOUNDERS.index(kind)])
    data = covariates(rng, rows)
    shape, (u, push, noise) = confounder(rng, kind, data), rng.normal(size=(3, rows))
    driven = rng.uniform(0.5, 1.2) * shape + rng.normal(0, 0.2) * data.x2
    driven = 1 * (rng.random(rows) < expit(driven)) if rng.random() < 0.5 else driven + push
    w = driven
    if named:
        data["Z"], w = driven, (driven - driven.mean()) / driven.std() + u
        w = 1 * (w > 0) if rng.random() < 0.5 else w
    outcome = rng.uniform(0.5, 1.5) * shape + rng.normal(0, 0.5) * data.x0 + u + noise
    return data.assign(W=w, Y=w + outcome, **{"confounder": shape} if shown else {})


def varying(seed, kind, rows):
    """A table with the instrument Z, and each row's true effect."""
    rng = np.random.default_rng([seed, EFFECTS.index(kind)])
    data = covariates(rng, rows).assign(region=rng.choice(list("abcd"), rows))
    shape = {
        "step": lambda: side(rng, data[rng.choice(["x0", "x1", "age"])], 0.1, 0.9),
        "band": lambda: data.age.between(start := rng.integers(22, 45), start + rng.integers(10, 20)),
        "corner": lambda: side(rng, data.x0) & side(rng, data.x1),
        "three conditions": lambda: (
            side(rng, data.x0, 0.3, 0.7) & side(rng, data.age, 0.3, 0.7) & (data.female == 1)
        ),
        "category": lambda: (data.region == "b") & side(rng, data.x1),
        "oblique": lambda: side(rng, data.x0 + rng.uniform(0.5, 1.5) * data.x2),
        "slope in a subgroup": lambda: side(rng, data.age) * data.x0 / 2,
        "smooth": lambda: np.sin(1.5 * data.x0) / 2 + data.x2 / 4,
        "constant": lambda: np.zeros(rows),
    }[kind]()
    effect, (u, z, noise) = 1 + rng.uniform(0.5, 3) * np.asarray(shape), rng.normal(size=(3, rows))
    z = 1 * (z > 0) if rng.random() < 0.5 else z
    w = (z - z.mean()) / z.std() + 0.3 * data.x0 + u
    w = 1 * (w > 0) if rng.random() < 0.5 else w
    return data.assign(Z=z, W=w, Y=effect * w + data.x0 + 0.5 * data.x2 + u + noise), effect
