"""`t_test`, `f_test`, `wald_test`, `wald_test_terms`, `t_test_pairwise` and `conf_int`."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import patsy

from parity_tests.audit.calls.adjustments import ADJUSTMENTS, adjust_pvalues
from parity_tests.audit.calls.combinations import Combinations, get_denominator_df, make_estimate_comparator
from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.audit.calls.interpretation import find_coding_warnings, find_small_sample_warnings
from parity_tests.audit.calls.specification import Output, Reader, Specification, UserCall, Workaround
from parity_tests.core.formula_spec import get_formula_spec
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities.comparators import COUNT, HALF_WIDTH, PROBABILITY, RELATIVE, STATISTIC
from parity_tests.harness.subjects.statsmodels.inputs import copy_results
from reference_impl import design

DEFAULT_ALPHA = 0.05  # of the intervals that a printed test shows
RESCALE_ADVICE = (
    "Divide each row of the hypothesis (R, q) by its standard error, from results.t_test(R).sd, and pass "
    "that to wald_test or f_test."
)
RESCALE_CAUSE = (
    "The restrictions differ so much in scale that the pseudo-inverse of their covariance loses rank."
)


def load_tested_fit(call: UserCall) -> CheckedFit:
    for name in ("cov_p", "invcov", "df_constraints", "scale", "cols"):
        if call.arguments.get(name) is not None:
            raise InputError(f"the argument {name} is not covered")
    fit = call.load_fit(call.arguments["self"])
    fit.require_quantity("lmm.wald" if fit.case.random else "lm.wald")
    return fit


def get_use_t(call: UserCall, name: str) -> bool:
    """Return the argument `name`, which defaults to the fit's `use_t`."""
    value = call.arguments.get(name)
    return bool(call.arguments["self"].use_t if value is None else value)


def parse_hypothesis(hypothesis: object, results: Any, fit: CheckedFit) -> tuple[Array, Array]:
    """Return R and q, on the fixed effects, from any form that patsy accepts."""
    p = len(fit.case.names)
    names = list(results.model.data.cov_names)
    if fit.case.random and getattr(hypothesis, "shape", ())[-1:] == (p,):
        names = names[:p]
    try:
        constraint = patsy.DesignInfo(names).linear_constraint(hypothesis)
    except (patsy.PatsyError, ValueError) as error:
        raise InputError("this form of hypothesis is not covered") from error
    if constraint.coefs[:, p:].any():
        raise InputError("a test of variance parameters is not covered")
    return constraint.coefs[:, :p].copy(), constraint.constants.ravel().copy()


def select_independent_rows(R: Array, q: Array, fit: CheckedFit) -> tuple[Array, Array]:
    """Drop each restriction that earlier ones imply, whatever the units of the columns."""
    norms = design.column_norms(fit.reference.fit.columns.X)
    scaled = R / np.where(norms > 0, norms, 1)
    kept = design.independent_columns(scaled.T)
    if len(kept) < len(R):
        implied = np.linalg.lstsq(scaled[kept].T, scaled.T)[0].T @ q[kept]
        if not kept or not np.allclose(implied, q, atol=1e-10 * np.abs(q).max()):
            raise InputError("its restrictions are empty or contradict each other")
    return R[kept], q[kept]


def list_contrast_outputs(
    contrasts: Combinations, readers: Sequence[Reader], alpha: float, labels: Sequence[str] = ()
) -> list[Output]:
    """`readers` give the estimate, its standard error, the statistic, the p-value and the interval."""
    estimate, se, statistic, pvalue, interval = readers
    outputs = [
        Output(
            "the estimate",
            estimate,
            contrasts.compute_estimate,
            make_estimate_comparator(contrasts.compute_se),
        ),
        Output("the standard error", se, contrasts.compute_se, RELATIVE, "lm.contrast_se"),
        Output("t" if contrasts.use_t else "z", statistic, contrasts.compute_t, STATISTIC, "lm.contrast_t"),
        Output("the p-value", pvalue, contrasts.compute_pvalue, PROBABILITY, "lm.contrast_pvalue"),
        make_interval_output(contrasts, interval, alpha),
    ]
    return [output._replace(labels=labels) for output in outputs]


def make_interval_output(contrasts: Combinations, read: Reader, alpha: float) -> Output:
    formula = partial(contrasts.compute_interval, alpha=alpha)
    return Output("the confidence interval", read, formula, HALF_WIDTH, "lm.contrast_ci")


