"""statsmodels' defects in panel covariances, the cluster jackknife, and the stand-alone robust functions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parity_tests.core.model import Array, Case, Quantity
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import Overrides
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.defects.defect import (
    FROM_COVARIANCE,
    LINEAR_FIT,
    WALD_TESTS,
    Defect,
    magnify_tolerance,
)
from parity_tests.harness.defects.statsmodels.formulas import get_data_in_original_dtype
from parity_tests.harness.defects.statsmodels.rank import is_rank_deficient
from parity_tests.harness.defects.statsmodels.units import CUTOFF_MARGIN
from parity_tests.harness.quantities.linear import is_unweighted
from reference_impl import LinearFit, clusters, covariances, linalg, series

L = LinearFit
WHITE_ACCESSOR = "cov_white_simple()"
FROM_SANDWICH = FROM_COVARIANCE | WALD_TESTS


def has_renumbered_times(evaluation: CaseEvaluation) -> bool:
    time = evaluation.case.time
    return evaluation.case.cov_type == "hac-groupsum" and time is not None and time.max() > 2 * len(time)


def find_adjacent_units(fit: LinearFit) -> Array:
    """Return each row's unit as statsmodels finds it, by comparing adjacent rows only."""
    if fit.clusters is None:
        return series.number_runs(np.diff(fit.periods) < 0)
    return series.number_runs(fit.clusters[1:] != fit.clusters[:-1])


PERIODS_BY_APPEARANCE: Overrides[LinearFit] = {L.cluster_codes: lambda f: [pd.factorize(f.periods)[0]]}
UNITS_BY_ADJACENCY: Overrides[LinearFit] = {L.cluster_codes: lambda f: [find_adjacent_units(f)]}


def count_time_from_zero(evaluation: CaseEvaluation) -> Case:
    return replace(evaluation.case, time=evaluation.fit.periods)


def sort_by_unit(evaluation: CaseEvaluation) -> Case:
    return convert_to_arrays(
        evaluation.case.with_rows(np.argsort(evaluation.fit.cluster_codes[0], kind="stable"))
    )


def label_units(evaluation: CaseEvaluation) -> Case:
    return replace(convert_to_arrays(evaluation.case), clusters=evaluation.fit.cluster_codes[0], time=None)


def miscounts_units(evaluation: CaseEvaluation) -> bool:
    fit = evaluation.fit
    return (
        fit.covariance is covariances.PANEL and find_adjacent_units(fit).max() != fit.cluster_codes[0].max()
    )


def get_longest_unit_length(evaluation: CaseEvaluation) -> int:
    return int(np.bincount(find_adjacent_units(evaluation.fit)).max())


def reduce_lags(evaluation: CaseEvaluation) -> Case:
    """Units of one row each have no lags, and then the covariance is White's."""
    length = get_longest_unit_length(evaluation)
    return (
        replace(evaluation.case, maxlags=length - 1) if length > 1 else set_cov_type(evaluation.case, "HC0")
    )


def set_cov_type(case: Case, cov_type: str) -> Case:
    labels = case.clusters if cov_type == "cluster" else None
    with_defaults = replace(
        case, time=None, maxlags=None, correction=None, kernel="bartlett", df_correction=True
    )
    return replace(with_defaults, cov_type=cov_type, clusters=labels)


def convert_to_arrays(case: Case) -> Case:
    return case.as_arrays().with_invocation(route="arrays")


