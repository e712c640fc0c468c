"""The measures of `OLSInfluence`, `outlier_test` and `variance_inflation_factor`."""

from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from statsmodels.stats import outliers_influence

from parity_tests.audit.calls.adjustments import ADJUSTMENTS, adjust_pvalues
from parity_tests.audit.calls.fits import (
    STANDARDISE_CAUSE,
    WHITENED_ADVICE,
    CheckedFit,
    fit_whitened,
    standardise_columns,
)
from parity_tests.audit.calls.specification import Formula, Output, Specification, UserCall, Workaround
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities.comparators import LARGEST_ENTRY, PROBABILITY, RELATIVE, STATISTIC
from reference_impl import LinearFit, inference, influence, linalg

WHITENED_CAUSE = "OLSInfluence ignores the weights or the covariance type of a fit in some of its formulas."


def compute_dfbeta(f: LinearFit) -> Array:
    return f.columns.expand((f.A * influence.deleted_residuals(f.e, f.h)).T, (1,))


def compute_cov_ratio(f: LinearFit) -> Array:
    return (f.mse_deleted / f.mse) ** f.p / (1 - f.h)


def make_measure(name: str, formula: Formula, quantity_id: str) -> Output:
    return Output(name, np.asarray, formula, LARGEST_ENTRY, quantity_id)


LEVERAGE = make_measure("the leverage", attrgetter("leverage"), "lm.leverage")
STUDENT = make_measure("the studentised residual", attrgetter("student"), "lm.student")
EXTERNAL = make_measure(
    "the externally studentised residual", attrgetter("student_external"), "lm.student_external"
)
COOKS_DISTANCE = make_measure("Cook's distance", attrgetter("cooks_d"), "lm.cooks_d")
DFFITS = make_measure("DFFITS", attrgetter("dffits"), "lm.dffits")
INTERNAL_DFFITS = make_measure("the internal DFFITS", lambda f: influence.dffits(f.student, f.h), "lm.dffits")
DFBETAS = make_measure("DFBETAS", attrgetter("dfbetas"), "lm.dfbetas")
THRESHOLD = Output("the threshold", itemgetter(1), lambda f: 2 * np.sqrt(f.p / f.n), RELATIVE)

OUTPUTS_BY_MEMBER = {
    "hat_matrix_diag": [LEVERAGE],
    "hat_diag_factor": [make_measure("the factor", lambda f: f.h / (1 - f.h), "lm.leverage")],
    "influence": [make_measure("the influence", lambda f: f.h * f.press_resid, "lm.press_resid")],
    "resid_press": [make_measure("the PRESS residual", attrgetter("press_resid"), "lm.press_resid")],
    "ess_press": [make_measure("PRESS", attrgetter("press"), "lm.press")],
    "resid_var": [make_measure("the variance", attrgetter("resid_var"), "lm.resid_var")],
    "resid_std": [
        make_measure("the standard deviation", lambda f: linalg.sqrt(f.mse * (1 - f.h)), "lm.resid_var")
    ],
    "resid_studentized": [STUDENT],
    "resid_studentized_internal": [STUDENT],
    "resid_studentized_external": [EXTERNAL],
    "cooks_distance": [
        COOKS_DISTANCE._replace(read=itemgetter(0)),
        Output(
            "the p-value", itemgetter(1), lambda f: inference.f_p(f.cooks_d, f.p, f.df_resid), PROBABILITY
        ),
    ],
    "dffits": [DFFITS._replace(read=itemgetter(0)), THRESHOLD],
    "dffits_internal": [INTERNAL_DFFITS._replace(read=itemgetter(0)), THRESHOLD],
    "dfbetas": [DFBETAS],
    "dfbeta": [make_measure("DFBETA", compute_dfbeta, "lm.dfbetas")],
    "params_not_obsi": [make_measure("the coefficient", lambda f: f.coef - compute_dfbeta(f), "lm.dfbetas")],
    "sigma2_not_obsi": [make_measure("the variance", attrgetter("mse_deleted"), "lm.student_external")],
    "cov_ratio": [Output("the covariance ratio", np.asarray, compute_cov_ratio, RELATIVE, "lm.dfbetas")],
    "summary_frame": [
        COOKS_DISTANCE._replace(read=itemgetter("cooks_d")),
        LEVERAGE._replace(read=itemgetter("hat_diag")),
        STUDENT._replace(read=itemgetter("standard_resid")),
        EXTERNAL._replace(read=itemgetter("student_resid")),
        DFFITS._replace(read=itemgetter("dffits")),
        INTERNAL_DFFITS._replace(read=itemgetter("dffits_internal")),
        DFBETAS._replace(read=lambda frame: frame.filter(regex="^dfb_")),
    ],
}


