"""Fits whose data or model are invalid. They fail the check, and have no reference values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.origin import Origin
from parity_tests.core.model import Case, RandomTerm
from parity_tests.core.text import format_count
from parity_tests.harness.comparison.reference import make_reference
from reference_impl.mixed import Unfittable


def find_invalid_inputs(case: Case, origin: Origin) -> Iterator[Finding]:
    """Yield a finding for each defect in the data behind a results object."""
    for overflow in origin.overflows:
        yield Finding(
            f"{overflow.expression} overflowed its integer type in {format_count(overflow.row_count, 'row')}",
            (
                f"For example, it is {overflow.actual:.15g} where it should be {overflow.expected:.15g}.",
                f"Convert {formatting.format_list(overflow.columns)} with astype(float), and fit again.",
            ),
            cause="numpy's integer arithmetic wraps around without a warning.",
        )
    if origin.unlabelled_row_count:
        yield Finding(
            f"the cluster label is missing in {format_count(origin.unlabelled_row_count, 'row')}, and the "
            "standard errors treat a missing label as a cluster",
            ("Drop those rows from the data and from groups, or fill in their labels, and fit again.",),
            cause="statsmodels does not check cov_kwds['groups'] for missing values.",
        )
    arrays = {"the response": case.y, "the design matrix": case.X, "the weights": case.weights}
    details = tuple(
        f"There {'is' if count == 1 else 'are'} {format_count(count, 'NaN or infinite value')} in {name}."
        for name, values in arrays.items()
        if values is not None and (count := int(np.count_nonzero(~np.isfinite(values))))
    )
    if details:
        advice = "Drop those rows and fit again. missing='drop' removes NaN, but not infinity."
        yield Finding("its estimates are NaN or infinite", (*details, advice))
    elif not origin.has_finite_estimates:
        yield Finding("its estimates are NaN or infinite")


def is_identification_error(error: Unfittable) -> bool:
    return "not identified" in str(error)


def is_perfect_fit_error(error: Unfittable) -> bool:
    return "no maximum" in str(error)


def describe_unidentified_model(case: Case, reason: str) -> Finding:
    """Name the random effects that make the model unidentified when they are added in formula order."""
    identified: list[RandomTerm] = []
    effect_names = []
    for term in case.random:
        columns: list[int] = []
        for index, name in enumerate(term.names):
            if is_identified(case, [*identified, select_effects(term, [*columns, index])]):
                columns.append(index)
            else:
                effect_names.append(f"({'1' if name == 'Intercept' else name} | {term.name})")
        if columns:
            identified.append(select_effects(term, columns))
    return Finding(
        f"the data cannot identify the random term {formatting.format_list(effect_names)}",
        ("Different variances give the same likelihood. Remove that term from the random effects.",),
        cause=formatting.format_sentence(reason),
    )


def select_effects(term: RandomTerm, columns: list[int]) -> RandomTerm:
    return replace(term, Z=term.Z[:, columns], names=tuple(term.names[index] for index in columns))


def is_identified(case: Case, terms: list[RandomTerm]) -> bool:
    try:
        _ = make_reference(replace(case, random=tuple(terms))).fit.best
    except Unfittable as error:
        return not is_identification_error(error)
    return True
