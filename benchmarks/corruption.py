"""Corrupts each value of statsmodels in turn, on every case of the default run, and counts the verdicts.

    python benchmarks/corruption.py [EXAMPLES] [SEED]

It exits with status 1 if a doubled value is `known`, or `agrees` although it is not negligible on its error
scale, or if under 90% of the errors of 1e-8 on well-conditioned cases are rejected.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from parity_tests.core.model import Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.conditioning import is_well_conditioned
from parity_tests.harness.comparison.engine import compute_relative_error
from parity_tests.harness.comparison.evaluation import ESTIMATE_IDS, CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import compare_accessor
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.run.plan import EXAMPLES, load_case, plan_cases
from parity_tests.harness.subjects import load_subject

SMALL_ERROR = 1e-8
MIN_REJECTED_SHARE = 0.9
NEGLIGIBLE = 1e-4  # of the error scale: doubling a smaller value changes nothing that a reader would see


def compare_corrupted(evaluation, reference, quantity, factor):
    """Return the outcome of `quantity` with the subject's value multiplied by `factor`."""
    values = {**evaluation.values, quantity.id: factor * evaluation.get_actual(quantity)}
    subject = replace(evaluation.subject, read=lambda case: values)
    corrupted = CaseEvaluation(subject, evaluation.case, reference)
    if quantity.id not in ESTIMATE_IDS:
        corrupted.reference = evaluation.reference  # which has cached its perturbation samples

    def match_without_diagnosis(evaluation, quantity, comparison, outcome):
        return match_known_defect(evaluation, quantity, comparison, outcome) or outcome

    return compare_accessor(corrupted, quantity, match_without_diagnosis)


def measure_doubling_error(evaluation, quantity):
    """Return the largest relative error that doubling adds to an entry that is compared."""
    comparison = evaluation.compare(quantity)
    actual = comparison.actual
    error = compute_relative_error(quantity, 2 * actual, actual, comparison.expected.scale)
    return error[comparison.defined & np.isfinite(actual)].max(initial=0)


def corrupt_case(subject, case, counts):
    reference = make_reference(case)
    evaluation = CaseEvaluation(subject, case, reference)
    is_ordinary = is_well_conditioned(reference.fit) and not case.single_precision
    for id, quantity in reference.quantities.items():
        if id not in evaluation.values or not reference.applies(quantity):
            continue
        try:
            doubling_error = measure_doubling_error(evaluation, quantity)
        except SubjectError, UnsupportedCaseError:
            continue
        if doubling_error == 0:  # zero, NaN, or a probability that has underflowed
            counts["unchanged by doubling"] += 1
            continue
        verdict = compare_corrupted(evaluation, reference, quantity, 2).verdict
        if verdict is Verdict.AGREES and evaluation.compare(quantity).has_mismatch:
            counts["corrected by doubling"] += 1  # statsmodels' value is exactly half the correct one
            continue
        counts[f"doubled: {verdict}"] += 1
        if verdict is Verdict.KNOWN or (verdict is Verdict.AGREES and doubling_error > NEGLIGIBLE):
            counts["false passes"] += 1
            print(f"doubled {id} is {verdict} on {case.name} (error {doubling_error:.1e})", flush=True)
        if is_ordinary:
            counts["small errors"] += 1
            counts["small errors rejected"] += compare_corrupted(
                evaluation, reference, quantity, 1 + SMALL_ERROR
            ).failed


def main(examples=EXAMPLES, seed=0):
    subject, counts = load_subject("statsmodels"), Counter()
    with threadpool_limits(1), suppress_warnings():
        for name in plan_cases(subject, examples, seed):
            corrupt_case(subject, load_case(name), counts)
    rejected_share = counts["small errors rejected"] / counts["small errors"]
    print(dict(sorted(counts.items())))
    print(f"Errors of {SMALL_ERROR:g} rejected on well-conditioned cases: {rejected_share:.1%}")
    return int(counts["false passes"] > 0 or rejected_share < MIN_REJECTED_SHARE)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