def count_columns_for_rank(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    if evaluation.accessor == WHITE_ACCESSOR:
        return {L.cov_sandwich: lambda f: f.cov * (f.n - f.p) / (f.n - f.columns.count)}
    return {L.correction_factor: lambda f: f.compute_correction_factor(f.columns.count)}


def compute_unweighted_sandwich(fit: LinearFit) -> Array:
    """Return the weighted estimator matrix around the residuals and leverages of the unweighted rows."""
    X = fit.columns.select_kept(fit.X)
    complement = 1 - (X @ fit.unscaled_cov * X).sum(axis=1)
    divisor = {"HC0": 1, "HC1": fit.df_resid / fit.n, "HC2": complement, "HC3": complement**2}[fit.cov_type]
    return fit.columns.expand(fit.A * (fit.resid**2 / divisor) @ fit.A.T, (0, 1))  # a divisor can be negative


def is_jackknife(evaluation: CaseEvaluation) -> bool:
    return evaluation.fit.covariance in (covariances.CR3, covariances.JACKKNIFE)


def refit_in_original_dtype(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    """Each refit solves the normal equations, with the sums taken in the data's own dtype."""

    def compute_shifts(fit: LinearFit) -> Array:
        X, y = get_data_in_original_dtype(evaluation, fit)
        dtype = np.result_type(X, y, np.int8)
        XtX, Xty = fit.X.T @ fit.X, X.T @ y
        refits = [
            linalg.solve(
                XtX - X[rows].T @ X[rows], np.subtract(Xty, X[rows].T @ y[rows], dtype=dtype).astype(float)
            )
            for rows in clusters.get_member_indices(fit.cluster_codes[0])
        ]
        return fit.R @ (fit.b - refits).T

    return {L.cluster_shifts: compute_shifts}


def bound_singular_refit(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> float:
    """Only the covariance is affected, unless the whole fit raises."""
    return np.inf if evaluation.failure or quantity.id in FROM_SANDWICH else 0


def bound_refit_error(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> Array | float:
    """Each refit solves with the unscaled X'X less one cluster, which may be treated as singular."""
    fit = evaluation.fit
    condition = np.linalg.cond(fit.R)
    remainder = 1 - clusters.largest_leverage(fit.Q, fit.cluster_codes[0])
    ulp = np.finfo(np.float32).eps if evaluation.case.single_precision else linalg.EPS
    if CUTOFF_MARGIN * fit.p * ulp * condition**2 > remainder:
        return bound_singular_refit(evaluation, quantity, reference)
    return (
        magnify_tolerance(evaluation, quantity, reference, condition / remainder)
        if quantity.id in FROM_SANDWICH
        else 0
    )


def format_fit_code(formula: str, cov_type: str, keywords: str, attribute: str = "bse") -> str:
    return (
        f"by = {{{keywords}}}\n"
        f'print(smf.ols("{formula}", d).fit(cov_type="{cov_type}", cov_kwds=by).{attribute})'
    )


DEFECTS = [
    Defect(
        "groupsum-years",
        "Driscoll-Kraay errors put calendar years in the wrong order",
        "Times above twice the number of rows are renumbered as they first appear. If the first unit starts "
        "late or skips a year, or a year has no rows, the lags pair the wrong years. Upstream "
        "documents the times as integers from 0, but nothing rejects others.",
        "Count the periods from zero, as with (d.year - d.year.min()).to_numpy(int).",
        FROM_SANDWICH,
        has_renumbered_times,
        ("panel-years", "lm.se"),
        format_fit_code(
            "y ~ x", "hac-groupsum", '"time": d.year.to_numpy(), "maxlags": 2, "use_correction": False'
        ),
        overrides=lambda e: PERIODS_BY_APPEARANCE,
        apply_advice=count_time_from_zero,
        documented=True,
    ),
    Defect(
        "groupsum-series",
        "hac-groupsum raises if the time is a pandas Series",
        "It compares the times with themselves one row on, and pandas cannot compare different indexes.",
        "Pass the time as an array of whole numbers, as with d.year.to_numpy(int).",
        LINEAR_FIT,
        lambda e: (
            e.case.cov_type == "hac-groupsum"
            and e.case.invocation.route in ("formula", "pandas")
            and e.case.df_correction
        ),
        ("panel-series", "lm.se"),
        format_fit_code("y ~ x", "hac-groupsum", '"time": d.year - 2001, "maxlags": 2'),
        raises=(ValueError,),
        apply_advice=lambda e: convert_to_arrays(e.case),
    ),
    Defect(
        "panel-unstacked",
        "hac-panel takes a unit for several if its rows are not together",
        "A new unit starts wherever the label changes. The manual asks for stacked rows; nothing checks.",
        "Sort the rows by unit, and then by time.",
        FROM_SANDWICH,
        lambda e: e.case.clusters is not None and miscounts_units(e),
        ("panel-unstacked", "lm.se"),
        format_fit_code("y ~ x", "hac-panel", '"groups": d.id, "maxlags": 1'),
        overrides=lambda e: UNITS_BY_ADJACENCY,
        apply_advice=sort_by_unit,
        documented=True,
    ),
    Defect(
        "panel-joined",
        "hac-panel joins two units if one starts in the period in which the other ends",
        "Given only the time, it starts a new unit where the time falls, and not where it repeats.",
        "Pass the units as groups, in place of time.",
        FROM_SANDWICH,
        lambda e: e.case.clusters is None and miscounts_units(e),
        ("panel-joined", "lm.se"),
        format_fit_code("y ~ x", "hac-panel", '"time": d.year, "maxlags": 1'),
        overrides=lambda e: UNITS_BY_ADJACENCY,
        apply_advice=label_units,
    ),
    Defect(
        "panel-lags",
        "hac-panel raises if maxlags is as long as the longest unit",
        "A lag that pairs no rows should add nothing, but it raises.",
        "Keep maxlags below the number of rows of the longest unit.",
        LINEAR_FIT,
        lambda e: e.case.cov_type == "hac-panel" and max(e.fit.lags, 1) >= get_longest_unit_length(e),
        ("panel-long-lags", "lm.se"),
        format_fit_code("y ~ x", "hac-panel", '"groups": d.id, "maxlags": 6'),
        raises=(ValueError,),
        apply_advice=reduce_lags,
    ),
    Defect(
        "hac-columns",
        "The small-sample factors of HAC and cov_white_simple count columns rather than rank",
        "A dependent column changes no fitted value, yet it raises these standard errors.",
        "Drop the dependent columns.",
        FROM_COVARIANCE,
        lambda e: (
            is_rank_deficient(e)
            and (e.fit.covariance.serial or (e.accessor, e.case.cov_type) == (WHITE_ACCESSOR, "HC1"))
        ),
        ("collinear-hac", "lm.average_se"),
        format_fit_code(
            "y ~ x + I(2 * x)",
            "HAC",
            '"maxlags": 2, "use_correction": True',
            'get_prediction({"x": np.array([d.x.mean()])}).se_mean',
        ),
        overrides=count_columns_for_rank,
    ),
    Defect(
        "sandwich-weights",
        "cov_hc0 to cov_hc3 of sandwich_covariance ignore the weights in part",
        "They put the unweighted residuals and rows into the weighted fit's sandwich. Upstream documents "
        "them for OLS results, but nothing rejects others.",
        "Use the fit's own cov_HC0 to cov_HC3, or fit with that cov_type.",
        {"lm.cov_sandwich"},
        lambda e: e.fit.covariance in covariances.HC and not e.accessor and not is_unweighted(e.fit),
        ("weighted-sandwich", "lm.cov_sandwich"),
        "fit = sm.WLS(d.y.to_numpy(), sm.add_constant(d.x.to_numpy()), d.w.to_numpy()).fit()\n"
        "print(sm.stats.sandwich_covariance.cov_hc3(fit))",
        overrides=lambda e: {L.cov_sandwich: compute_unweighted_sandwich},
        documented=True,
    ),
    Defect(
        "sandwich-pandas",
        "cov_hc0 to cov_hc3 of sandwich_covariance raise on a fit to a DataFrame",
        "They index the residuals as an array, which pandas rejects for a Series.",
        "Use the fit's own cov_HC0 to cov_HC3, or fit with that cov_type.",
        {"lm.cov_sandwich"},
        lambda e: (
            e.fit.covariance in covariances.HC and e.case.invocation.route in ("formula", "pandas", "results")
        ),
        ("sandwich-pandas", "lm.cov_sandwich"),
        'print(sm.stats.sandwich_covariance.cov_hc3(smf.ols("y ~ x", d).fit()))',
        raises=(ValueError,),
    ),
    Defect(
        "anova-robust",
        "Type I tables ignore the argument robust",
        "anova_lm accepts it for every type, but type I always gives the classical F.",
        "Use type II or III.",
        {"lm.anova1_robust_f", "lm.anova1_robust_pvalue"},
        lambda e: e.fit.covariance in covariances.HC,
        ("robust-anova", "lm.anova1_robust_f"),
        'print(sm.stats.anova_lm(smf.ols("y ~ x", d).fit(), typ=1, robust="hc3")["F"][:-1])',
        overrides=lambda e: {L.anova1_robust_f: lambda f: f.anova1_f},
    ),
    Defect(
        "jackknife-undefined",
        "The cluster jackknife rejects the whole fit if one cluster alone decides a coefficient",
        "Without the cluster, that coefficient has no estimate. A dummy for each cluster always leads here.",
        'Use cov_type="cluster", or CR2.',
        LINEAR_FIT,
        lambda e: is_jackknife(e) and e.fit.saturated_cluster,
        ("jackknife-dummies", "lm.coef"),
        format_fit_code("y ~ x + C(id)", "cluster-jk", '"groups": d.id', "params"),
        raises=(ValueError,),
        apply_advice=lambda e: set_cov_type(e.case, "cluster"),
        versions=">=0.15",
        documented=True,
    ),
    Defect(
        "jackknife-collinear",
        "The cluster jackknife raises or returns noise for dependent columns",
        "It recovers X'X by inverting its pseudo-inverse, which is singular.",
        "Drop the dependent columns.",
        FROM_SANDWICH | LINEAR_FIT,
        lambda e: is_jackknife(e) and is_rank_deficient(e),
        ("jackknife-collinear", "lm.average_se"),
        format_fit_code(
            "y ~ x + I(2 * x)",
            "cluster-jk",
            '"groups": d.id',
            'get_prediction({"x": np.array([d.x.mean()])}).se_mean',
        ),
        error_bound=bound_singular_refit,
        raises=(ValueError,),
        versions=">=0.15",
        rounding=True,
    ),
    Defect(
        "jackknife-integers",
        "The cluster jackknife is wrong for boolean data, and for integers that overflow",
        "It takes X'y and each cluster's X'X in the data's own type. If X and y are both boolean, it raises.",
        "Convert X and y to float.",
        FROM_SANDWICH | LINEAR_FIT,
        lambda e: (
            is_jackknife(e)
            and e.case.X.dtype.kind != "f"
            and is_unweighted(e.fit)
            and not is_rank_deficient(e)
        ),
        ("jackknife-booleans", "lm.se"),
        "X = np.column_stack([np.full(len(d), True), d.x > 0])\n"
        'print(sm.OLS(d.y.to_numpy(), X).fit(cov_type="cluster-jk", cov_kwds={"groups": d.id}).bse)',
        overrides=refit_in_original_dtype,
        raises=(TypeError,),
        versions=">=0.15",
    ),
    Defect(
        "jackknife-digits",
        "The cluster jackknife loses twice the digits, and rejects columns in very different units",
        "It inverts the inverse of X'X, and solves the normal equations for each cluster. From a condition "
        "number near 1e7 it takes them for singular.",
        "Centre the columns, and rescale them to similar sizes.",
        FROM_SANDWICH | LINEAR_FIT,
        lambda e: (
            is_jackknife(e)
            and not is_rank_deficient(e)
            and not e.fit.saturated_cluster
            and np.linalg.cond(e.fit.R) > 10
        ),
        ("jackknife-large-units", "lm.se"),
        format_fit_code("y ~ x + I(year * 1000)", "cluster-crv3", '"groups": d.id'),
        error_bound=bound_refit_error,
        raises=(ValueError,),
        versions=">=0.15",
        rounding=True,
    ),
]
