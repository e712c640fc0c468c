"""`anova_lm` of one fit or several, `compare_f_test` and `compare_lr_test`."""

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.anova import anova_lm

from parity_tests.audit.calls.combinations import convert_precision
from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.audit.calls.interpretation import find_coding_warnings
from parity_tests.audit.calls.specification import (
    Formula,
    InvalidCallError,
    Output,
    Specification,
    UserCall,
    Workaround,
)
from parity_tests.core.model import Array, Comparator, InputError
from parity_tests.harness.quantities import LINEAR
from parity_tests.harness.quantities.comparators import (
    COUNT,
    PROBABILITY,
    RELATIVE,
    STATISTIC,
    SUM_OF_SQUARES,
)
from parity_tests.harness.subjects.statsmodels.inputs import copy_results
from reference_impl import LinearFit, anova, design, inference

TYPE_NUMBERS = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}
# The name of each column in a message, its label in the table, and the suffix of its quantity's id.
CLASSICAL_COLUMNS = (
    ("F", "F", "f"),
    ("the p-value", "PR(>F)", "pvalue"),
    ("sum_sq", "sum_sq", "ss"),
    ("df", "df", "df"),
)
ROBUST_COLUMNS = (("F", "F", "robust_f"), ("the p-value", "PR(>F)", "robust_pvalue"), ("df", "df", "df"))
EFFECTS_ADVICE = "First set results.effects = np.linalg.qr(results.model.wexog)[0].T @ results.model.wendog."


def specify_anova_lm(call: UserCall) -> Specification:
    options = call.arguments["kwargs"]
    if options.get("test", "F") != "F":
        raise InputError("only test='F' is covered")
    if len(call.arguments["args"]) > 1:
        return specify_model_sequence(call)
    if options.get("scale") is not None:
        raise InputError("scale is not covered for a single fit, where statsmodels ignores it")
    return specify_term_table(call, call.arguments["args"][0], options)


def make_column_output(name: str, column: str, quantity_id: str, labels: Sequence[str]) -> Output:
    quantity = LINEAR[quantity_id]
    formula = attrgetter(quantity_id.removeprefix("lm."))
    return Output(
        name, lambda table: table[column].iloc[:-1], formula, quantity.comparator, quantity_id, labels
    )


def specify_term_table(call: UserCall, results: Any, options: dict[str, Any]) -> Specification:
    fit, number = call.load_fit(results), TYPE_NUMBERS[options.get("typ", 1)]
    fit.require_quantity("lm.anova1_ss")
    if robust := options.get("robust"):
        if fit.case.clusters is not None or fit.case.time is not None:
            raise InputError("robust is not covered for a clustered or panel fit")
        fit = fit.with_covariance(cov_type=robust.upper())
    elif number == 1:  # this table does not use the fit's covariance
        fit = fit.with_covariance()
    is_classical = fit.case.cov_type == "nonrobust"
    if not fit.reference.fit.columns.full_rank and (number == 3 or not is_classical):
        raise InputError("this table is not covered for dependent columns")
    labels = [term.name for term in fit.case.terms if term.variables or number == 3]
    if not labels:
        raise InputError("the table has no term")
    columns = [*(CLASSICAL_COLUMNS if is_classical else ROBUST_COLUMNS)]
    if number == 1:
        columns.append(("mean_sq", "mean_sq", "ms"))
    outputs = [
        *(
            make_column_output(name, column, f"lm.anova{number}_{suffix}", labels)
            for name, column, suffix in columns
        ),
        Output("the residual sum_sq", lambda table: table["sum_sq"].iloc[-1], attrgetter("sse"), RELATIVE),
        Output("the residual df", lambda table: table["df"].iloc[-1], attrgetter("df_resid"), COUNT),
    ]

    def run_with_effects() -> pd.DataFrame:
        changed = copy_results(results)
        changed.effects = np.linalg.qr(results.model.wexog)[0].T @ results.model.wendog
        return anova_lm(changed, **options)

    return Specification(
        fit,
        outputs,
        [Workaround(EFFECTS_ADVICE, run_with_effects)],
        find_coding_warnings(fit.case) if number == 3 else (),
        () if is_classical else ["sum_sq, which has no meaning under a robust covariance"],
    )


