"""The residual diagnostics of `statsmodels.stats.diagnostic`."""

from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats import diagnostic

from parity_tests.audit.calls.combinations import convert_precision
from parity_tests.audit.calls.fits import STANDARDISE_CAUSE, CheckedFit, standardise_columns
from parity_tests.audit.calls.specification import (
    Formula,
    InvalidCallError,
    Output,
    Specification,
    UserCall,
    Workaround,
)
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities.comparators import PROBABILITY, STATISTIC
from reference_impl import LinearFit, design, inference, linalg, specification_tests
from reference_impl.specification_tests import Alternative, Result

REFIT_ADVICE = "Standardise the response and each regressor that is not constant, refit, and test that fit."
ALTERNATIVES: dict[str, Alternative] = {
    "i": "increasing",
    "d": "decreasing",
    "t": "two-sided",
    "2": "two-sided",
}
RESET_COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3")


def list_tuple_outputs(compute_test: Formula, *names: str) -> list[Output]:
    """Return the outputs of a result that alternates statistics and p-values, as `compute_test` does."""
    compute_test = cache(compute_test)

    def compute_entry(index: int, f: LinearFit) -> float:
        return compute_test(f)[index]

    return [
        Output(
            name, itemgetter(index), partial(compute_entry, index), PROBABILITY if index % 2 else STATISTIC
        )
        for index, name in enumerate(names)
    ]


def list_auxiliary_outputs(compute_test: Formula) -> list[Output]:
    return list_tuple_outputs(compute_test, "LM", "the p-value of LM", "F", "the p-value of F")


def repeat_call(call: UserCall, **changes: object) -> Any:
    return getattr(diagnostic, call.name)(**{**call.arguments, **changes})


def make_refit_workaround(call: UserCall) -> Workaround:
    model = call.arguments["res"].model

    def run_on_standardised_fit() -> Any:
        y = standardise_columns(model.endog[:, None])[:, 0]
        return repeat_call(call, res=OLS(y, standardise_columns(model.exog)).fit())

    return Workaround(REFIT_ADVICE, run_on_standardised_fit, STANDARDISE_CAUSE)


def load_unweighted_fit(call: UserCall) -> CheckedFit:
    fit = call.load_fit(call.arguments["res"]).with_covariance()
    fit.require_quantity("lm.resid")
    if fit.is_weighted:
        raise InputError(
            "it is not covered for a weighted fit, whose weights statsmodels ignores in this test"
        )
    return fit


def specify_heteroscedasticity_test(call: UserCall) -> Specification:
    """`het_breuschpagan` or `het_white`."""
    arguments, design_name = call.arguments, "exog" if call.name == "het_white" else "exog_het"
    fit = CheckedFit.from_arrays(arguments[design_name], arguments["resid"])
    if not fit.reference.fit.spans_constant:
        raise InputError(f"it is covered only if {design_name} has a constant")
    # The formula takes X unperturbed, since perturbed copies of dependent columns would be independent.
    X, varying = fit.case.X, fit.reference.fit.varying
    kept = [j for j in varying if j in fit.reference.fit.columns.kept]

    def compute_test(f: LinearFit) -> specification_tests.AuxiliaryResult:
        if call.name == "het_breuschpagan":
            return specification_tests.breusch_pagan(f.y, convert_precision(X, f), arguments["robust"])
        return specification_tests.white(
            f.y, convert_precision(X[:, varying], f), arguments.get("interaction_terms", True)
        )

    workarounds = [
        Workaround(
            f"Standardise each column of {design_name} that is not constant.",
            lambda: repeat_call(call, **{design_name: standardise_columns(X)}),
            STANDARDISE_CAUSE,
        ),
        Workaround(
            f"Drop the dependent columns of {design_name}.",
            lambda: repeat_call(call, **{design_name: np.column_stack([np.ones(len(X)), X[:, kept]])}),
            "The degrees of freedom count the columns, and not their rank.",
        ),
    ]
    return Specification(fit, list_auxiliary_outputs(compute_test), workarounds)


def convert_to_row_count(value: float | None, default: int, row_count: int) -> int:
    if value is None:
        return default
    if value < 0:
        raise InputError("a negative split or drop is not covered")
    return int(value * row_count) if 0 < value < 1 else int(value)


