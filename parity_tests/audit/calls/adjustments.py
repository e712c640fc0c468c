"""Adjustments of m p-values for multiple tests, under the names that statsmodels gives them."""

from collections.abc import Callable

import numpy as np

from parity_tests.core.model import Array

type Adjustment = Callable[[Array], Array]  # takes and returns p-values in ascending order


def count_remaining(p: Array) -> Array:
    return np.arange(len(p), 0, -1)


def bonferroni(p: Array) -> Array:
    return len(p) * p


def sidak(p: Array) -> Array:
    return -np.expm1(len(p) * np.log1p(-p))


def holm(p: Array) -> Array:
    return np.maximum.accumulate(count_remaining(p) * p)


def holm_sidak(p: Array) -> Array:
    return np.maximum.accumulate(-np.expm1(count_remaining(p) * np.log1p(-p)))


def hochberg(p: Array) -> Array:
    return np.minimum.accumulate((count_remaining(p) * p)[::-1])[::-1]


def benjamini_hochberg(p: Array) -> Array:
    return np.minimum.accumulate(p[::-1] * len(p) / count_remaining(p))[::-1]


def benjamini_yekutieli(p: Array) -> Array:
    return benjamini_hochberg(p) * (1 / count_remaining(p)).sum()


ADJUSTMENTS: dict[str, Adjustment] = {
    **dict.fromkeys(["b", "bonf", "bonferroni"], bonferroni),
    **dict.fromkeys(["s", "sidak"], sidak),
    **dict.fromkeys(["h", "holm"], holm),
    **dict.fromkeys(["hs", "holm-sidak"], holm_sidak),
    **dict.fromkeys(["sh", "simes-hochberg"], hochberg),
    **dict.fromkeys(["fdr_bh", "fdr_i", "fdr_p", "fdri", "fdrp"], benjamini_hochberg),
    **dict.fromkeys(["fdr_by", "fdr_n", "fdr_c", "fdrn", "fdrcorr"], benjamini_yekutieli),
}


def adjust_pvalues(pvalues: Array, method: str) -> Array:
    """Return the adjusted values in the order of `pvalues`. All are NaN if any p-value is."""
    p = np.asarray(pvalues, float)
    if np.isnan(p).any():
        return p * np.nan
    order = np.argsort(p)
    return np.minimum(ADJUSTMENTS[method.lower()](p[order]), 1)[np.argsort(order)]
