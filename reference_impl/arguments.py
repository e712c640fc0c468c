"""Validation of the arguments of `fit_linear` and `fit_mixed`. There is no statistics here.

Every `convert_*` function returns a copy, so that a fit does not depend on the caller's arrays. Each function
raises ValueError, naming the argument.
"""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from . import covariances, linalg, series
from .columns import Columns
from .linalg import Matrix, Vector
from .submodels import Term

SYMMETRY_TOLERANCE = 1e-8  # in units of correlation; it admits the rounding error of a computed inverse
MAX_EXACT_INTEGER = 2**53  # float64 cannot tell consecutive integers apart beyond this


def require_argument[T](name: str, value: T | None) -> T:
    """Return the optional argument `name`, which the calling property requires."""
    if value is None:
        raise ValueError(f"this quantity needs the argument {name}")
    return value


def reject_masked(name: str, value: object) -> None:
    """Reject masked entries, also in a list of rows. Conversion to an array would discard the mask."""
    parts = value if isinstance(value, list | tuple) else [value]
    if any(map(np.ma.is_masked, parts)):
        raise ValueError(f"{name} has masked entries; remove those rows from every argument")


def convert_floats(name: str, value: ArrayLike) -> Matrix:
    """Return `value` as a new array of finite floats."""
    reject_masked(name, value)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmM":  # numpy would discard an imaginary part, or a unit of time
            raise TypeError(f"got dtype {array.dtype}")
        array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers, with none missing: {error}") from error
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has missing or infinite values")
    return array


def convert_array(name: str, value: ArrayLike, *shape: int | None) -> Matrix:
    """Return `value` as a new, non-empty array of finite floats. None in `shape` stands for any length."""
    array = convert_floats(name, value)
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if not has_shape or not array.size:
        expected_shape = " × ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{name} must have the shape {expected_shape}, not {array.shape}")
    return array


def convert_optional_array(name: str, value: ArrayLike | None, *shape: int | None) -> Matrix | None:
    return None if value is None else convert_array(name, value, *shape)


def convert_labels(name: str, value: ArrayLike, n: int, max_columns: int = 1) -> Matrix:
    """Return a new array with a label for each of `n` rows, in up to `max_columns` columns."""
    reject_masked(name, value)
    # From a list of strings and NaN, numpy would make the label "nan".
    labels = np.array(value, dtype=object if isinstance(value, list | tuple) else None)
    if labels.shape not in ((n,), (n, 1), (n, max_columns)):
        expected = "one label" if max_columns == 1 else "one or two labels"
        raise ValueError(f"{name} must have {expected} for each of {n} rows, not the shape {labels.shape}")
    for column in labels.reshape(n, -1).T:
        try:
            levels = set(column.tolist())
            # NaN and NaT are unequal to themselves; with pandas' NA the comparison gives NA.
            if any(level is None or (level == level) not in {True} for level in levels):
                raise ValueError(f"{name} has missing values")
            sorted(levels)
        except TypeError as error:
            raise ValueError(f"{name} must hold labels of one sortable type: {error}") from error
    return labels


def convert_hypothesis(
    R: ArrayLike | None, q: ArrayLike | None, p: int
) -> tuple[Matrix | None, Vector | None]:
    """Return R and q of the hypothesis Rβ = q, where q is zero by default."""
    if R is None:
        if q is not None:
            raise ValueError("q needs the argument R")
        return None, None
    R = convert_array("R", np.atleast_2d(convert_floats("R", R)), None, p)
    if q is None:
        return R, np.zeros(len(R))
    return R, convert_array("q", np.atleast_1d(convert_floats("q", q)), len(R))


def convert_weights(name: str, value: ArrayLike | None, n: int) -> Vector | None:
    weights = convert_optional_array(name, value, n)
    if weights is not None and (weights.min() < 0 or not weights.any()):
        raise ValueError(f"{name} must be >= 0 with at least one > 0; got min={weights.min():g}")
    return weights


def convert_sigma(value: ArrayLike | None, n: int) -> Matrix | None:
    """Return the errors' `n` variances, or their symmetric positive definite covariance matrix."""
    if value is None:
        return None
    sigma = convert_floats("sigma", value)
    if sigma.shape not in ((n,), (n, n)):
        raise ValueError(f"sigma must have the shape {n} or {n} × {n}, not {sigma.shape}")
    variances = sigma if sigma.ndim == 1 else sigma.diagonal()
    if variances.min() <= 0:
        raise ValueError(f"sigma must be positive definite; got the variance {variances.min():g}")
    if sigma.ndim == 1:
        return sigma
    correlations = sigma / np.outer(np.sqrt(variances), np.sqrt(variances))
    asymmetry = np.abs(correlations - correlations.T)
    if asymmetry.max() > SYMMETRY_TOLERANCE:
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(
            f"sigma must be symmetric; got sigma[{i}, {j}]={sigma[i, j]} and sigma[{j}, {i}]={sigma[j, i]}"
        )
    # Rounding lets the factorisation of a singular matrix succeed, so test its condition number too.
    L = linalg.cholesky(correlations)
    if np.isnan(L).any() or lapack.dpocon(L, np.linalg.norm(correlations, 1), uplo="L")[0] < n * linalg.EPS:
        raise ValueError("sigma must be positive definite; got a matrix that is indefinite or singular")
    return sigma