def load_nested_fits(
    call: UserCall, results: Sequence[object]
) -> tuple[CheckedFit, Callable[[LinearFit], list[LinearFit]], list[str]]:
    """Return the last fit, a function that refits every model to that fit's response, and warnings."""
    fits = [call.load_fit(item) for item in results]
    for fit in fits:
        fit.require_quantity("lm.anova1_ss")
    *earlier, last = [fit.with_covariance() for fit in fits]
    for fit in earlier:
        if len(fit.case.y) != len(last.case.y):
            raise InvalidCallError(
                f"the fits have {len(fit.case.y)} and {len(last.case.y)} rows, and only fits to the same "
                "rows can be compared. Drop the rows that are incomplete for any model, and refit"
            )
        if not all(
            np.array_equal(getattr(fit.case, name), getattr(last.case, name))
            for name in ("y", "weights", "sigma")
        ):
            raise InputError("the fits differ in their response or weights")

    @cache
    def refit_models(f: LinearFit) -> list[LinearFit]:
        return [
            *(fit.refit_variant(f, convert_precision(fit.case.X.astype(float), f)) for fit in earlier),
            f,
        ]

    warnings = []
    for smaller, larger in zip(earlier, [*earlier[1:], last], strict=True):
        together = np.column_stack([larger.case.X, smaller.case.X]).astype(float)
        if len(design.independent_columns(together)) > larger.reference.fit.p:
            warnings = [f"The models in {call.name} are not nested, so its test is not valid."]
    return last, refit_models, warnings


def specify_model_sequence(call: UserCall) -> Specification:
    fit, refit_models, warnings = load_nested_fits(call, call.arguments["args"])
    scale = call.arguments["kwargs"].get("scale")
    if call.arguments["kwargs"].get("robust") or call.arguments["args"][-1].cov_type == "fixed scale":
        raise InputError("robust and a fixed scale are not covered for several fits")
    labels = [f"model {number + 1}" for number in range(len(call.result))]

    def collect(name: str, f: LinearFit) -> Array:
        return np.array([getattr(model, name) for model in refit_models(f)])

    def compute_df(f: LinearFit) -> Array:
        return -np.diff(collect("df_resid", f))

    def compute_ss(f: LinearFit) -> Array:
        sse = collect("sse", f)
        return anova.extra_sum_of_squares(sse[:-1], sse[1:])

    def compute_f(f: LinearFit) -> Array:
        df = compute_df(f)
        return anova.f_ratio(compute_ss(f), np.where(df > 0, df, np.nan), scale or f.mask_if_perfect(f.mse))

    def compute_pvalue(f: LinearFit) -> Array:
        return inference.f_p(compute_f(f), np.maximum(compute_df(f), 1), f.df_resid)

    def make_output(name: str, column: str, formula: Formula, comparator: Comparator) -> Output:
        return Output(name, lambda table: table[column].iloc[1:], formula, comparator, labels=labels[1:])

    def recompute_pvalues() -> pd.DataFrame:
        table = call.result
        return table.assign(**{"Pr(>F)": stats.f.sf(table.F, table.df_diff, table.df_resid.iloc[-1])})

    outputs = [
        make_output("F", "F", compute_f, STATISTIC),
        make_output("the p-value", "Pr(>F)", compute_pvalue, PROBABILITY),
        make_output("ss_diff", "ss_diff", compute_ss, SUM_OF_SQUARES),
        make_output("df_diff", "df_diff", compute_df, COUNT),
        Output("ssr", itemgetter("ssr"), lambda f: collect("sse", f), RELATIVE, labels=labels),
        Output("df_resid", itemgetter("df_resid"), lambda f: collect("df_resid", f), COUNT, labels=labels),
    ]
    workaround = Workaround(
        "Take scipy.stats.f.sf(table.F, table.df_diff, table.df_resid.iloc[-1]).",
        recompute_pvalues,
        "Each F is divided by the last model's mean square, but its p-value takes its own row's df_resid.",
    )
    return Specification(fit, outputs, [workaround], warnings)


def specify_model_comparison(call: UserCall) -> Specification:
    """`compare_f_test` or `compare_lr_test`."""
    if call.arguments.get("large_sample"):
        raise InputError("large_sample is not covered")
    fit, refit_models, warnings = load_nested_fits(
        call, [call.arguments["restricted"], call.arguments["self"]]
    )
    restricted, full = refit_models(fit.reference.fit)
    if (df := full.p - restricted.p) < 1:
        raise InvalidCallError(
            f"the restricted model has rank {restricted.p}, and needs less than the full model's {full.p}"
        )

    def compute_f(f: LinearFit) -> float:
        return anova.f_ratio(
            anova.extra_sum_of_squares(refit_models(f)[0].sse, f.sse), df, f.mask_if_perfect(f.mse)
        )

    def compute_lr(f: LinearFit) -> float:
        return anova.likelihood_ratio(refit_models(f)[0].loglik, f.mask_if_perfect(f.loglik))

    if call.name == "compare_f_test":
        statistic = Output("F", itemgetter(0), compute_f, STATISTIC)
        pvalue = Output(
            "the p-value", itemgetter(1), lambda f: inference.f_p(compute_f(f), df, f.df_resid), PROBABILITY
        )
    else:
        statistic = Output("the likelihood ratio", itemgetter(0), compute_lr, STATISTIC)
        pvalue = Output(
            "the p-value", itemgetter(1), lambda f: inference.chi2_p(compute_lr(f), df), PROBABILITY
        )
    return Specification(
        fit, [statistic, pvalue, Output("df_diff", itemgetter(2), lambda f: df, COUNT)], warnings=warnings
    )
