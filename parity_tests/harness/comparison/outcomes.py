"""Turns the comparisons on one case into verdicts."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace

import numpy as np

from parity_tests.core.model import Outcome, Quantity, Tag, Verdict, suggest_name
from parity_tests.harness.cases.transformations import TRANSFORMATIONS
from parity_tests.harness.comparison.diagnosis import add_correct_digits, add_diagnosis
from parity_tests.harness.comparison.engine import MAX_CONCLUSIVE_RTOL, Comparison
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.tolerance import SINGLE_PRECISION
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM

HIGHER_OPTIMUM = (
    "the subject found a higher likelihood than lmparity's optimum: a bug in lmparity, please report it"
)

# Given a failed outcome, and its comparison unless the subject raised: returns the outcome that a known
# defect gives it, or None if no defect matches.
type DefectMatcher = Callable[[CaseEvaluation, Quantity, Comparison | None, Outcome], Outcome | None]


def compare_quantities(
    evaluation: CaseEvaluation,
    selected: Mapping[str, Quantity],
    match_defect: DefectMatcher | None = None,
    skip_oracle_ids: Container[str] = (),
) -> list[Outcome]:
    """Return an outcome for each of the `selected` quantities that the subject offers and that applies.

    The oracle is slow, so it does not count digits for failures of the quantities in `skip_oracle_ids`.
    """
    reference, case_name = evaluation.reference, evaluation.case.name
    candidates = [quantity for id, quantity in reference.quantities.items() if id in selected]
    if evaluation.failure:
        return report_failed_fit(evaluation, list(filter(reference.applies, candidates)), match_defect)
    outcomes = [
        compare_quantity(evaluation, quantity, match_defect, quantity.id not in skip_oracle_ids)
        for quantity in candidates
        if evaluation.offers(quantity.id) and reference.applies(quantity)
    ]
    outcomes = check_transformed_case(evaluation, outcomes, match_defect)
    for id in evaluation.values:
        if id not in CATALOGUE and not str(id).startswith("_"):
            diagnosis = f"there is no quantity {id!r}; {suggest_name(id, CATALOGUE)}"
            outcomes.append(Outcome(case_name, str(id), Verdict.ERROR, diagnosis=diagnosis))
        elif id in selected and id not in reference.quantities:
            outcomes.append(Outcome(case_name, id, Verdict.UNSUPPORTED, diagnosis="not of this model"))
    return outcomes


def get_primary_quantity(evaluation: CaseEvaluation) -> Quantity:
    """Return the quantity under which a failure to fit is reported."""
    return OPTIMUM if evaluation.case.random else CATALOGUE["lm.coef"]


def report_failed_fit(
    evaluation: CaseEvaluation, quantities: list[Quantity], match_defect: DefectMatcher | None
) -> list[Outcome]:
    """Return one outcome for all the `quantities` of a fit that the subject did not give."""
    primary = get_primary_quantity(evaluation)
    outcome = compare_quantity(evaluation, primary, match_defect)
    if primary in quantities:
        return [outcome]
    if not quantities or outcome.verdict is Verdict.KNOWN:  # which would decide a quantity that was not read
        return []
    return [compare_quantity(evaluation, quantities[0], match_defect)]


def compare_quantity(
    evaluation: CaseEvaluation,
    quantity: Quantity,
    match_defect: DefectMatcher | None = None,
    use_oracle: bool = True,
) -> Outcome:
    """Return the worst outcome among the subject's calls for `quantity`."""
    outcome = compare_accessor(evaluation, quantity, match_defect, use_oracle)
    for name in evaluation.list_accessors(quantity.id):
        alternative = evaluation.select_accessor(name)
        if not outcome.failed and not has_same_value(alternative, evaluation, quantity):
            other = compare_accessor(alternative, quantity, match_defect, use_oracle)
            if other.failed or (other.is_wrong and not outcome.is_wrong):
                outcome = replace(other, call=name)
    return outcome


def has_same_value(alternative: CaseEvaluation, evaluation: CaseEvaluation, quantity: Quantity) -> bool:
    try:
        actual = evaluation.get_actual(quantity)
        return np.array_equal(alternative.get_nearest_actual(quantity, actual), actual, equal_nan=True)
    except SubjectError, UnsupportedCaseError:
        return False


def compare_accessor(
    evaluation: CaseEvaluation,
    quantity: Quantity,
    match_defect: DefectMatcher | None,
    use_oracle: bool = True,
) -> Outcome:
    """Return the outcome of one of the subject's calls for `quantity`."""
    try:
        comparison = evaluation.compare(quantity)
    except UnsupportedCaseError as error:
        offered = not evaluation.failure
        return Outcome(
            evaluation.case.name, quantity.id, Verdict.UNSUPPORTED, diagnosis=str(error), offered=offered
        )
    except SubjectError as error:
        return classify_exception(evaluation, quantity, error, match_defect)
    outcome = summarise_comparison(evaluation, comparison)
    if not comparison.has_mismatch:
        return outcome
    if quantity is OPTIMUM and evaluation.has_estimates and outcome.value > outcome.reference:
        return replace(outcome, verdict=Verdict.ERROR, diagnosis=HIGHER_OPTIMUM)
    if match_defect and (matched := match_defect(evaluation, quantity, comparison, outcome)):
        return matched
    outcome = add_diagnosis(evaluation, comparison, outcome)
    return add_correct_digits(evaluation, quantity, outcome) if use_oracle else outcome


