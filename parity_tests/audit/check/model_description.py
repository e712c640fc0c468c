"""Describes the model that was fitted: its formula in lme4's notation, its method and its rows."""

import numpy as np
import pandas as pd

from parity_tests.audit.check import formatting
from parity_tests.audit.check.origin import Origin
from parity_tests.core.model import Case, RandomTerm

MAX_LISTED_TERMS = 15


def format_formula(case: Case, response: str) -> str:
    """Return the formula of the design matrix, which can differ from the one that the user wrote."""
    fixed = [term.name for term in case.terms if term.variables]
    if len(fixed) > MAX_LISTED_TERMS:
        fixed = [*fixed[:MAX_LISTED_TERMS], f"… ({len(fixed) - MAX_LISTED_TERMS:,} more terms)"]
    has_intercept = any(not term.variables for term in case.terms)
    parts = [format_terms(fixed, has_intercept), *map(format_random_term, case.random)]
    return f"{response} ~ {' + '.join(parts)}"


def format_terms(names: list[str], has_intercept: bool) -> str:
    return " + ".join((names or ["1"]) if has_intercept else ["0", *names])


def format_random_term(term: RandomTerm) -> str:
    slopes = [name for name in term.names if name != "Intercept"]
    return f"({format_terms(slopes, 'Intercept' in term.names)} | {term.name})"


def describe_fit(case: Case, origin: Origin) -> str:
    return f"by {describe_method(case, origin)}; {describe_rows(case, origin)}"


def describe_method(case: Case, origin: Origin) -> str:
    if case.random:
        return "REML" if case.reml else "ML"
    if origin.kind == "GLSAR":
        text = "GLSAR"
    elif origin.ignored_weights is not None:
        text = "OLS that was given weights"
    elif case.sigma is not None:
        text = "GLS"
    else:
        text = "OLS" if case.weights is None else "WLS"
    if case.cov_type != "nonrobust":
        text += f" with {case.cov_type} standard errors"
    return text if case.use_t else f"{text} and tests by z"


def describe_rows(case: Case, origin: Origin) -> str:
    text = f"{len(case.y):,} rows used"
    if case.weights is not None and not case.weights.all():
        text += f" ({np.count_nonzero(case.weights == 0):,} of them with weight 0)"
    if origin.dropped:
        text += f", {origin.dropped:,} dropped for missing values"
    if origin.kind == "GLSAR" and origin.model is not None:
        text += f", after {origin.model.order:,} more that start the autoregressive filter"
    if case.random:
        groups = dict.fromkeys(f"{term.groups.max() + 1:,} groups of {term.name}" for term in case.random)
        text += f", in {formatting.format_list([*groups])}"
    elif case.clusters is not None:
        dimensions = np.reshape(case.clusters, (len(case.y), -1)).T
        text += f", in {' and '.join(f'{len(pd.unique(labels)):,}' for labels in dimensions)} clusters"
    return text
