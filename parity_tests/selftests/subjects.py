"""Subjects for testing the harness, which share no code with the reference."""

from dataclasses import replace

import numpy as np
from scipy import linalg, stats

from parity_tests import supports
from parity_tests.harness.subjects import load_subject

STATSMODELS = load_subject("statsmodels")


@supports("weights", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")
def fit_by_qr(case):
    """A correct implementation with the usual textbook formulas."""
    root = np.ones(len(case.y)) if case.weights is None else np.sqrt(case.weights)
    X, y, (n, p) = case.X * root[:, None], case.y * root, case.X.shape
    Q, R = np.linalg.qr(X)
    b = linalg.solve_triangular(R, Q.T @ y)
    R_inverse = linalg.solve_triangular(R, np.eye(p))
    bread, e, h, df = R_inverse @ R_inverse.T, y - X @ b, (Q**2).sum(1), n - p
    s2, scores = e @ e / df, X * e[:, None]
    if case.cov_type == "cluster":
        sums = np.array([scores[case.clusters == label].sum(0) for label in set(case.clusters)])
        df = len(sums) - 1
        meat = sums.T @ sums * len(sums) / df * (n - 1) / (n - p)
    elif case.cov_type == "HAC":
        kernel = np.maximum(1 - linalg.toeplitz(np.arange(n)) / (case.maxlags + 1), 0)
        meat = scores.T @ kernel @ scores
    else:
        factor = {"HC1": n / df, "HC2": 1 / (1 - h), "HC3": 1 / (1 - h) ** 2}.get(case.cov_type, 1)
        meat = scores.T * factor @ scores
    C = s2 * bread if case.cov_type == "nonrobust" else bread @ meat @ bread
    se, mean, k = np.sqrt(np.diag(C)), case.X.mean(0), int(case.has_constant)
    centred = root * (case.y - k * np.average(case.y, weights=root**2))
    return {
        "lm.coef": b,
        "lm.cov": C,
        "lm.se": se,
        "lm.t": b / se,
        "lm.pvalue": 2 * stats.t.sf(abs(b / se), df),
        "lm.ci": b[:, None] + np.outer(se, stats.t.ppf([0.025, 0.975], df)),
        "lm.fitted": case.X @ b,
        "lm.resid": case.y - case.X @ b,
        "lm.sigma2": s2,
        "lm.df_resid": n - p,
        "lm.r2": 1 - e @ e / (centred @ centred),
        "lm.f": lambda: b[k:] @ np.linalg.solve(C[k:, k:], b[k:]) / (p - k),
        "lm.loglik": -n / 2 * (np.log(2 * np.pi * (e @ e) / n) + 1) + np.log(root).sum(),
        "lm.leverage": h,
        "lm.cooks_d": e**2 * h / (p * s2 * (1 - h) ** 2),
        "lm.vif": lambda: np.diag(np.linalg.inv(np.atleast_2d(np.corrcoef(case.X[:, 1:].T)))),
        "lm.average_se": np.sqrt(mean @ C @ mean),
    }


def fit_coefficients(case):
    Q, R = np.linalg.qr(case.X)
    return {"lm.coef": linalg.solve_triangular(R, Q.T @ case.y)}


def solve_normal_equations(case):
    return {"lm.coef": np.linalg.solve(case.X.T @ case.X, case.X.T @ case.y)}


def fit_one_pass(case):
    """Simple regression by mean(x²) - mean(x)², which cancels if x is far from zero."""
    if not case.has_constant or case.X.shape[1] != 2:
        raise NotImplementedError
    x, y = case.X[:, 1], case.y
    slope = (np.mean(x * y) - x.mean() * y.mean()) / (np.mean(x * x) - x.mean() ** 2)
    return {"lm.coef": [y.mean() - slope * x.mean(), slope]}


def divide_by_n(case):
    b = fit_coefficients(case)["lm.coef"]
    return {"lm.coef": b, "lm.sigma2": np.mean((case.y - case.X @ b) ** 2)}


def fit_in_float32(case):
    Q, R = linalg.qr(case.X.astype(np.float32), mode="economic")
    return {"lm.coef": linalg.solve_triangular(R, Q.T @ case.y.astype(np.float32))}


def inject_error(subject, id, factor, when=lambda case: True):
    """Return `subject` with the quantity `id` multiplied by `factor` on the cases that `when` accepts."""

    def read(case):
        values = dict(subject(case))
        if id in values and when(case):
            original = values[id]

            def get_scaled_value():
                value = original() if callable(original) else original
                return (
                    [np.multiply(part, factor) for part in value]
                    if isinstance(value, list)
                    else value * factor
                )

            values[id] = get_scaled_value
        return values

    return replace(subject, read=read)


@supports("mixed", "nested", "slopes")
def halve_variances(case):
    return inject_error(STATSMODELS, "lmm.G", 0.5)(case)


def _compute_results(case, b, R_inverse):
    """Return the usual results from the coefficients, and any F with FF' = (X'X)⁻¹."""
    (n, p), e = case.X.shape, case.y - case.X @ b
    se = np.sqrt(e @ e / (n - p) * (R_inverse**2).sum(1))
    return {
        "lm.coef": b,
        "lm.se": se,
        "lm.pvalue": 2 * stats.t.sf(abs(b / se), n - p),
        "lm.resid": e,
        "lm.sigma2": e @ e / (n - p),
        "lm.leverage": ((case.X @ R_inverse) ** 2).sum(1),
    }


@supports("large", "column_major")
def fit_by_svd(case):
    norms = np.linalg.norm(case.X, axis=0)
    U, s, Vt = np.linalg.svd(case.X / norms, full_matrices=False)
    F = Vt.T / s / norms[:, None]
    return _compute_results(case, F @ (U.T @ case.y), F)


@supports("large", "column_major")
def fit_by_pivoted_qr(case):
    Q, R, order = linalg.qr(case.X, mode="economic", pivoting=True)
    inverse_order = np.argsort(order)
    inverse = linalg.solve_triangular(R, np.eye(len(R)))
    return _compute_results(
        case, linalg.solve_triangular(R, Q.T @ case.y)[inverse_order], inverse[inverse_order]
    )


@supports("large", "column_major")
def fit_by_gram_schmidt(case):
    A, p = np.column_stack([case.X, case.y]), case.X.shape[1]
    R = np.zeros((p, p + 1))
    for j in range(p):
        R[j, j] = np.linalg.norm(A[:, j])
        A[:, j] /= R[j, j]
        R[j, j + 1 :] = A[:, j] @ A[:, j + 1 :]
        A[:, j + 1 :] -= np.outer(A[:, j], R[j, j + 1 :])
    solved = linalg.solve_triangular(R[:, :p], np.column_stack([np.eye(p), R[:, p]]))
    return _compute_results(case, solved[:, p], solved[:, :p])


def drop_repeated_rows(case):
    """Wrong only if two rows are equal, which never happens in the generated cases."""
    rows = np.unique(np.column_stack([case.X, case.y]), axis=0)
    return fit_coefficients(replace(case, X=rows[:, :-1], y=rows[:, -1]) if len(rows) < len(case.y) else case)
