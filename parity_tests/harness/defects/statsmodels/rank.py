"""statsmodels' defects with linearly dependent columns."""

import numpy as np

from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.defects.defect import (
    FROM_COVARIANCE,
    FROM_LEAST_SQUARES,
    Defect,
    get_infinite_bound,
)
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities.linear import has_nested_model
from reference_impl import LinearFit, influence
from reference_impl.linalg import EPS

L = LinearFit

TYPE1_SUMS = {"lm.anova1_ss", "lm.anova1_ms", "lm.anova1_f", "lm.anova1_pvalue"}
TYPE2_SUMS = {"lm.anova2_ss", "lm.anova2_f", "lm.anova2_pvalue"}


def is_rank_deficient(evaluation: CaseEvaluation) -> bool:
    return not evaluation.fit.columns.full_rank


def has_undetected_dependence(evaluation: CaseEvaluation) -> bool:
    """Whether a singular value that should be zero exceeded either of statsmodels' two cut-offs."""
    fit = evaluation.fit
    if not is_rank_deficient(evaluation):
        return False
    ranks = {"_singular_values": fit.p}
    if has_nested_model(fit):
        ranks["_restricted_singular_values"] = fit.p - fit.nested_df
    try:
        spectra = [(evaluation.read_array(key).ravel(), rank) for key, rank in ranks.items()]
    except SubjectError:
        return False
    return any(len(s) > rank and s[rank] > min(1e-15, len(s) * EPS) * s[0] for s, rank in spectra)


def count_term_columns(fit: LinearFit) -> Array:
    return np.array([len(term.columns) for term in fit.terms if term.variables])


def compute_block_ranks(fit: LinearFit) -> Array:
    """Return the rank of each term's block of the minimum-norm covariance."""
    return np.array([len(fit.columns.find_independent(list(term.columns))) for term in fit.terms])


def bound_anova_error(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> Array | float:
    """In type I, the terms before the first dependent column are unaffected."""
    if quantity.id in TYPE2_SUMS:
        return np.inf
    first = evaluation.fit.columns.dropped[0]
    return np.array(
        [0 if max(term.columns) < first else np.inf for term in evaluation.case.terms if term.variables]
    )


DEFECTS = [
    Defect(
        "rank-missed",
        "Exact collinearity goes unnoticed in long tables",
        "A singular value counts as zero only below 1e-15 of the largest, whatever the number of rows. "
        "Rounding exceeds that from a few hundred rows on, and the coefficients then come out near 1e12.",
        "Drop the dependent columns yourself.",
        FROM_LEAST_SQUARES,
        has_undetected_dependence,
        ("dummy-trap-undetected", "lm.df_resid"),
        'print(smf.ols("y ~ d0 + d1", d).fit().df_resid)',
        error_bound=get_infinite_bound,
        raises=(ValueError,),
        rounding=True,
    ),
    Defect(
        "qr-collinear",
        'method="qr" returns noise for dependent columns',
        "It solves with an R that is singular but for rounding, so it raises or returns noise.",
        "Drop the dependent columns, or use the default method.",
        FROM_LEAST_SQUARES,
        lambda e: e.case.invocation.method == "qr" and is_rank_deficient(e),
        ("qr-collinear", "lm.sse"),
        'print(smf.ols("y ~ x + z + s", d).fit(method="qr").ssr)',
        error_bound=get_infinite_bound,
        raises=(ValueError,),
        rounding=True,
    ),
    Defect(
        "anova-df",
        "anova_lm credits dependent columns with degrees of freedom",
        "It counts columns rather than rank. Nested factors and empty cells both lead here.",
        "Drop the dependent columns, or compare nested fits with compare_f_test.",
        {"lm.anova1_df", "lm.anova2_df"},
        is_rank_deficient,
        ("anova-nested", "lm.anova1_df"),
        'print(sm.stats.anova_lm(smf.ols("y ~ a + a:b", d).fit(), typ=1)["df"][:-1])',
        overrides=lambda e: {L.anova1_df: count_term_columns, L.anova2_df: count_term_columns},
    ),
    Defect(
        "anova-squares",
        "anova_lm's sums of squares and tests are wrong with dependent columns",
        "In type I each dependent column takes an arbitrary share of the residual. Type II tests "
        "coefficients that the data cannot determine.",
        "Drop the dependent columns, or compare nested fits with compare_f_test.",
        TYPE1_SUMS | TYPE2_SUMS,
        is_rank_deficient,
        ("anova-nested", "lm.anova1_ss"),
        'print(sm.stats.anova_lm(smf.ols("y ~ a + a:b", d).fit(), typ=1)["sum_sq"][:-1])',
        error_bound=bound_anova_error,
        raises=(ValueError,),
        rounding=True,
    ),
    Defect(
        "columns-for-rank",
        "The cluster factor and Cook's distance count columns rather than rank",
        "A dependent column changes no fitted value, yet it raises clustered standard errors and lowers "
        "Cook's distances.",
        "Drop the dependent columns.",
        FROM_COVARIANCE | {"lm.cooks_d"},
        is_rank_deficient,
        ("collinear-cluster", "lm.average_se"),
        'fit = smf.ols("y ~ x + I(2 * x)", d).fit(cov_type="cluster", cov_kwds={"groups": d.g})\n'
        'print(fit.get_prediction(pd.DataFrame({"x": [d.x.mean()]})).se_mean)',
        overrides=lambda e: {
            **MUTANTS["cluster-columns"].overrides,
            L.cooks_d: lambda f: influence.cooks_distance(f.student, f.h, f.columns.count),
        },
    ),
    Defect(
        "robust-f-rank",
        "With dependent columns, the robust overall F tests the wrong hypothesis",
        "It tests the minimum-norm coefficients. If the dependence involves the constant, that tests the "
        "mean as well. Otherwise the rank of their covariance is left to rounding.",
        "Drop the dependent columns.",
        {"lm.f", "lm.f_pvalue"},
        lambda e: is_rank_deficient(e) and e.case.cov_type != "nonrobust",
        ("dummy-trap-hc1", "lm.f"),
        'print(smf.ols("y ~ x + s + I(1 - s)", d).fit(cov_type="HC1").fvalue)',
        error_bound=get_infinite_bound,
        rounding=True,
    ),
    Defect(
        "terms-df-columns",
        "wald_test_terms reports a term's columns as its degrees of freedom",
        "With an empty cell the test has fewer restrictions than the term has columns.",
        "Upgrade to 0.15, or drop the dependent columns.",
        {"lm.terms_df"},
        is_rank_deficient,
        ("wald-terms-df", "lm.terms_df"),
        'print(smf.ols("y ~ a * b", d).fit().wald_test_terms(scalar=True).table["df_constraint"])',
        overrides=lambda e: {L.terms_df: lambda f: np.array([len(term.columns) for term in f.terms])},
        versions="<0.15",
    ),
    Defect(
        "terms-not-estimable",
        "wald_test_terms tests coefficients that the data cannot determine",
        "It tests the minimum-norm coefficients of each term, although a term that other terms span in part "
        "adds less rank than that. The fit warns that its parameters are not unique.",
        "Drop the dependent columns.",
        {"lm.terms_df"},
        is_rank_deficient,
        ("qr-collinear-pinv", "lm.terms_df"),
        'print(smf.ols("y ~ x + z + s", d).fit().wald_test_terms(scalar=True).table["df_constraint"])',
        overrides=lambda e: {L.terms_df: compute_block_ranks},
        versions=">=0.15",
        documented=True,
    ),
]