def summarise_comparison(evaluation: CaseEvaluation, comparison: Comparison) -> Outcome:
    """Return the verdict of `comparison`, with the numbers of its worst entry."""
    quantity, index = comparison.quantity, comparison.worst_index
    outcome = Outcome(evaluation.case.name, quantity.id, Verdict.AGREES)
    if comparison.defined.any():
        outcome = replace(
            outcome,
            gap=float(comparison.error[index]),
            allowance=float(comparison.rtol[index]),
            entry=evaluation.reference.get_label(quantity, index),
            reference=float(comparison.expected.value[index]),
            value=float(comparison.actual[index]),
            compared=int(comparison.defined.sum()),
            largest_gap=float(comparison.error[comparison.mismatched].max(initial=0)),
        )
    if comparison.has_mismatch:
        return replace(outcome, verdict=Verdict.DIFFERS)
    if comparison.is_verified:
        return outcome
    reason = "rounding alone can move it that far" if outcome.allowance > MAX_CONCLUSIVE_RTOL else "undefined"
    return replace(outcome, verdict=Verdict.INCONCLUSIVE, diagnosis=f"{reason} on these data")


def classify_exception(
    evaluation: CaseEvaluation, quantity: Quantity, error: SubjectError, match_defect: DefectMatcher | None
) -> Outcome:
    outcome = Outcome(evaluation.case.name, quantity.id, Verdict.ERROR, diagnosis=str(error))
    if is_raised_on_undefined_value(evaluation, quantity, error):
        return replace(outcome, verdict=Verdict.INCONCLUSIVE, diagnosis=f"undefined on these data; {error}")
    if match_defect and (matched := match_defect(evaluation, quantity, None, outcome)):
        return matched
    if isinstance(error.__cause__, np.linalg.LinAlgError) and is_singular_in_single_precision(evaluation):
        return replace(outcome, verdict=Verdict.INCONCLUSIVE, diagnosis=f"X is singular in float32; {error}")
    if error.is_arithmetic and (cause := find_non_finite_covariance(evaluation, quantity, match_defect)):
        diagnosis = f"its covariance is not finite ({cause.diagnosis}); {error}"
        return replace(outcome, verdict=Verdict.INCONCLUSIVE, diagnosis=diagnosis, defects=cause.defects)
    return outcome


def is_singular_in_single_precision(evaluation: CaseEvaluation) -> bool:
    """Whether the subject computes in float32, and rounding to it can make the columns of X dependent."""
    if evaluation.precision < SINGLE_PRECISION:
        return False
    return bool(evaluation.fit.columns.condition * np.finfo(np.float32).eps >= 1)


def is_raised_on_undefined_value(evaluation: CaseEvaluation, quantity: Quantity, error: SubjectError) -> bool:
    """Whether the call that raised `error` had to compute a value that is undefined on this case."""
    reference, cause = evaluation.reference, error.__cause__

    def is_undefined(candidate: Quantity) -> bool:
        return not np.isfinite(reference.get_value(candidate)).any()

    if not evaluation.failure and cause is not None and is_undefined(quantity):
        return True
    if evaluation.accessor or quantity.axes == "t":  # a summary or a table by term computes many values
        is_arithmetic = error.is_arithmetic
    else:
        is_arithmetic = bool(evaluation.failure) and isinstance(
            cause, ArithmeticError | np.linalg.LinAlgError
        )
    if evaluation.case.random or not is_arithmetic:
        return False
    return any(
        other.core and reference.applies(other) and is_undefined(other)
        for other in reference.quantities.values()
    )


def find_non_finite_covariance(
    evaluation: CaseEvaluation, quantity: Quantity, match_defect: DefectMatcher | None
) -> Outcome | None:
    """Return the outcome of a covariance that `quantity` needs, if rounding or a defect made it non-finite.

    For example, a leverage can be rounded to exactly 1. HC3 then divides by zero, and a Wald test raises.
    """
    covariance = CATALOGUE["lm.cov"]
    needs_covariance = evaluation.accessor or Tag.WALD_TEST in quantity.tags
    if evaluation.case.random or not needs_covariance or not evaluation.offers(covariance.id):
        return None
    try:
        actual = evaluation.get_actual(covariance)
    except SubjectError, UnsupportedCaseError:
        return None
    if np.isfinite(actual[evaluation.reference.get_comparable_mask(covariance)]).all():
        return None
    outcome = compare_accessor(evaluation, covariance, match_defect, use_oracle=False)
    return outcome if outcome.verdict is Verdict.INCONCLUSIVE or outcome.defects else None


def check_transformed_case(
    evaluation: CaseEvaluation, outcomes: list[Outcome], match_defect: DefectMatcher | None
) -> list[Outcome]:
    """Return `outcomes`, with a failure for each quantity that is wrong on the transformed case."""
    case, subject = evaluation.case, evaluation.subject
    transformation = TRANSFORMATIONS.get(case.scope.transformation or "")
    transformed_case = transformation and transformation.apply(case, np.random.default_rng(len(case.y)))
    if not transformation or not transformed_case:
        return outcomes
    transformed = CaseEvaluation(subject, transformed_case)
    if not find_features(transformed.reference) <= subject.features:
        return outcomes

    def check_outcome(outcome: Outcome) -> Outcome:
        quantity = CATALOGUE[outcome.quantity]
        is_offered = transformed.failure or transformed.offers(quantity.id)
        if outcome.is_wrong or not (
            outcome.compared and is_offered and transformed.reference.applies(quantity)
        ):
            return outcome
        read = get_primary_quantity(transformed) if transformed.failure else quantity
        other = compare_accessor(transformed, read, match_defect)
        if not other.failed:
            return outcome
        diagnosis = f"it is wrong when {transformation.description}; {other.diagnosis}"
        return replace(other, quantity=quantity.id, diagnosis=diagnosis)

    return list(map(check_outcome, outcomes))
