"""What a subject must support to be given a case."""

from parity_tests.core import covariances
from parity_tests.core.model import Case
from parity_tests.harness.comparison.reference import Reference
from reference_impl import LinearFit

# Beyond any of these, a case is large.
MAX_ROWS, MAX_COLUMNS, MAX_GROUPS, MAX_LAGS = 3000, 25, 100, 10


def is_large(case: Case) -> bool:
    n, p = case.X.shape
    group_count = max((term.groups.max() + 1 for term in case.random), default=0)
    return bool(n > MAX_ROWS or p > MAX_COLUMNS or group_count > MAX_GROUPS or (case.maxlags or 0) > MAX_LAGS)


def find_features(reference: Reference) -> set[str]:
    case, fit = reference.case, reference.fit
    kinds = {case.X.dtype.kind, case.y.dtype.kind}
    label_arrays = [case.clusters, *(term.labels for term in case.random)]
    is_required = {
        "weights": case.weights is not None,
        "zero_weights": case.weights is not None and not case.weights.all(),
        "gls": case.sigma is not None,
        covariances.get_feature_name(case.cov_type): case.cov_type != "nonrobust",
        "two_way": case.clusters is not None and case.clusters.ndim == 2,
        **{feature: has(case) for feature, has in covariances.SETTINGS.items()},
        "normal": not case.use_t,
        "alpha": case.alpha != 0.05,
        "rank_deficient": not fit.columns.full_rank,
        "implicit_constant": isinstance(fit, LinearFit) and not case.has_constant and fit.spans_constant,
        "routes": case.invocation.method not in (None, "pinv") or case.invocation.route != "arrays",
        "integers": bool(kinds & {"i", "u"}),
        "booleans": "b" in kinds,
        "float32": case.single_precision,
        "column_major": not case.X.flags.c_contiguous,
        "text_labels": any(labels is not None and labels.dtype.kind in "UO" for labels in label_arrays),
        "tables": case.table is not None,
        "missing": case.table is not None and len(case.table) > len(case.y),
        "large": is_large(case),
    }
    if case.random:
        is_required |= {
            "mixed": True,
            "ml": not case.reml,
            "slopes": any((term.Z != 1).any() for term in case.random),
            "nested": len({term.groups.max() for term in case.random}) > 1 and case.outermost is not None,
            "crossed": case.outermost is None,
        }
    return {feature for feature, required in is_required.items() if required}
