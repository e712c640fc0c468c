"""The findings of a check, and the sentences that describe wrong numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.audit.check.quantity_ids import (
    DIAGNOSTICS,
    F_PVALUE,
    F_STATISTIC,
    F_TEST,
    LOG_LIKELIHOODS,
    PVALUES,
    R_SQUARED,
    VARIANCES,
    get_summary_table,
)
from parity_tests.core.model import Array, Case, Quantity
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.quantities.comparators import RELATIVE

MAX_DESCRIBED_MISMATCHES = 3
MAX_RANKED_ENTRIES = 2000  # per quantity
# The severity of an error, relative to the same error in a coefficient. Derived numbers rank lower.
SEVERITY_WEIGHTS = {
    **dict.fromkeys(["lm.t", "lm.pvalue", "lm.ci", F_PVALUE, "lmm.z", "lmm.pvalue", "lmm.ci"], 1e-3),
    **dict.fromkeys(["lm.r2_adj", "lm.aic", "lm.bic", *LOG_LIKELIHOODS], 1e-2),
    **dict.fromkeys([F_STATISTIC, "lm.df_resid", "lm.df_model", "lm.nobs", *VARIANCES], 0.1),
    **dict.fromkeys(DIAGNOSTICS, 1e-7),
}


@dataclass(frozen=True)
class Finding:
    clause: str  # can follow "Do not use this fit:" or "but"
    details: tuple[str, ...] = ()  # sentences
    quantities: tuple[str, ...] = ()  # the ids of the wrong quantities, most severe first
    cause: str = ""  # a sentence, if the finding itself determines the cause
    usable_names: tuple[str, ...] = ()  # the coefficients of interest, if only nuisance ones are affected


class Entry(NamedTuple):
    """One number of a comparison."""

    comparison: Comparison
    position: tuple[int, ...]

    @property
    def actual(self) -> float:
        return self.comparison.actual[self.position]

    @property
    def expected(self) -> float:
        return self.comparison.expected.value[self.position]

    @property
    def row_key(self) -> tuple[object, ...]:
        """Equal for all the numbers of one coefficient, and for F and its p-value."""
        quantity = self.comparison.quantity
        if is_per_coefficient(quantity):
            return self.position[:1]
        return F_TEST if quantity.id in F_TEST else (quantity.id, self.position)

    @property
    def severity(self) -> float:
        quantity = self.comparison.quantity
        error = abs(np.log(abs(self.actual / self.expected))) if quantity.comparator is RELATIVE else np.inf
        if not np.isfinite(error):
            error = np.log1p(min(self.comparison.error[self.position], 100))
        return float(SEVERITY_WEIGHTS.get(quantity.id, 1) * error)

    def format_values(self, min_digits: int) -> tuple[str, str]:
        uncertainty = self.comparison.expected.uncertainty[self.position]
        return formatting.format_pair(self.actual, self.expected, uncertainty, min_digits)


def is_per_coefficient(quantity: Quantity) -> bool:
    return quantity.axes in ("p", "pi")


def describe_mismatches(
    case: Case,
    masked: Sequence[tuple[Comparison, Array]],
    comparisons: Mapping[str, Comparison],
    pvalue_suffix: str = "",
) -> Finding:
    """Describe the most severe entries of `masked`, which pairs comparisons with masks of wrong entries.

    P-values are looked up in `comparisons`. `pvalue_suffix` names their method, if it is not the subject's.
    """

    def get_rank(entry: Entry) -> tuple[bool, float]:
        return not crosses_alpha(case, find_pvalue(case, entry, comparisons)), -entry.severity

    entries = sorted((entry for pair in masked for entry in generate_entries(*pair)), key=get_rank)
    worst_by_row: dict[object, Entry] = {}
    for entry in entries:
        worst_by_row.setdefault(entry.row_key, entry)
    clauses = [
        describe_entry(case, entry, find_pvalue(case, entry, comparisons), pvalue_suffix)
        for entry in list(worst_by_row.values())[:MAX_DESCRIBED_MISMATCHES]
    ]
    details = list(map(formatting.format_sentence, clauses[1:]))
    quantities = {entry.comparison.quantity.id: entry.comparison.quantity for entry in entries}
    if len(worst_by_row) > len(clauses):
        names = [*dict.fromkeys(map(formatting.format_quantity_name, quantities.values()))]
        details.append(f"In all, there are errors in {formatting.format_list(names, 8)}.")
    return Finding(clauses[0], tuple(details), tuple(quantities))


def generate_entries(comparison: Comparison, mask: Array) -> Iterator[Entry]:
    """Yield the entries in `mask`, largest error first."""
    indices = np.flatnonzero(mask)
    order = np.argsort(-comparison.error.ravel()[indices], kind="stable")
    for index in indices[order[:MAX_RANKED_ENTRIES]]:
        yield Entry(comparison, tuple(map(int, np.unravel_index(index, mask.shape))))


def find_pvalue(case: Case, entry: Entry, comparisons: Mapping[str, Comparison]) -> Entry | None:
    """Return the p-value of the test that `entry` belongs to."""
    quantity = entry.comparison.quantity
    if is_per_coefficient(quantity):
        id, position = get_summary_table(case).pvalue, entry.position[:1]
    elif quantity.id in F_TEST:
        id, position = F_PVALUE, ()
    else:
        return None
    pvalues = comparisons.get(id)
    return Entry(pvalues, position) if pvalues and pvalues.defined[position] else None


def crosses_alpha(case: Case, pvalue: Entry | None) -> bool:
    if pvalue is None or np.isnan(pvalue.actual):
        return False
    return bool((pvalue.actual < case.alpha) != (pvalue.expected < case.alpha))


def describe_entry(case: Case, entry: Entry, pvalue: Entry | None = None, pvalue_suffix: str = "") -> str:
    """Return a clause with both values of `entry`, and the effect on its `pvalue`."""
    quantity = entry.comparison.quantity
    name = formatting.format_entry_name(case, quantity, entry.position)
    if entry.comparison.accessor:
        name += f", from {entry.comparison.accessor},"
    actual, expected = entry.format_values(4 if quantity.id in R_SQUARED else 3)  # 0.9996 must not be 1.00
    clause = f"{name} is {actual}, and should be {expected}"
    is_pvalue = quantity.id in PVALUES
    if not is_pvalue and (ratio := formatting.format_ratio(entry.actual, entry.expected)):
        clause += f" ({ratio})"
    is_crossing = crosses_alpha(case, pvalue)
    if pvalue is None or not (pvalue.comparison.mismatched[pvalue.position] or is_crossing):
        return clause
    if not is_pvalue:
        actual, expected = pvalue.format_values(2)
        clause += f"; its p-value of {actual} should be {expected}{pvalue_suffix}"
    return f"{clause}, which {'crosses' if is_crossing else 'does not cross'} {case.alpha:g}"
