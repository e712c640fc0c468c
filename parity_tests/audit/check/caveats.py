"""The findings that the verdict names, but that do not fail the check."""

from collections.abc import Iterator

import numpy as np

from parity_tests.audit.check import formatting, summary
from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.material import MaterialCheck
from parity_tests.audit.check.quantity_ids import F_STATISTIC, VARIANCE_SE
from parity_tests.audit.check.untestable import divides_by_zero
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.quantities import CATALOGUE
from reference_impl import LinearFit

NEGATIVE_EIGENVALUE_RATIO = 1e-10  # of the largest; a negative eigenvalue nearer to 0 is rounding noise


def find_caveats(check: MaterialCheck) -> Iterator[Finding]:
    yield from find_missing_tests(check)
    if check.only is None:
        yield from find_missing_f_test(check)
        if names := list_excluded_names(check.evaluation):
            yield Finding(f"these were not checked: {formatting.format_list(names)}")
        if error := summary.find_summary_error(check.evaluation):
            yield Finding(f"summary() {error}, so only the numbers that could be read were compared")
    unverified = [c.quantity for c in check.comparisons.values() if c.unverified.any()]
    if names := list(map(formatting.format_quantity_name, unverified)):
        yield Finding(
            f"lmparity cannot verify {formatting.format_list(names)}",
            ("These data are too large for arbitrary precision, and too ill-conditioned for float64.",),
        )


def find_variance_se_error(check: MaterialCheck) -> Finding | None:
    """Return a finding whose detail gives the standard errors of a mixed model's variances, if wrong."""
    se = check.comparisons.get(VARIANCE_SE)
    if not se or not (se.has_mismatch or (np.isfinite(se.actual) & ~se.defined).any()):
        return None
    clause = "the standard errors that the summary prints for the variances are wrong"
    expected = check.optimiser.get_expectation(se.quantity)
    values = [
        f"{formatting.format_certain_digits(expected.value[index], expected.uncertainty[index], 4)} "
        f"for {check.policy.reference.get_label(se.quantity, index)}"
        for index in np.ndindex(expected.value.shape)
        if np.isfinite(expected.value[index])
    ]
    if check.optimiser.is_on_boundary or not values:
        correction = "On the boundary, or where the likelihood is flat, they are not defined."
    else:
        correction = f"They should be {formatting.format_list(values, len(values))}."
    return Finding(clause, (f"{formatting.format_sentence(clause)} {correction}",), (VARIANCE_SE,))


def list_excluded_names(evaluation: CaseEvaluation) -> list[str]:
    """Return the names of the quantities that the summary prints, but that are excluded for this fit."""
    names = [
        formatting.format_quantity_name(quantity)
        for id, quantity in evaluation.reference.quantities.items()
        if id in evaluation.case.scope.excluded and summary.SUMMARY in evaluation.list_accessors(id)
    ]
    return list(dict.fromkeys(names))


def find_missing_tests(check: MaterialCheck) -> Iterator[Finding]:
    case, fit, untestable = check.case, check.policy.fit, check.policy.untestable
    if check.policy.perfect and case.scale is None:
        kind = "perfect" if fit.df_resid else "saturated, with as many coefficients as rows"
        yield Finding(f"the fit is {kind}, so its standard errors and tests mean nothing")
        return
    if not check.has_printed_tests:
        return
    is_nan = np.isnan(check.actual_pvalues)
    if (mask := untestable.not_estimable & is_nan).any():
        yield Finding(
            f"the data cannot determine {formatting.format_column_names(case, mask)}, where it prints NaN"
        )
    if divides_by_zero(fit) and (mask := is_nan & ~untestable.not_estimable).any():
        names = formatting.format_column_names(case, mask)
        noun = "every standard error" if mask.all() else f"the standard error of {names}"
        yield Finding(f"{noun} is NaN, because {case.cov_type} is 0/0 at a row of leverage 1")
    if (mask := untestable.zero_variance).any():
        names = formatting.format_column_names(case, mask)
        yield Finding(f"the variance of {names} is exactly 0, which leaves no test")


def describe_degenerate_covariance(fit: LinearFit) -> str:
    eigenvalues = np.linalg.eigvalsh(np.nan_to_num(fit.basis_cov))
    if eigenvalues[0] < -NEGATIVE_EIGENVALUE_RATIO * eigenvalues[-1]:
        return "The covariance is indefinite: it gives a combination of the coefficients a negative variance."
    return "The covariance is singular, as it is with fewer clusters than coefficients to test."


def find_missing_f_test(check: MaterialCheck) -> Iterator[Finding]:
    policy, quantity = check.policy, CATALOGUE[F_STATISTIC]
    if (
        check.case.random
        or policy.perfect
        or not policy.fit.df_model
        or not policy.reference.applies(quantity)
    ):
        return
    expected = policy.get_expectation(quantity)
    actual = check.comparisons[F_STATISTIC].actual if F_STATISTIC in check.comparisons else np.nan
    if np.isnan(expected.value):
        noun = (
            f"the printed F, {formatting.format_number(actual, 4)},"
            if np.isfinite(actual)
            else "the overall F"
        )
        reasons = () if divides_by_zero(policy.fit) else (describe_degenerate_covariance(policy.fit),)
        yield Finding(f"{noun} is undefined", reasons)
    elif np.isnan(actual):
        text = formatting.format_certain_digits(expected.value, expected.uncertainty, 4)
        yield Finding(f"the overall F is NaN, where it should be {text}")
