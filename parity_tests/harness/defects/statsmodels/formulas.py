"""Where statsmodels computes a linear model's quantity by a wrong formula."""

from dataclasses import replace

import numpy as np

from parity_tests.core.model import Array, Case
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import Overrides, compute_original, refit
from parity_tests.harness.defects.defect import (
    LINEAR_FIT,
    Defect,
)
from parity_tests.harness.defects.statsmodels.rank import TYPE1_SUMS
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import LINEAR
from reference_impl import LinearFit, diagnostics, influence

L = LinearFit
UNFITTED_ACCESSOR = "the model before fit()"


def refit_unweighted(fit: LinearFit) -> LinearFit:
    return refit(fit, weights=None, error_cov=None, cov_type="nonrobust")


def compute_unweighted_dfbetas(fit: LinearFit) -> Array:
    unweighted = refit_unweighted(fit)
    shift = (fit.coef - unweighted.coef) + (unweighted.estimator * unweighted.press_resid).T
    return shift / np.sqrt(np.outer(unweighted.mse_deleted, fit.xtx_inverse.diagonal()))


def count_zero_weight_rows(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    """It also looks for a constant among all the rows, and until the model is fitted, for the rank."""
    overrides = {
        **MUTANTS["zero-weights-counted"].overrides,
        L.k_constant: lambda f: refit_unweighted(f).k_constant,
    }
    if evaluation.accessor == UNFITTED_ACCESSOR:
        overrides[L.df_resid] = lambda f: refit_unweighted(f).df_resid
        overrides[L.df_model] = lambda f: refit_unweighted(f).df_model
    return overrides


def compute_omnibus_at_unit_skew(fit: LinearFit) -> float:
    """Return the omnibus statistic with a skewness of one standard deviation."""
    n = fit.n
    return diagnostics.omnibus(np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3))), fit.kurtosis, n)


def get_data_in_original_dtype(evaluation: CaseEvaluation, fit: LinearFit) -> tuple[Array, Array]:
    """Return X and y in the dtypes that the model keeps. Float64 data are those of `fit`.

    From 0.15 on, statsmodels converts a DataFrame X to float64.
    """
    X, y = evaluation.case.X, evaluation.case.y
    is_float64 = X.dtype == float or evaluation.has_evidence("_design_in_doubles")
    return fit.X if is_float64 else X, fit.y if y.dtype == float else y