def load_independent_fit(call: UserCall, results: object) -> CheckedFit:
    fit = call.load_fit(results)
    if fit.case.random or (fit.case.sigma is not None and fit.case.sigma.ndim == 2):
        raise InputError("influence is covered only for independent errors")
    return fit


def specify_influence(call: UserCall) -> Specification:
    results = call.arguments["self"].results

    def run_on_whitened_fit() -> object:
        member = getattr(fit_whitened(results).get_influence(), call.name)
        return member() if callable(member) else member

    workaround = Workaround(WHITENED_ADVICE, run_on_whitened_fit, WHITENED_CAUSE)
    return Specification(load_independent_fit(call, results), OUTPUTS_BY_MEMBER[call.name], [workaround])


def specify_outlier_test(call: UserCall) -> Specification:
    results = call.arguments.get("self") or call.arguments["model_results"]
    fit = load_independent_fit(call, results)
    options = {name: call.arguments[name] for name in ("method", "alpha", "order", "cutoff")}
    if options["method"].lower() not in ADJUSTMENTS:
        raise InputError(f"the adjustment {options['method']!r} is not covered")

    def compute_pvalues(f: LinearFit) -> Array:
        return inference.two_sided_p(f.student_external, f.df_resid - 1)

    def compute_adjusted(f: LinearFit) -> Array:
        return adjust_pvalues(compute_pvalues(f), options["method"])

    base = fit.reference.fit
    if np.isnan(base.student_external).any():
        raise InputError("a studentised residual is undefined on these data")
    rows = np.argsort(-np.abs(base.student_external)) if options["order"] else np.arange(len(base.y))
    if options["cutoff"] is not None:
        rows = rows[compute_adjusted(base)[rows] < options["cutoff"]]
    labels = [f"row {row + 1}" for row in rows]

    def read_residuals(table: Any) -> Array:
        """Residuals of equal magnitude can come in either order, so the sorted table is compared by value."""
        residuals = np.asarray(table)[:, 0]
        return np.sort(residuals) if options["order"] else residuals

    signed_rows = rows[np.argsort(base.student_external[rows])] if options["order"] else rows
    outputs = [
        Output(
            EXTERNAL.name,
            read_residuals,
            lambda f: f.student_external[signed_rows],
            STATISTIC,
            EXTERNAL.quantity_id,
            [f"row {row + 1}" for row in signed_rows],
        ),
        Output(
            "the p-value",
            lambda table: np.asarray(table)[:, 1],
            lambda f: compute_pvalues(f)[rows],
            PROBABILITY,
            labels=labels,
        ),
        Output(
            "the adjusted p-value",
            lambda table: np.asarray(table)[:, 2],
            lambda f: compute_adjusted(f)[rows],
            PROBABILITY,
            labels=labels,
        ),
    ]
    workaround = Workaround(
        WHITENED_ADVICE, lambda: fit_whitened(results).outlier_test(**options), WHITENED_CAUSE
    )
    return Specification(fit, outputs, [workaround])


def specify_vif(call: UserCall) -> Specification:
    """The regression of one column on the others. From 0.15 on, statsmodels centres them by default."""
    X, index = np.asarray(call.arguments["exog"], float), call.arguments["exog_idx"]
    if not isinstance(index, int | np.integer) or index < 0:
        raise InputError("exog_idx is covered only as an index from 0")
    if not np.ptp(X[:, index]):
        raise InputError("a constant column has no variance inflation factor")
    others = np.delete(X, index, axis=1)
    if call.arguments.get("standardize"):
        others = np.column_stack([np.ones(len(X)), others])
    fit = CheckedFit.from_arrays(others, X[:, index])
    warnings = []
    if not fit.reference.fit.spans_constant:
        warnings.append(
            "exog has no constant, so this VIF is uncentred. For the usual one, use sm.add_constant."
        )

    def run_standardised() -> float:
        return outliers_influence.variance_inflation_factor(standardise_columns(X), index)

    output = Output("the VIF", np.asarray, lambda f: f.tss / f.mask_if_perfect(f.sse), RELATIVE)
    workaround = Workaround(
        "Standardise each column that is not constant before the call.",
        run_standardised,
        STANDARDISE_CAUSE,
    )
    return Specification(fit, [output], [workaround], warnings)
