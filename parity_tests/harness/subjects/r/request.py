"""A case as it is sent to R: numbers under generated names, with no name, label or formula of the user's."""

import numpy as np

from parity_tests.core.model import Array, Case

DATA_FIELDS = ("X", "y", "weights", "sigma", "R", "q", "X_new", "mean_weights", "trial_coef", "trial_scale")
NUMERIC_OPTIONS = ("maxlags", "scale", "alpha", "time")
CATEGORICAL_OPTIONS = ("cov_type", "use_t", "reml", "kernel", "correction", "df_correction")


def encode_options(case: Case) -> dict[str, object]:
    """Return every field of the request but the formula and its variables."""
    numbers = {name: getattr(case, name) for name in (*DATA_FIELDS, *NUMERIC_OPTIONS)} | {
        "clusters": encode_clusters(case)
    }
    return {
        **{name: None if value is None else np.asarray(value, float) for name, value in numbers.items()},
        **{name: np.asarray(getattr(case, name)).item() for name in CATEGORICAL_OPTIONS},
        "trial_factors": case.trial_factors,
    }


def encode_clusters(case: Case) -> Array | None:
    """Keep labels that fit a 32-bit integer, and replace any others by their ranks."""
    if case.clusters is None or (case.clusters.dtype.kind in "iu" and np.abs(case.clusters).max() < 2**31):
        return case.clusters
    dimensions = case.clusters.reshape(len(case.y), -1).T
    return np.column_stack([np.unique(labels, return_inverse=True)[1] for labels in dimensions])


def has_intercept(case: Case) -> bool:
    return not case.terms[0].variables and bool((case.X[:, 0] == 1).all())


def encode_model(case: Case) -> dict[str, object]:
    """Return a formula and frame that give the case's matrices. A multi-column term is one variable."""
    intercept = has_intercept(case)
    terms = case.terms[intercept:]
    blocks = [(j,) for term in terms for j in term.columns] if case.random else [t.columns for t in terms]
    frame = {
        f"x{k}_": case.X[:, columns if len(columns) > 1 else columns[0]] for k, columns in enumerate(blocks)
    }
    parts, groups = [str(int(intercept)), *frame], [f"g{k}" for k in range(len(case.random))]
    for group, term in zip(groups, case.random, strict=True):
        has_random_intercept = bool((term.Z[:, 0] == 1).all())
        slopes = {f"{group}z{j}": z for j, z in enumerate(term.Z.T[int(has_random_intercept) :])}
        parts.append(f"({' + '.join([str(int(has_random_intercept)), *slopes])} | {group})")
        frame |= slopes | {group: term.groups}
    return {
        "formula": f"y ~ {' + '.join(parts)}",
        "frame": frame | {"y": case.y},
        "groups": groups,
        "contains": np.array([[a.variables > b.variables for b in terms] for a in terms]),
    }