def read_columns(columns: int | slice, table: Any) -> Array:
    return table.iloc[:, columns]


FRAME_READERS = [partial(read_columns, columns) for columns in (0, 1, 2, 3, slice(4, 6))]


def specify_t_test(call: UserCall) -> Specification:
    fit = load_tested_fit(call)
    R, q = parse_hypothesis(call.arguments["r_matrix"], call.arguments["self"], fit)
    contrasts = Combinations(R, q, get_use_t(call, "use_t"))
    readers: list[Reader] = [
        *map(attrgetter, ("effect", "sd", "statistic", "pvalue")),
        lambda result: result.conf_int(),
    ]
    tests = {f"row {j + 1}": contrasts._replace(R=R[[j]], q=q[[j]]) for j in range(len(R))}
    return Specification(
        fit,
        list_contrast_outputs(contrasts, readers, DEFAULT_ALPHA),
        warnings=find_small_sample_warnings(fit, tests),
        rows=R,
        use_t=contrasts.use_t,
    )


def specify_contrast_method(call: UserCall) -> Specification:
    """`conf_int` or `summary_frame` of the result of `t_test`, which has checked all but the interval."""
    assert call.source and call.source.rows is not None
    contrasts = Combinations(call.source.rows, use_t=call.source.use_t)
    read = np.asarray if call.name == "conf_int" else FRAME_READERS[-1]
    return Specification(call.source.fit, [make_interval_output(contrasts, read, call.arguments["alpha"])])


def specify_conf_int(call: UserCall) -> Specification:
    fit = load_tested_fit(call)
    names = fit.case.names
    contrasts = Combinations(np.eye(len(names)), use_t=get_use_t(call, "use_t"))
    output = make_interval_output(contrasts, lambda limits: limits[: len(names)], call.arguments["alpha"])
    unchecked = ["the intervals of the variance parameters"] if fit.case.random else []
    return Specification(fit, [output._replace(labels=names)], unchecked=unchecked)


def specify_wald_test(call: UserCall) -> Specification:
    fit, results = load_tested_fit(call), call.arguments["self"]
    R, q = select_independent_rows(*parse_hypothesis(call.arguments["r_matrix"], results, fit), fit)
    use_f = call.name == "f_test" or get_use_t(call, "use_f")
    test = Combinations(R, q, use_f)
    outputs = [
        Output(
            "F" if use_f else "χ²",
            attrgetter("statistic"),
            test.compute_joint_statistic,
            STATISTIC,
            "lm.wald",
        ),
        Output("the p-value", attrgetter("pvalue"), test.compute_joint_pvalue, PROBABILITY, "lm.wald_pvalue"),
        Output(
            "the number of restrictions",
            attrgetter("df_num" if use_f else "df_denom"),
            lambda f: len(R) + 0 * test.compute_wald(f),  # undefined where the test is
            COUNT,
        ),
    ]
    if use_f:
        outputs.append(Output("df_denom", attrgetter("df_denom"), get_denominator_df, COUNT))
    return Specification(
        fit,
        outputs,
        [Workaround(RESCALE_ADVICE, partial(run_rescaled_test, results, test), RESCALE_CAUSE)],
        find_small_sample_warnings(fit, {"this hypothesis": test}),
    )


def run_rescaled_test(results: Any, test: Combinations) -> Any:
    results = copy_results(results)
    se = np.ravel(results.t_test(test.R).sd)
    R = np.pad(test.R, [(0, 0), (0, len(results.params) - test.R.shape[1])])
    return results.wald_test((R / se[:, None], test.q / se), use_f=test.use_t, scalar=True)


def list_term_hypotheses(call: UserCall, fit: CheckedFit) -> list[tuple[str, Array, Array]]:
    """Return the name, R and q of each row of `wald_test_terms`."""
    arguments, identity = call.arguments, np.eye(len(fit.case.names))
    if fit.case.random and not get_formula_spec(arguments["self"].model.data):
        raise InputError("it is covered for a mixed model only if that has a formula")
    terms = [(term.name, identity[list(term.columns)]) for term in fit.case.terms]
    rows = [(name, R) for name, R in terms if len(R) > 1 or not arguments["skip_single"]]
    for text in arguments["combine_terms"] or ():
        rows.append((text, np.vstack([R for name, R in terms if text in name])))
    return [(name, R, np.zeros(len(R))) for name, R in rows] + [
        (name, *parse_hypothesis(hypothesis, arguments["self"], fit))
        for name, hypothesis in arguments["extra_constraints"] or ()
    ]


