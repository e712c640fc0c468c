"""`LinearFit`, which combines the topics, and `fit_linear`, which validates its arguments."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from reference_impl import (
    arguments,
    covariances,
    design,
)
from reference_impl.guards import Guarded, Precondition, index_preconditions
from reference_impl.linear.anova_tables import AnovaTables
from reference_impl.linear.diagnostic_statistics import DiagnosticStatistics
from reference_impl.linear.influence_measures import InfluenceMeasures
from reference_impl.linear.predictions import Predictions
from reference_impl.linear.residual_tests import ResidualTests
from reference_impl.submodels import Term


class LinearFit(AnovaTables, Predictions, InfluenceMeasures, DiagnosticStatistics, ResidualTests):
    """A least-squares fit. A value that is undefined on these data, or is of a dropped column, is NaN."""


def fit_linear(
    X: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    cov_type: str = "nonrobust",
    clusters: ArrayLike | None = None,
    time: ArrayLike | None = None,
    maxlags: int | Literal["auto"] | None = None,
    kernel: str = "bartlett",
    correction: str | None = None,
    df_correction: bool = True,
    scale: float | None = None,
    use_t: bool = True,
    alpha: float = 0.05,
    terms: Sequence[Term] = (),
    R: ArrayLike | None = None,
    q: ArrayLike | None = None,
    X_new: ArrayLike | None = None,
    mean_weights: ArrayLike | None = None,
    trial_coef: ArrayLike | None = None,
    trial_scale: float | None = None,
) -> LinearFit:
    """Fit y on the columns of X by least squares. No intercept is added: give X a column of ones.

    The fields of `LeastSquares` say what the options mean. Raises ValueError for input that makes no model.
    The arguments are copied. `GuardedLinearFit` lists the properties that only some models have.
    """
    X = arguments.convert_array("X", X, None, None)
    n, p = X.shape
    R, q = arguments.convert_hypothesis(R, q, p)
    if weights is not None and sigma is not None:
        raise ValueError("give weights or sigma, not both")
    df_correction = arguments.convert_flag("df_correction", df_correction)
    arguments.validate_covariance_options(
        cov_type, clusters=clusters, time=time, maxlags=maxlags, scale=scale
    )
    arguments.validate_covariance_settings(cov_type, kernel, correction, df_correction)
    if clusters is not None:
        clusters = arguments.convert_labels(
            "clusters", clusters, n, covariances.TYPES[cov_type].max_cluster_dimensions
        )
    fit = GuardedLinearFit(
        X=X,
        y=arguments.convert_array("y", y, n),
        weights=arguments.convert_weights("weights", weights, n),
        error_cov=arguments.convert_sigma(sigma, n),
        cov_type=cov_type,
        clusters=clusters,
        time=arguments.convert_time(time, n),
        maxlags=arguments.convert_maxlags(maxlags),
        kernel=kernel,
        correction=correction,
        df_correction=df_correction,
        scale=None if scale is None else arguments.convert_positive("scale", scale),
        use_t=arguments.convert_flag("use_t", use_t),
        alpha=arguments.convert_alpha(alpha),
        given_terms=arguments.convert_terms(terms, p),
        hypothesis=R,
        q=q,
        X_new=arguments.convert_optional_array("X_new", X_new, None, p),
        mean_weights=arguments.convert_weights("mean_weights", mean_weights, n),
        trial_coef=arguments.convert_optional_array("trial_coef", trial_coef, p),
        trial_scale=None if trial_scale is None else arguments.convert_positive("trial_scale", trial_scale),
    )
    arguments.validate_estimable(fit.columns, R=fit.hypothesis, X_new=fit.X_new)
    reject_degenerate_covariance(fit)
    return fit


def reject_degenerate_covariance(fit: LinearFit) -> None:
    """Raise ValueError if the shape of the data leaves nothing from which to estimate a robust covariance."""
    covariance = fit.covariance
    if not covariance.classical and not fit.df_resid:
        raise ValueError(
            f"cov_type {fit.cov_type!r} requires df_resid >= 1; got {fit.n} rows and rank {fit.p}"
        )
    if fit.kernel != "uniform" or fit.has_single_cluster:
        return
    if covariance is covariances.PANEL and fit.cluster_counts[0] > 1:
        return
    # In a single series with weight 1 at every lag in the data, the meat is that of a single cluster.
    times = fit.periods if covariance is covariances.DRISCOLL_KRAAY else np.arange(len(fit.y))
    if fit.lags >= (span := np.ptp(times[fit.used])):
        raise ValueError(
            f"kernel 'uniform' requires maxlags < {span}, the longest lag in the data; got {fit.lags}"
        )


class GuardedLinearFit(Guarded, LinearFit):
    """The result of `fit_linear`. A property raises ValueError if its formula does not hold for the model."""

    preconditions = index_preconditions(
        Precondition[LinearFit](
            "a fit without weights or sigma",
            lambda fit: fit.weights is None and fit.error_cov is None,
            (
                *(LinearFit.resid_var, LinearFit.resid_cov, LinearFit.density, LinearFit.likelihood),
                *(LinearFit.breusch_pagan_test, LinearFit.white_test, LinearFit.goldfeld_quandt_test),
                *(LinearFit.breusch_godfrey_test, LinearFit.ljung_box_test, LinearFit.reset_test),
                LinearFit.harvey_collier_test,
            ),
        ),
        Precondition[LinearFit](
            "5 or more rows",
            lambda fit: fit.residual_lags > 0,
            (LinearFit.breusch_godfrey_test, LinearFit.ljung_box_test),
        ),
        Precondition[LinearFit](
            "independent errors; got sigma as a matrix",
            lambda fit: fit.L is None,
            (
                *(LinearFit.student, LinearFit.student_external, LinearFit.mse_deleted, LinearFit.cooks_d),
                *(LinearFit.press_resid, LinearFit.press, LinearFit.dffits, LinearFit.dfbetas),
            ),
        ),
        Precondition[LinearFit](
            "df_resid >= 2",
            lambda fit: fit.df_resid >= 2,
            (LinearFit.student_external, LinearFit.mse_deleted, LinearFit.dffits, LinearFit.dfbetas),
        ),
        Precondition[LinearFit](
            "a constant column in X", lambda fit: fit.constant_column is not None, (LinearFit.vif,)
        ),
        Precondition[LinearFit](
            "X of full column rank",
            lambda fit: fit.columns.full_rank,
            (
                *(LinearFit.vif, LinearFit.anova1_robust_f, LinearFit.anova1_robust_pvalue),
                *(LinearFit.anova2_robust_f, LinearFit.anova2_robust_pvalue),
                *(LinearFit.anova3_robust_f, LinearFit.anova3_robust_pvalue),
            ),
        ),
        Precondition[LinearFit](
            "terms in the order of the columns of X",
            lambda fit: (np.diff([j for term in fit.terms for j in sorted(term.columns)]) > 0).all(),
            (LinearFit.anova1_robust_f, LinearFit.anova1_robust_pvalue),
        ),
        Precondition[LinearFit](
            "a classical cov_type; under a robust one, read anova1_robust_f and its like, or wald_f",
            lambda fit: fit.covariance.classical,
            (
                *(LinearFit.anova1_f, LinearFit.anova2_f, LinearFit.anova3_f, LinearFit.nested_f),
                *(LinearFit.anova1_pvalue, LinearFit.anova2_pvalue, LinearFit.anova3_pvalue),
                *(LinearFit.nested_f_pvalue, LinearFit.nested_lr, LinearFit.nested_lr_pvalue),
            ),
        ),
        Precondition[LinearFit](
            "a last term that adds to the rank of X",
            lambda fit: fit.nested_df > 0,
            (LinearFit.nested_f, LinearFit.nested_f_pvalue, LinearFit.nested_lr, LinearFit.nested_lr_pvalue),
        ),
        Precondition[LinearFit](
            "df_model >= 1",
            lambda fit: fit.df_model >= 1,
            (LinearFit.ms_model, LinearFit.f, LinearFit.f_pvalue),
        ),
        Precondition[LinearFit](
            "a total sum of squares > 0; y is constant",
            lambda fit: np.ptp(fit.y[fit.used]) if fit.k_constant else fit.y[fit.used].any(),
            (LinearFit.r2, LinearFit.r2_adj),
        ),
        Precondition[LinearFit](
            "linearly independent rows in R",
            lambda fit: design.has_independent_rows(fit.hypothesis_rows),
            (LinearFit.wald, LinearFit.wald_pvalue, LinearFit.wald_f, LinearFit.wald_f_pvalue),
        ),
        Precondition[LinearFit](
            "an estimable fitted value at every row of weight 0",
            lambda fit: fit.columns.estimable(fit.X[~fit.used]).all(),
            (
                *(LinearFit.average, LinearFit.average_se, LinearFit.average_ci),
                *(LinearFit.weighted_average, LinearFit.weighted_average_se, LinearFit.weighted_average_ci),
            ),
        ),
    )