def sum_in_original_dtype(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    def compute_total(fit: LinearFit) -> float:
        _, y = get_data_in_original_dtype(evaluation, fit)
        return float(np.dot(y, y))

    def compute_score(fit: LinearFit, scale: float | None) -> Array:
        (X, y), b = get_data_in_original_dtype(evaluation, fit), fit.trial_b
        XtX, Xty = X.T @ X, X.T @ y
        return (Xty - XtX @ b) / (scale or ((y * y).sum() - 2 * b @ Xty + b @ XtX @ b) / len(y))

    return {
        L.tss_uncentred: compute_total,
        L.score: lambda f: compute_score(f, f.trial_scale),
        L.score_at_coef: lambda f: compute_score(f, None),
        L.f_pvalue: lambda f: 1.0 if f.f < 0 else compute_original(f, L.f_pvalue),
    }


def encode_clusters(evaluation: CaseEvaluation) -> Case:
    return replace(evaluation.case.as_arrays(), clusters=np.column_stack(evaluation.fit.cluster_codes[:2]))


def has_two_way_text_labels(evaluation: CaseEvaluation) -> bool:
    clusters = evaluation.case.clusters
    return clusters is not None and clusters.ndim == 2 and clusters.dtype.kind in "UO"


DEFECTS = [
    Defect(
        "anova-wls",
        "Type I tables ignore the weights",
        "anova_lm factorises the unweighted data, and divides by the weighted mean square.",
        "Compare nested fits with compare_f_test. Types II and III are right.",
        TYPE1_SUMS | {"lm.anova1_robust_f", "lm.anova1_robust_pvalue"},
        lambda e: e.case.weights is not None or e.case.sigma is not None,
        ("anova-wls", "lm.anova1_f"),
        'print(sm.stats.anova_lm(smf.wls("y ~ x", d, weights=d.w).fit(), typ=1)["F"][:-1])',
        overrides=lambda e: {L.type1: lambda f: refit_unweighted(f).type1},
    ),
    Defect(
        "influence-wls",
        "OLSInfluence accepts a weighted fit and gives wrong numbers",
        "It pairs the unweighted rows and residuals with the weighted fit, and refits without weights. "
        "Upstream regards this use as unsupported, but nothing rejects it.",
        "Run OLS on the rows multiplied by the square roots of the weights, and take the influence of that.",
        {
            "lm.leverage",
            "lm.student",
            "lm.student_external",
            "lm.press_resid",
            "lm.cooks_d",
            "lm.dffits",
            "lm.dfbetas",
        },
        lambda e: e.case.weights is not None,
        ("influence-wls", "lm.cooks_d"),
        "from statsmodels.stats.outliers_influence import OLSInfluence\n"
        'print(OLSInfluence(smf.wls("y ~ x", d, weights=d.w).fit()).cooks_distance[0])',
        overrides=lambda e: {
            **MUTANTS["leverage-unweighted"].overrides,
            L.student: lambda f: influence.studentised_residuals(f.resid, f.h, f.mse),
            L.student_external: lambda f: influence.studentised_residuals(
                f.resid, f.h, refit_unweighted(f).mse_deleted
            ),
            L.dfbetas: compute_unweighted_dfbetas,
        },
        documented=True,
    ),
    Defect(
        "gls-prediction",
        "Prediction intervals after GLS ignore sigma",
        "get_prediction gives every row the error variance of the whitened model.",
        "Add the error variance yourself: the standard error is sqrt(se_mean² + scale × the row's variance "
        "in sigma). If sigma is a vector, you can fit by WLS with weights=1 / sigma.",
        {"lm.obs_se", "lm.obs_ci"},
        lambda e: e.case.sigma is not None,
        ("gls-prediction-interval", "lm.obs_se"),
        'print(smf.gls("y ~ x", d, sigma=d.v.values).fit().get_prediction().se_obs)',
        overrides=lambda e: MUTANTS["equal-prediction-variance"].overrides,
    ),
    Defect(
        "zero-weights",
        "Rows of weight zero count as observations",
        "They add to the degrees of freedom, so standard errors are too small. The log-likelihood is −inf.",
        "Delete those rows before fitting.",
        set(LINEAR),
        lambda e: not e.fit.used.all(),
        ("zero-weights", "lm.se"),
        'print(smf.wls("y ~ x", d, weights=d.w).fit().bse)',
        overrides=count_zero_weight_rows,
    ),
    Defect(
        "cluster-prediction-df",
        "Intervals for predictions ignore the clusters' degrees of freedom",
        "get_prediction takes t on n − p, while conf_int and t_test of the same fit take G − 1.",
        "Use t_test on the rows to predict, and its conf_int.",
        {
            "lm.mean_ci",
            "lm.obs_ci",
            "lm.new_mean_ci",
            "lm.new_obs_ci",
            "lm.average_ci",
            "lm.weighted_average_ci",
        },
        lambda e: e.fit.covariance.grouped and e.case.use_t,
        ("cluster-prediction-df", "lm.average_ci"),
        'fit = smf.ols("y ~ x", d).fit(cov_type="cluster", cov_kwds={"groups": d.g}, use_t=True)\n'
        'print(fit.get_prediction({"x": [d.x.mean()]}).conf_int()[0])',
        overrides=lambda e: {L.df_f: lambda f: f.df_resid},
    ),
    Defect(
        "cluster-f-order",
        "With clusters, f_pvalue depends on whether fvalue was read first",
        "Read first, it takes n − p degrees of freedom. After fvalue or summary() it takes G − 1.",
        "Read fvalue before f_pvalue.",
        {"lm.f_pvalue"},
        lambda e: e.fit.covariance.grouped and e.case.invocation.route in ("robustcov", "results"),
        ("cluster-f-order", "lm.f_pvalue"),
        'print(smf.ols("y ~ x", d).fit().get_robustcov_results("cluster", groups=d.g).f_pvalue)',
        overrides=lambda e: {L.df_f: lambda f: f.df_resid},
    ),
    Defect(
        "two-way-text",
        "Two-way clustering raises if a DataFrame's labels are text",
        "It finds the pairs of labels by viewing each row as bytes, which numpy rejects for Python objects. "
        "Upstream documents the groups as integers.",
        "Number the labels first, as with d.groupby(column).ngroup().",
        LINEAR_FIT,
        has_two_way_text_labels,
        ("grunfeld-two-way-text", "lm.se"),
        'by = {"groups": d[["firm", "year"]]}\n'
        'print(smf.ols("invest ~ value + capital", d).fit(cov_type="cluster", cov_kwds=by).bse)',
        raises=(TypeError,),
        apply_advice=encode_clusters,
        documented=True,
    ),
    Defect(
        "integer-overflow",
        "Integer and boolean data overflow in sums of squares",
        "OLS keeps X and y in their own type, and takes y'y there, and for score() X'X and X'y. "
        "Without a constant, R² and F follow.",
        "Convert X and y to float.",
        {
            "lm.tss",
            "lm.tss_uncentred",
            "lm.ess",
            "lm.ms_model",
            "lm.ms_total",
            "lm.r2",
            "lm.r2_adj",
            "lm.f",
            "lm.f_pvalue",
            "lm.score",
            "lm.score_at_coef",
        },
        lambda e: (
            {e.case.X.dtype.kind, e.case.y.dtype.kind} != {"f"}
            and e.case.weights is None
            and e.case.sigma is None
        ),
        ("int32-response", "lm.r2"),
        'print(sm.OLS(d.y.values.astype("int32"), d[["x"]].values).fit().rsquared)',
        overrides=sum_in_original_dtype,
    ),
    Defect(
        "boolean-score",
        "OLS.score raises if both X and y are boolean",
        "It keeps them in their own type, and then negates X'y, which numpy rejects for booleans.",
        "Convert X and y to float.",
        {"lm.score", "lm.score_at_coef"},
        lambda e: e.case.X.dtype == e.case.y.dtype == bool,
        ("booleans", "lm.score"),
        "X = sm.add_constant(d.x).to_numpy(bool)\n"
        "print(sm.OLS(d.y.to_numpy(bool), X).score(np.array([0.25, 0.5]), scale=0.25))",
        raises=(TypeError,),
    ),
    Defect(
        "boolean-missing",
        'missing="drop" raises if y is boolean',
        "While it looks for incomplete rows, it takes a boolean y for the list of those that it has found.",
        "Convert y to float.",
        LINEAR_FIT,
        lambda e: e.failure and e.case.y.dtype == bool and e.case.has_incomplete_rows,
        ("booleans-missing", "lm.coef"),
        'd.loc[len(d), "y"] = 0\n'
        'print(sm.OLS(d.y.to_numpy(bool), sm.add_constant(d.x), missing="drop").fit().params)',
        raises=(IndexError, ValueError),
    ),
    Defect(
        "omnibus-symmetry",
        "The omnibus test takes a skewness of exactly 0 for one standard deviation",
        "scipy's skewtest, which it calls, puts 1 in place of a standardised skewness of 0. So perfectly "
        "symmetric residuals add about 1 to the statistic, where they should add nothing.",
        "Test the kurtosis alone, with scipy.stats.kurtosistest.",
        {"lm.omnibus", "lm.omnibus_pvalue"},
        lambda e: abs(e.fit.skew) < 1e-12,
        ("symmetric-residuals", "lm.omnibus"),
        'print(sm.stats.omni_normtest(smf.ols("y ~ x", d).fit().resid)[0])',
        overrides=lambda e: {L.omnibus: compute_omnibus_at_unit_skew},
        rounding=True,
    ),
    Defect(
        "fixed-scale",
        "A known scale does not reach scale or the Pearson residuals",
        'With cov_type="fixed scale" only the covariance uses the given value.',
        "Upgrade to 0.15, or divide wresid by the root of the known scale.",
        {"lm.sigma2", "lm.sigma", "lm.resid_pearson"},
        lambda e: e.case.scale is not None,
        ("fixed-scale-pearson", "lm.sigma2"),
        'print(smf.ols("y ~ x", d).fit(cov_type="fixed scale", cov_kwds={"scale": 9.0}).scale)',
        overrides=lambda e: {L.sigma2: lambda f: f.mse},
        versions="<0.15",
    ),
]
