"""Analysis of variance. A term's sum of squares is the decrease in SSE when it is added to a model."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from hypothesis import given
from scipy import stats
from statsmodels.stats.anova import anova_lm

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


def compute_sse(case, terms):
    """Return the residual sum of squares of the model that has only `terms`."""
    X = case.X[:, [column for term in terms for column in term.columns]]
    e = case.y - X @ np.linalg.pinv(X) @ case.y
    return e @ e


def compute_extra_ss(case, term, other_terms):
    return compute_sse(case, other_terms) - compute_sse(case, [*other_terms, term])


def fit_formula(case):
    return smf.ols(case.formula, pd.DataFrame(case.invocation.variables)).fit()


@given(linear_cases())
def test_treatment_coded_model_matrix(case):
    """A factor has an indicator for each level but its first, and an interaction multiplies columns."""
    data, blocks = pd.DataFrame(case.invocation.variables), []
    for term in case.terms:
        block = np.ones((len(data), 1))  # the intercept has no variables
        for name in sorted(term.variables):
            columns = pd.get_dummies(data[[name]], drop_first=True).to_numpy(float)
            block = np.hstack([block * column[:, None] for column in columns.T])
        blocks.append(block)

    for X in (np.hstack(blocks), fit_formula(case).model.exog):
        assert_parity(case.with_invocation(route="formula"), {"lm.design": X})


@given(linear_cases())
def test_type_1_adjusts_for_the_preceding_terms(case):
    terms = case.terms
    by_hand = [compute_extra_ss(case, term, terms[:j]) for j, term in enumerate(terms) if term.variables]
    table = anova_lm(fit_formula(case), typ=1)

    assert_parity(case, {"lm.anova1_ss": by_hand})
    assert_parity(case, {"lm.anova1_ss": table["sum_sq"].drop("Residual")})


@given(linear_cases())
def test_type_2_adjusts_for_the_terms_that_do_not_contain_it(case):
    by_hand = [
        compute_extra_ss(case, term, [other for other in case.terms if not term.variables <= other.variables])
        for term in case.terms
        if term.variables
    ]
    table = anova_lm(fit_formula(case), typ=2)

    assert_parity(case, {"lm.anova2_ss": by_hand})
    assert_parity(case, {"lm.anova2_ss": table["sum_sq"].drop("Residual")})


@given(linear_cases())
def test_type_3_adjusts_for_all_other_terms(case):
    terms = case.terms
    by_hand = [compute_extra_ss(case, term, [other for other in terms if other != term]) for term in terms]
    table = anova_lm(fit_formula(case), typ=3)

    assert_parity(case, {"lm.anova3_ss": by_hand})
    assert_parity(case, {"lm.anova3_ss": table["sum_sq"].drop("Residual")})


@given(linear_cases())
def test_f_ratios(case):
    results = fit_formula(case)
    table = anova_lm(results, typ=1).drop("Residual")
    F = table["sum_sq"] / table["df"] / results.scale

    assert_parity(case, {"lm.anova1_f": F, "lm.anova1_pvalue": stats.f.sf(F, table["df"], results.df_resid)})
    assert_parity(case, {"lm.anova1_f": table["F"], "lm.anova1_pvalue": table["PR(>F)"]})
