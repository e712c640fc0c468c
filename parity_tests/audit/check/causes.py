"""The sentences that explain why a fit is wrong."""

from collections.abc import Iterator

from parity_tests.audit.check import optimiser
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.audit.check.origin import Origin
from parity_tests.core.model import Outcome
from parity_tests.harness.comparison.diagnosis import UNEXPLAINED
from parity_tests.harness.comparison.outcomes import compare_quantity
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM

MAX_CAUSES = 3
ILL_CONDITIONED = 1e3  # above this condition number of the scaled columns, it is given as the cause


def find_usage_errors(origin: Origin) -> Iterator[str]:
    """Yield a sentence for each argument that statsmodels accepts but does not apply as intended."""
    if origin.ignored_weights is not None:
        yield "OLS ignores its weights in the fit, though not in R² and F. For weights, wls was meant."
    if origin.has_truncated_sigma:
        yield (
            'GLS dropped rows with missing values (missing="drop") after it had factorised sigma, so the '
            "rows that are left were whitened with the wrong matrix."
        )


def diagnose_failures(check: FitCheck) -> list[Outcome]:
    """Return the wrong outcomes, under the rounding policy, that can explain `check.failures`."""
    if check.strict or check.evaluation.failure:
        ids = [id for failure in check.failures for id in failure.quantities]
        wrong = [outcome for outcome in check.rounding_outcomes if outcome.is_wrong]
        return sorted(wrong, key=lambda outcome: outcome.quantity not in ids)
    if check.optimiser.has_converged:
        # Matching a known defect refits the model, so only the most severe errors are diagnosed.
        ids = [id for failure in check.failures if not failure.cause for id in failure.quantities[:2]]
        outcomes = [compare_quantity(check.evaluation, CATALOGUE[id], match_known_defect) for id in ids]
    else:
        outcomes = [check.optimiser.outcome]
    return [outcome for outcome in outcomes if outcome.is_wrong]


def list_causes(check: FitCheck, origin: Origin, diagnosed: list[Outcome]) -> list[str]:
    """Return the causes of `check.failures`, given the result of `diagnose_failures`."""
    causes = [failure.cause for failure in check.failures if failure.cause]
    if usage_errors := list(find_usage_errors(origin)):
        return [*usage_errors, *causes]
    defects = [DEFECTS[id] for outcome in diagnosed for id in outcome.defects]
    causes += [f"{defect.title}. {defect.cause}" for defect in defects]
    if check.strict or not (defects or check.evaluation.case.random):
        for outcome in diagnosed:
            if outcome.mistakes and not outcome.defects:
                causes.append(f"Likely, {outcome.diagnosis}.")
            elif check.strict and outcome.compared and not outcome.defects:
                causes.append(f"{outcome.quantity}: {outcome.diagnosis}.")
    return list(dict.fromkeys(causes or find_default_cause(check)))[:MAX_CAUSES]


def find_default_cause(check: FitCheck) -> Iterator[str]:
    """Yield the cause to give if no known defect or mutant explains the failures."""
    ids = {id for failure in check.failures for id in failure.quantities}
    if OPTIMUM.id in ids:
        yield optimiser.DEFAULT_CAUSE
    elif ids and not check.evaluation.case.random:
        condition = check.reference.fit.columns.condition
        if condition > ILL_CONDITIONED:
            yield (
                f"The columns are nearly dependent (condition number {condition:.0e}), and rounding is "
                "magnified."
            )
        else:
            yield f"It is not known: {UNEXPLAINED}."
