"""Tables of t tests, with the columns of `Result.table`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parity_tests.audit.inference.estimators import Estimates, Estimator
from parity_tests.core.model import Array, InputError, suggest_name
from reference_impl import inference
from reference_impl.arguments import convert_floats


def parse_contrasts(R: ArrayLike, names: Sequence[str]) -> tuple[Array, pd.Index]:
    """Return `R` as a matrix with a column for each of `names`, and the labels of its rows."""
    index = None
    if isinstance(R, pd.Series):
        R = R.to_frame().T
    if isinstance(R, pd.DataFrame):
        index = R.index
        if not R.columns.equals(pd.RangeIndex(R.shape[1])):
            R = _align_columns(R, names)
    try:
        matrix = np.atleast_2d(convert_floats("R", R))
    except ValueError as error:
        raise InputError(str(error)) from None
    if matrix.ndim != 2 or matrix.shape[1] != len(names) or not len(matrix):
        raise InputError(
            f"R must have a row for each contrast and {len(names)} columns, one for each row of table(); "
            f"got the shape {matrix.shape}"
        )
    return matrix, pd.RangeIndex(len(matrix)) if index is None else index


def _align_columns(R: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if unknown := [label for label in R.columns if label not in names]:
        raise InputError(f"there is no coefficient {unknown[0]!r}; {suggest_name(unknown[0], names)}")
    if R.columns.has_duplicates or len(set(names)) < len(names):
        raise InputError("R can name coefficients only if its columns and the coefficients have unique names")
    return R.reindex(columns=list(names), fill_value=0)


def compute_estimates(estimator: Estimator, R: Array, mask: Array | None = None) -> Estimates:
    """Return NaN for the rows of `R` outside `mask`, which by default holds the estimable ones."""
    columns = estimator.fit.columns
    mask = columns.estimable(R) if mask is None else mask
    values = np.full((len(Estimates._fields), len(R)), np.nan)
    if mask.any():
        values[:, mask] = estimator.estimate_rows(columns.select_kept(R[mask]))
    return Estimates(*values)


def tabulate_contrasts(
    estimator: Estimator, R: Array, index: pd.Index, mask: Array | None = None
) -> pd.DataFrame:
    estimate, se, df = compute_estimates(estimator, R, mask)
    t = inference.t_ratios(estimate, se)
    table = pd.DataFrame({"estimate": estimate, "se": se, "df": df, "t": t}, index)
    return replace_intervals(table.assign(pvalue=inference.two_sided_p(t, df)), estimator.alpha)


def tabulate_coefficients(estimator: Estimator, names: Sequence[str]) -> pd.DataFrame:
    """As in R, only the coefficients of dropped columns are NaN."""
    is_kept = np.isin(np.arange(len(names)), estimator.fit.columns.kept)
    return tabulate_contrasts(estimator, np.eye(len(names)), pd.Index(names), is_kept)


def replace_intervals(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return `table` with t intervals at the level 1 - `alpha`, in each row that has a test."""
    estimate, se, df, t = table[["estimate", "se", "df", "t"]].to_numpy().T
    limits, has_test = np.full((len(table), 2), np.nan), ~np.isnan(t + df)
    if has_test.any():
        limits[has_test] = inference.interval(estimate[has_test], se[has_test], df[has_test], alpha)
    return table.assign(lower=limits[:, 0], upper=limits[:, 1])
