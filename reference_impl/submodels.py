"""Fits to some of a model's terms, and the pairs of them that an analysis of variance compares."""

from collections.abc import Callable, Iterable, Sequence
from collections.abc import Set as Variables
from typing import NamedTuple

import numpy as np

from . import linalg, ols
from .columns import Columns
from .linalg import Matrix, Scalar, Vector


class Term(NamedTuple):
    """Columns of X that are tested together. The intercept is the term with no variables."""

    columns: Sequence[int]
    variables: Variables[str]


class Submodel(NamedTuple):
    rank: int
    sse: Scalar


class Comparisons(NamedTuple):
    """For each term, the models without it and with it."""

    rank_without: Vector
    rank_with: Vector
    sse_without: Vector
    sse_with: Vector


class Submodels:
    """Refits y on any choice of terms, and remembers the answers."""

    def __init__(self, X: Matrix, y: Vector, terms: Sequence[Term], columns: Columns) -> None:
        self.X, self.y, self.terms, self.columns = X, y, terms, columns
        self.fitted: dict[frozenset[int], Submodel] = {}

    def fit(self, terms: Iterable[int]) -> Submodel:
        chosen = frozenset(terms)
        if chosen not in self.fitted:
            kept = self.columns.find_independent([j for k in sorted(chosen) for j in self.terms[k].columns])
            X, y = self.X[:, kept], self.y
            e = y - X @ ols.coefficients(*linalg.triangularise(X, y)) if kept else y
            self.fitted[chosen] = Submodel(len(kept), ols.sum_of_squares(e))
        return self.fitted[chosen]

    def compare(
        self, adjust_for: Callable[[Sequence[Variables[str]], int], list[int]], intercept: bool = False
    ) -> Comparisons:
        """Each term, added to the terms that `adjust_for` names for it."""
        variables = [term.variables for term in self.terms]
        tested = [k for k, own in enumerate(variables) if own or intercept]
        smaller = [self.fit(adjust_for(variables, k)) for k in tested]
        larger = [self.fit([*adjust_for(variables, k), k]) for k in tested]
        return Comparisons(
            rank_without=np.array([model.rank for model in smaller]),
            rank_with=np.array([model.rank for model in larger]),
            sse_without=np.array([model.sse for model in smaller]),
            sse_with=np.array([model.sse for model in larger]),
        )