def specify_goldfeld_quandt(call: UserCall) -> Specification:
    arguments = call.arguments
    X, y = np.asarray(arguments["x"]), np.asarray(arguments["y"])
    if arguments["idx"] is not None:
        order = np.argsort(X[:, arguments["idx"]])  # ties can be split either way; this is statsmodels' order
        X, y = X[order], y[order]
    fit = CheckedFit.from_arrays(X, y)
    split = convert_to_row_count(arguments["split"], len(y) // 2, len(y))
    drop = convert_to_row_count(arguments["drop"], 0, len(y))
    alternative = ALTERNATIVES[arguments["alternative"][0].lower()]

    def compute_test(f: LinearFit) -> Result:
        return specification_tests.goldfeld_quandt(
            convert_precision(fit.case.X, f), f.y, split, drop, alternative
        )

    def recompute_pvalue() -> tuple[float, float]:
        F, _, _, store = repeat_call(call, store=True)
        return F, getattr(stats.f, tail)(F, *store.df_fval)

    tail = "sf" if alternative == "increasing" else "cdf"
    workarounds = [
        Workaround(
            f"Pass store=True, and take scipy.stats.f.{tail}(F, *store.df_fval).",
            recompute_pvalue,
            "The one-sided p-value swaps the degrees of freedom of the two parts.",
        ),
        Workaround(
            "Standardise each column of x that is not constant.",
            lambda: repeat_call(call, x=standardise_columns(arguments["x"])),
            STANDARDISE_CAUSE,
        ),
    ]
    return Specification(fit, list_tuple_outputs(compute_test, "F", "the p-value"), workarounds)


def specify_breusch_godfrey(call: UserCall) -> Specification:
    fit, lags = load_unweighted_fit(call), call.arguments["nlags"]
    if not fit.reference.fit.spans_constant:
        raise InputError("it is not covered without a constant, which statsmodels adds to the test")
    lags = specification_tests.default_lags(len(fit.case.y)) if lags is None else lags

    def compute_test(f: LinearFit) -> specification_tests.AuxiliaryResult:
        return (
            specification_tests.UNDEFINED
            if f.perfect
            else specification_tests.breusch_godfrey(f.resid, f.Xw, lags)
        )

    return Specification(fit, list_auxiliary_outputs(compute_test), [make_refit_workaround(call)])


def get_tested_lags(call: UserCall, row_count: int) -> list[int]:
    lags, period = call.arguments["lags"], call.arguments["period"]
    if call.arguments["auto_lag"]:
        return list(call.result.index)
    if period is not None:
        lags = min(row_count // 5, 2 * period)
    elif lags is None:
        lags = specification_tests.default_lags(row_count)
    return list(map(int, lags)) if np.ndim(lags) else list(range(1, int(lags) + 1))


def specify_ljung_box(call: UserCall) -> Specification:
    series = call.arguments["x"]
    fit = CheckedFit.from_arrays(np.ones((len(series), 1)), series)
    lags = get_tested_lags(call, len(series))
    if not 0 < min(lags) <= max(lags) < len(series):
        raise InputError(f"its lags are covered only from 1 to {len(series) - 1}")

    def list_outputs(prefix: str, test: Callable[..., Result]) -> list[Output]:
        def compute_test(f: LinearFit) -> list[Any]:
            return [
                values[np.subtract(lags, 1)] for values in test(f.y, max(lags), call.arguments["model_df"])
            ]

        outputs = list_tuple_outputs(compute_test, f"{prefix}_stat", f"{prefix}_pvalue")
        return [o._replace(read=itemgetter(o.name), labels=[f"lag {lag}" for lag in lags]) for o in outputs]

    outputs = list_outputs("lb", specification_tests.ljung_box)
    if call.arguments["boxpierce"]:
        outputs += list_outputs("bp", specification_tests.box_pierce)
    return Specification(fit, outputs, unchecked=["the choice of lags"] if call.arguments["auto_lag"] else [])


def specify_reset(call: UserCall) -> Specification:
    arguments = call.arguments
    fit = call.load_fit(arguments["res"]).with_covariance()
    fit.require_quantity("lm.resid")
    cov_type = next((name for name in RESET_COV_TYPES if name.lower() == arguments["cov_type"].lower()), None)
    if cov_type is None:
        raise InputError(f"cov_type is covered only as one of {', '.join(RESET_COV_TYPES)}")
    power, use_f, test_type = arguments["power"], arguments["use_f"], arguments["test_type"].lower()
    powers = list(map(int, power)) if np.ndim(power) else list(range(2, power + 1))
    base = fit.reference.fit

    def build_design(f: LinearFit) -> Array:
        X = convert_precision(base.columns.select_kept(base.X), f)
        if test_type == "fitted":
            return np.hstack([X, specification_tests.reset_columns(X, f.fitted, powers)])
        added = specification_tests.reset_columns(base.X, base.y, powers, test_type)
        return np.hstack([X, convert_precision(added, f)])

    kept = design.independent_columns(build_design(base))
    if not (added_count := len(kept) - base.p):
        raise InputError("the powers add nothing to this model, so the test is undefined")

    augmented = fit.with_covariance(
        cov_type=cov_type, X=build_design(base)[:, kept], names=tuple(map(str, kept)), terms=()
    )

    def compute_test(f: LinearFit) -> Result:
        """A Wald test of the added columns, which allows for weights and for a robust covariance."""
        larger = augmented.refit_variant(f, build_design(f)[:, kept])
        wald = larger.compute_wald(linalg.identity(larger.p, f.y)[f.p :])
        F = inference.wald_f(wald, added_count)
        return Result(
            F if use_f else wald, inference.f_p(F, added_count, larger.df_resid if use_f else np.inf)
        )

    statistic, pvalue = list_tuple_outputs(compute_test, "F" if use_f else "χ²", "the p-value")
    outputs = [statistic._replace(read=attrgetter("statistic")), pvalue._replace(read=attrgetter("pvalue"))]

    def run_explicit_test() -> Any:
        model = arguments["res"].model
        larger = OLS(model.wendog, model.whiten(standardise_columns(build_design(base)[:, kept]))).fit(
            cov_type=cov_type
        )
        return larger.wald_test(np.eye(len(kept))[base.p :], use_f=use_f, scalar=True)

    advice = "Add the powers, standardised, to the model yourself, and test them with wald_test."
    if fit.is_weighted:
        workarounds = [Workaround(advice, run_explicit_test, "linear_reset refits without the weights.")]
    elif test_type == "princomp":
        cause = "The NIPALS iteration for the principal component stops before it has converged."
        advice = f"Take the component from an SVD. {advice}"
        workarounds = [make_refit_workaround(call), Workaround(advice, run_explicit_test, cause)]
    else:
        workarounds = [make_refit_workaround(call), Workaround(advice, run_explicit_test, STANDARDISE_CAUSE)]
    return Specification(fit, outputs, workarounds)


def specify_harvey_collier(call: UserCall) -> Specification:
    fit, order = load_unweighted_fit(call), call.arguments["order_by"]
    row_count, column_count = fit.case.X.shape
    rows = np.arange(row_count) if order is None else np.asarray(order)
    if not np.array_equal(np.sort(rows), np.arange(row_count)):
        raise InvalidCallError(
            "statsmodels takes order_by as row indices, and these are not a permutation. To order the rows "
            "by a variable, pass np.argsort of it"
        )
    skip = column_count if call.arguments["skip"] is None else call.arguments["skip"]

    def compute_test(f: LinearFit) -> Result:
        return specification_tests.harvey_collier(f.X[rows.astype(int)], f.y[rows.astype(int)], skip)

    def run_t_test(results: object) -> Any:
        return stats.ttest_1samp(
            diagnostic.recursive_olsresiduals(results, skip=skip, order_by=order)[4][skip:], 0
        )

    options = f"skip={skip}" if order is None else f"skip={skip}, order_by=order_by"
    expression = f"scipy.stats.ttest_1samp(recursive_olsresiduals(results, {options})[4][{skip}:], 0)"
    workarounds = [
        Workaround(
            f"Take {expression}.",
            lambda: run_t_test(call.arguments["res"]),
            f"It tests the recursive residuals from row 4 on, but here they start at row {skip + 1}.",
        ),
        Workaround(
            f"Standardise each regressor that is not constant, refit, and take {expression}.",
            lambda: run_t_test(OLS(fit.case.y, standardise_columns(fit.case.X)).fit()),
            "The recursion inverts X'X, which loses digits on badly scaled columns.",
        ),
    ]
    return Specification(fit, list_tuple_outputs(compute_test, "t", "the p-value"), workarounds)
