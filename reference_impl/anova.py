"""Comparing nested models: extra sums of squares, F ratios and likelihood ratios."""

from collections.abc import Sequence
from collections.abc import Set as Variables

import numpy as np

from .linalg import Scalar


def sequential(terms: Sequence[Variables[str]], k: int) -> list[int]:
    """Type I: term k is adjusted for the terms before it."""
    return list(range(k))


def hierarchical(terms: Sequence[Variables[str]], k: int) -> list[int]:
    """Type II: term k is adjusted for every term that does not contain it."""
    return [j for j, term in enumerate(terms) if j != k and not terms[k] < term]


def marginal(terms: Sequence[Variables[str]], k: int) -> list[int]:
    """Type III: term k is adjusted for all the others, so the answer depends on how factors are coded."""
    return [j for j in range(len(terms)) if j != k]


def extra_sum_of_squares(SSE_without: Scalar, SSE_with: Scalar) -> Scalar:
    r"""How much of the residual sum of squares some further columns remove.

    $$ SS = SSE_0 - SSE_1 $$
    """
    return SSE_without - SSE_with


def f_ratio(SS: Scalar, df: Scalar, s2: Scalar) -> Scalar:
    r"""What those columns remove per degree of freedom, against what noise alone would.

    $$ F = \frac{SS / df}{s^2} $$

    Undefined where the columns add nothing to the rank, so that df is 0.
    """
    return SS / np.where(df == 0, np.nan, df) / s2


def likelihood_ratio(loglik_without: Scalar, loglik_with: Scalar) -> Scalar:
    r"""Twice the log-likelihood that the further columns gain. In large samples it is χ².

    $$ 2(\ell_1 - \ell_0) $$
    """
    return 2 * (loglik_with - loglik_without)