def convert_positive(name: str, value: float) -> float:
    number = convert_floats(name, value)
    if number.ndim or number <= 0:
        raise ValueError(f"{name} must be a number > 0; got {value!r}")
    return float(number)


def convert_alpha(value: float) -> float:
    alpha = convert_floats("alpha", value)
    if alpha.ndim or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {value!r}")
    return float(alpha)


def convert_flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.integer | np.bool) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def convert_maxlags(value: object) -> int | None:
    """Return `maxlags` as an int, or None if it is absent or "auto"."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or value < 0 or not float(value).is_integer():
        raise ValueError(f"maxlags must be an integer >= 0, or 'auto'; got {value!r}")
    return int(float(value))


def convert_time(value: ArrayLike | None, n: int) -> Vector | None:
    time = convert_optional_array("time", value, n)
    if time is not None and ((time % 1).any() or np.abs(time).max() >= MAX_EXACT_INTEGER):
        raise ValueError("time must hold whole numbers, of magnitude below 2**53")
    return time


def convert_terms(terms: Sequence[Term], p: int) -> tuple[Term, ...]:
    """Return immutable copies of `terms`, which must be empty or partition the `p` columns."""
    try:
        copies = tuple(Term(tuple(term.columns), frozenset(term.variables)) for term in terms)
    except (AttributeError, TypeError) as error:
        raise ValueError(f"terms must be a list of submodels.Term(columns, variables): {error}") from error
    if any(isinstance(term.variables, str) for term in terms):
        raise ValueError("terms must give their variables as a set of names, not as a string")
    indices = [j for term in copies for j in term.columns]
    is_partition = all(isinstance(j, int | np.integer) for j in indices) and sorted(indices) == list(range(p))
    if copies and not (is_partition and all(term.columns for term in copies)):
        raise ValueError(
            f"terms must hold each column index from 0 to {p - 1} once, and none may be empty; "
            f"got {[term.columns for term in copies]}"
        )
    return copies


def validate_covariance_options(cov_type: str, **options: object) -> None:
    """Reject an unknown `cov_type`, a missing option that it requires, and an option that it would ignore."""
    if not isinstance(cov_type, str) or cov_type not in covariances.TYPES:
        raise ValueError(f"cov_type must be one of {', '.join(covariances.TYPES)}, not {cov_type!r}")
    covariance = covariances.TYPES[cov_type]
    layout = [name for name in covariance.panel if options[name] is not None][:1] or covariance.panel[:1]
    if covariance.panel and isinstance(options["maxlags"], str):
        raise ValueError(f"cov_type {cov_type!r} has no rule for its lags; give maxlags as a number")
    for name, value in options.items():
        if (value is None) == (name in (covariance.option, *layout)):
            raise ValueError(f"cov_type {cov_type!r} {'needs' if value is None else 'takes no'} {name}")


def validate_covariance_settings(
    cov_type: str, kernel: str, correction: str | None, df_correction: bool
) -> None:
    """Reject a setting that `cov_type` does not have."""
    covariance = covariances.TYPES[cov_type]
    kernels = list(series.KERNELS) if covariance.serial else ["bartlett"]
    if kernel not in kernels:
        raise ValueError(f"cov_type {cov_type!r} takes no kernel {kernel!r}")
    if correction is not None and (
        correction not in covariance.corrections or len(covariance.corrections) == 1
    ):
        raise ValueError(f"cov_type {cov_type!r} takes no correction {correction!r}")
    if not df_correction and (covariance.has_row_df or not covariance.grouped):
        raise ValueError(f"cov_type {cov_type!r} takes no df_correction")


def validate_estimable(columns: Columns, **matrices: Matrix | None) -> None:
    """Reject X of rank 0, and any row l of `matrices` whose l'b depends on which columns were dropped."""
    if not columns.kept:
        raise ValueError("X has rank 0: every entry is zero in the rows that are used")
    for name, rows in matrices.items():
        if rows is not None and not (estimable := columns.estimable(rows)).all():
            raise ValueError(
                f"{name}[{estimable.argmin()}] is not estimable: it is outside the row space of X, "
                f"whose columns {columns.dropped} depend on earlier ones"
            )
