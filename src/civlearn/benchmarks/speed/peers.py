"""The peers' programs: each at its defaults, and as a practised user would set it."""

from functools import partial
from pathlib import Path
from typing import Any

from civlearn.benchmarks.speed.measuring import PANEL_FORMULA, VALID, Measured, frame, timed, timed_fit


def _learners(kind: str) -> tuple[Any, Any]:
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)
    if kind == "linear":
        from sklearn.linear_model import LinearRegression, LogisticRegression

        return LinearRegression(), LogisticRegression()
    return "auto", "auto"


def _orthoiv(learners: str, data: Any) -> Measured:
    from econml.iv.dml import OrthoIV

    x, (regressor, classifier) = data.drop(columns=["W", "Y", *VALID]), _learners(learners)
    model = OrthoIV(
        model_y_xw=regressor,
        model_t_xw=classifier,
        model_z_xw=regressor,
        discrete_treatment=True,
        random_state=0,
    )
    # OrthoIV takes one instrument for one treatment. The three act about equally, so it gets their sum.
    model.fit(data["Y"], data["W"], Z=data[VALID].sum(axis=1), X=x)
    return {"estimate": float(model.ate(x)), "interval": [float(end) for end in model.ate_interval(x)]}


def orthoiv(path: Path, learners: str) -> Measured:
    return _orthoiv(learners, frame(path))


def orthoiv_fit(path: Path, learners: str) -> Measured:
    return timed_fit(partial(_orthoiv, learners), frame(path))


def doubleml(path: Path, learners: str) -> Measured:
    from doubleml import DoubleMLData, DoubleMLIIVM

    regressor, classifier = _learners(learners)
    model = DoubleMLIIVM(
        DoubleMLData(frame(path), y_col="Y", d_cols="W", z_cols="Z"),
        *(regressor, classifier, classifier),
        subgroups={"always_takers": False, "never_takers": True},
    ).fit()
    return {"estimate": float(model.coef[0]), "interval": model.confint().iloc[0].tolist()}


def lineardriv(path: Path, learners: str) -> Measured:
    from econml.iv.dr import LinearDRIV

    data, (regressor, classifier) = frame(path), _learners(learners)
    x = data.drop(columns=["W", "Y", "Z"])
    model = LinearDRIV(
        **dict.fromkeys(("model_t_xw", "model_z_xw"), classifier),
        **dict.fromkeys(("model_y_xw", "model_tz_xw", "flexible_model_effect"), regressor),
        discrete_treatment=True,
        discrete_instrument=True,
        random_state=0,
    )
    model.fit(data["Y"], data["W"], Z=data["Z"], X=x).effect_interval(x)
    return {"estimate": float(model.effect(x).mean())}


def linearmodels(path: Path) -> Measured:
    from linearmodels import IV2SLS

    def fit(data: Any) -> Measured:
        controls = data.drop(columns=["W", "Y", *VALID]).assign(constant=1.0)
        result = IV2SLS(data["Y"], controls, data["W"], data[VALID]).fit(debiased=True)
        return {"estimate": float(result.params["W"]), "interval": result.conf_int().loc["W"].tolist()}

    return timed_fit(fit, frame(path))


def pyfixest(path: Path, setting: str) -> Measured:
    import pyfixest
    from pyfixest.core.detect_singletons import detect_singletons

    data, options = frame(path), dict[str, Any]()
    if setting != "defaults":
        options = {"lean": True, "copy_data": False, "store_data": False}
    if setting == "lsmr":
        options |= {"demeaner": pyfixest.LsmrDemeaner(), "fixef_rm": "none"}
    formula, options["vcov"] = PANEL_FORMULA, {"CRV1": "first"}
    if "first" not in data:
        controls = " + ".join(data.columns.drop(["W", "Y", *VALID]))
        formula, options["vcov"] = f"Y ~ {controls} | W ~ {' + '.join(VALID)}", "hetero"

    def fit(rows: Any) -> Measured:
        if setting == "lsmr":  # pyfixest 0.60's two stages cannot share a preconditioner with singletons
            alone = detect_singletons(rows[["first", "second"]].to_numpy())
            rows = rows[~alone] if alone.any() else rows
        result = pyfixest.feols(formula, rows, **options)
        return {"estimate": float(result.coef()["W"]), "interval": result.confint().loc["W"].tolist()}

    return timed_fit(fit, data)


def liml(path: Path, library: str) -> Measured:
    """The dummies are built before the clock starts, and ivmodels is asked for no interval."""
    import pandas as pd

    data = frame(path)
    controls = pd.get_dummies(data[["yob", "sob"]].astype(str), drop_first=True, dtype=float)
    quarters = pd.get_dummies(data["qob"], drop_first=True, dtype=float)
    cells = controls.assign(constant=1.0)
    z = pd.concat(
        [cells.mul(quarter, axis=0).add_prefix(f"{name} ") for name, quarter in quarters.items()], axis=1
    )
    if library == "ivmodels":
        from ivmodels import KClass

        arrays = [part.to_numpy(float) for part in (data[["education"]], data["lwage"], z, controls)]
        model, measured = timed(lambda: KClass(kappa="liml").fit(*arrays[:2], Z=arrays[2], C=arrays[3]))
        return measured | {"estimate": float(model.coef_[0])}
    from linearmodels import IVLIML

    result, measured = timed(lambda: IVLIML(data["lwage"], cells, data["education"], z).fit())
    ends = result.conf_int().loc["education"].tolist()
    return measured | {"estimate": float(result.params["education"]), "interval": ends}
