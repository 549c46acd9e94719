"""Every coefficient of a linear fit, in the table's own units."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.inference.confidence import critical_value
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.projection import Projection
from civlearn.inference.second_stage import SecondStage


def coefficients(stage: SecondStage, projection: Projection, features: Ints, level: float) -> pd.DataFrame:
    """`projection` ends with the outcome and the treatment, on an intercept and the covariates' `features`.

    The controls' slopes are those of Y less the effect times those of W, and so is each row's pull on them.
    """
    design, effect = stage.design, stage.estimate
    on_outcome, on_treatment = projection.slopes[:, -2:].T
    used = [design.covariates.features[j] for j in features]
    # Undo the standardising: the treatment, then the intercept, then each feature.
    scales = np.array([design.treatment.scale, 1.0, *(feature.scale for feature in used)])
    centres = np.array([design.treatment.center, 0.0, *(feature.center for feature in used)])
    to_units = np.diag(design.outcome.scale / scales)
    to_units[1] -= centres * np.diag(to_units)

    def pulls(block: Sample) -> Floats:
        y, w = projection.residuals(block)[:, -2:].T
        own = stage.influence(block)
        others = (projection.regressors(block) * (y - effect * w)[:, None]) @ projection.bread
        return side_by_side(own, others - np.outer(own, on_treatment)) @ to_units.T

    values = to_units @ np.r_[effect, on_outcome - effect * on_treatment]
    values[1] += design.outcome.center
    parameters = projection.parameters + 1
    errors = np.sqrt(np.diag(design.score_covariance(pulls)) * design.correction(parameters))
    errors[0] = stage.std_error * design.unit
    margins = errors * np.sqrt(critical_value(design.dof(parameters), level))
    labels = [design.treatment.name, "(intercept)", *(design.covariates.label(int(j)) for j in features)]
    table = pd.DataFrame(
        {
            "estimate": values,
            "std_error": errors,
            "low": values - margins,
            "high": values + margins,
            "p_value": fdtrc(1, design.dof(parameters), (values / np.maximum(errors, 1e-150)) ** 2),
        },
        index=pd.Index(labels, name="term"),
    )
    in_order = {column: place for place, column in enumerate(design.covariates.source_columns)}
    order = sorted(range(len(used)), key=lambda j: in_order.get(used[j].column, len(in_order)))
    return table.iloc[[0, *[1] * (not design.absorbed), *(j + 2 for j in order)]]
