"""Later readings of the outcome stop the fit, and earlier ones are covariates."""

import numpy as np
import pandas as pd
import pytest

from civlearn import InputError
from civlearn.design.roles import assign_roles

LATER = {
    "sbp_6m": "sbp_12m sbp_3m SBP12M sbp_week_4 sbpMonth12 log_sbp_1y sbp_change sbp_final dbp_6m m12_sbp",
    "sbp": "sbp_change delta_sbp sbp_change_from_baseline sbp_pct_chg sbp_12m sbp_followup post_sbp",
    "sbp_change": "sbp_6m sbp_post",
    "hba1c_wk12": "hba1c_wk24 hba1c_wk4 hba1c_diff",
    "score_t2": "score_t3",
    "re75": "re78",
    "y1": "y2",
    "sales": "sales_lead next_sales",
    "posttest": "test_gain",
    "anxiety_post": "stress_post",
}
EARLIER = {
    "sbp_6m": "sbp sbp_0m sbp_m0 sbp_baseline sbp_bl sbp_pre sbp_12m_before sbp_-3m sbp_day1 smoked_12m dbp",
    "sbp": "sbp0 sbp_1 sbp_lag1 prior_sbp_change sbp_12m_ago weight_change post",
    "sbp_change": "sbp sbp_base",
    "score_t2": "score_t1 score_t0",
    "score_year4": "score_year3",
    "re78": "re74 re75",
    "sales_2019": "sales_2018 sales_growth_2018",
    "V5": "V12",
    "posttest": "pretest",
    "income": "income_after_tax",
    "blood_lead": "soil_lead",
}


def pairs(names):
    return [(outcome, other) for outcome, others in names.items() for other in others.split()]


def covariates(outcome, **columns):
    return assign_roles(pd.DataFrame(columns), treatment="w", outcome=outcome).covariates


W, LEVEL, *NOISE = np.random.default_rng(0).normal(size=(4, 500))


@pytest.mark.parametrize(("outcome", "other"), pairs(LATER))
def test_a_later_reading_stops_the_fit(outcome, other):
    with pytest.raises(InputError, match=f"^{other!r} restates.*second measure"):
        covariates(outcome, w=W, **{outcome: W + LEVEL + NOISE[0], other: W + LEVEL + NOISE[1]})


@pytest.mark.parametrize(("outcome", "other"), pairs(EARLIER))
def test_an_earlier_reading_is_a_covariate(outcome, other):
    assert covariates(outcome, w=W, **{outcome: W + LEVEL + NOISE[0], other: LEVEL + NOISE[1]}) == (other,)


def test_a_higher_number_may_count_lags():
    sales = pd.Series(W + NOISE[0]).rolling(4).mean()
    assert covariates("sales_1", w=W, sales_1=sales.shift(1), sales_2=sales.shift(2)) == ("sales_2",)


@pytest.mark.parametrize("outcome", ["a", "b", "c"])
def test_a_change_is_found_by_its_sum_under_any_name(outcome):
    before, after = LEVEL.round(1), (W + LEVEL + NOISE[0]).round(1)
    with pytest.raises(InputError, match="restate the outcome"):
        covariates(outcome, w=W, x=NOISE[1], a=before, b=after, c=(after - before).round(1))