def specify_wald_test_terms(call: UserCall) -> Specification:
    fit, use_f = load_tested_fit(call), get_use_t(call, "use_f")
    fit.require_quantity("lm.terms_stat")
    hypotheses = list_term_hypotheses(call, fit)
    if not hypotheses:
        raise InputError("it tests no term")
    names = [name for name, _, _ in hypotheses]
    tests = [Combinations(*select_independent_rows(R, q, fit), use_f) for _, R, q in hypotheses]

    def read(column: str, result: Any) -> list[float]:
        table = getattr(result, "table", result)
        return [np.asarray(value).item() for value in table[column]]

    def run_rescaled_tests() -> dict[str, list[float]]:
        results = [run_rescaled_test(call.arguments["self"], test) for test in tests]
        return {
            "statistic": [result.statistic for result in results],
            "pvalue": [result.pvalue for result in results],
            "df_constraint": [result.df_num if use_f else result.df_denom for result in results],
        }

    outputs = [
        Output(
            "F" if use_f else "χ²",
            partial(read, "statistic"),
            lambda f: [t.compute_joint_statistic(f) for t in tests],
            STATISTIC,
            "lm.terms_stat",
            names,
        ),
        Output(
            "the p-value",
            partial(read, "pvalue"),
            lambda f: [t.compute_joint_pvalue(f) for t in tests],
            PROBABILITY,
            "lm.terms_pvalue",
            names,
        ),
        Output(
            "df_constraint",
            partial(read, "df_constraint"),
            lambda f: [len(t.R) + 0 * t.compute_wald(f) for t in tests],
            COUNT,
            "lm.terms_df",
            names,
        ),
    ]
    slopes = {name: test for name, test in zip(names, tests, strict=True) if name != "Intercept"}
    return Specification(
        fit,
        outputs,
        [Workaround(RESCALE_ADVICE, run_rescaled_tests, RESCALE_CAUSE)],
        [*find_coding_warnings(fit.case), *find_small_sample_warnings(fit, slopes)],
    )


def build_pairwise_contrasts(results: Any, term_name: str, column_count: int) -> Array:
    """Return a row for each later level of the factor minus each earlier one."""
    spec = get_formula_spec(results.model.data)
    if not isinstance(spec, patsy.DesignInfo):
        raise InputError("it is covered only for a formula that patsy parsed")
    term = spec.terms[spec.term_names.index(term_name)]
    if len(term.factors) > 1:
        raise InputError("an interaction is not covered")
    coding = spec.term_codings[term][0].contrast_matrices[term.factors[0]].matrix
    earlier, later = np.triu_indices(len(coding), 1)
    R = np.zeros((len(earlier), column_count))
    R[:, spec.term_slices[term]] = coding[later] - coding[earlier]
    return R


def specify_t_test_pairwise(call: UserCall) -> Specification:
    arguments = call.arguments
    results = arguments.get("self") or arguments["result"]
    fit = load_tested_fit(call._replace(arguments={"self": results}))
    R = build_pairwise_contrasts(results, arguments["term_name"], len(fit.case.names))
    contrasts, labels = Combinations(R, use_t=bool(results.use_t)), list(call.result.contrast_labels)

    def read_frame(read: Reader, result: Any) -> Array:
        return read(result.result_frame)

    def list_adjusted_outputs(method: str) -> list[Output]:
        def adjust(f: Any) -> Array:
            return adjust_pvalues(contrasts.compute_pvalue(f), method)

        return [
            Output(
                "the adjusted p-value",
                lambda r: r.result_frame[f"pvalue-{method}"],
                adjust,
                PROBABILITY,
                labels=labels,
            ),
            Output(
                "the rejection",
                lambda r: r.result_frame[f"reject-{method}"],
                lambda f: 1.0 * (adjust(f) <= arguments["alpha"]),
                COUNT,
                labels=labels,
            ),
        ]

    # `alpha` is the level of the rejections alone.
    outputs = list_contrast_outputs(
        contrasts, [partial(read_frame, r) for r in FRAME_READERS], DEFAULT_ALPHA, labels
    )
    unchecked = []
    for method in arguments["method"] if isinstance(arguments["method"], list) else [arguments["method"]]:
        if method.lower() in ADJUSTMENTS:
            outputs += list_adjusted_outputs(method)
        else:
            unchecked.append(f"the adjustment {method!r}")
    return Specification(fit, outputs, unchecked=unchecked)
