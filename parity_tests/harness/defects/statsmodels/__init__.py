"""The known defects of statsmodels."""

from parity_tests.harness.defects.statsmodels import covariances, diagnostics, formulas, mixed, rank, units

DEFECTS = [
    *units.DEFECTS,
    *rank.DEFECTS,
    *formulas.DEFECTS,
    *covariances.DEFECTS,
    *diagnostics.DEFECTS,
    *mixed.DEFECTS,
]
