"""Type III tests of the terms of a formula."""

import numpy as np
import pandas as pd

from parity_tests.audit.inference.estimators import Estimator
from parity_tests.audit.inference.model_frame import ModelFrame
from parity_tests.core.model import Array, InputError, Term
from parity_tests.inputs.variables import Factor
from reference_impl import LinearFit, design, hypotheses
from reference_impl.mixed.small_sample import FTest

SPAN_RTOL = 1e-6  # the part of a unit column that may lie outside the span of X


def tabulate_term_tests(estimator: Estimator, frame: ModelFrame) -> pd.DataFrame:
    fit = estimator.fit
    rows = fit.used if isinstance(fit, LinearFit) and fit.weights is not None else slice(None)
    X, full_terms = _compress_terms(fit.columns.select_kept(frame.X), frame, rows)
    tests = {}
    for index, term in enumerate(frame.terms):
        if term.variables:
            L = hypotheses.type3_hypothesis(X, full_terms, index)
            tests[term.name] = estimator.test_rows(L) if len(L) else FTest(np.nan, 0, np.nan, np.nan)
    table = pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="term"), FTest._fields)
    return table.astype(float).astype({"df_num": int})


def _compress_terms(
    X: Array, frame: ModelFrame, rows: Array | slice
) -> tuple[Array, list[hypotheses.FullTerm]]:
    """Return `X` and the unconstrained terms on `rows`, in an orthonormal basis of the columns of `X`."""
    Q, R = np.linalg.qr(X[rows])
    compressed = []
    for term in frame.terms:
        full_term = _build_full_term(term, frame)
        columns = full_term.columns[rows]
        coordinates = Q.T @ columns
        if (
            design.column_norms(columns) * SPAN_RTOL < np.linalg.norm(columns - Q @ coordinates, axis=0)
        ).any():
            raise InputError(
                f"the columns of the model do not span every level of {term.name!r}, so it has no type III "
                "test; give each factor a full set of contrasts, and each interaction its lower-order terms"
            )
        compressed.append(full_term._replace(columns=coordinates))
    return R, compressed


def _build_full_term(term: Term, frame: ModelFrame) -> hypotheses.FullTerm:
    """Return `term` with an indicator for each cell that has rows."""
    cells, covariates = np.zeros(len(frame.X), np.int64), {}
    for name in sorted(term.variables):
        if isinstance(value := frame.variables[name].value, Factor):
            cells = np.unique(cells * len(value.levels) + value.codes, return_inverse=True)[1]
        else:
            covariates[name] = value
    columns = design.interaction([design.indicators(cells), *covariates.values()], len(cells))
    return hypotheses.FullTerm(term.variables.difference(covariates), frozenset(covariates), columns)
