"""Cases whose every number is drawn by Hypothesis: a few rows of small integers, with ties and zeros.

A case is drawn row by row, so that Hypothesis can shrink a failure by deleting rows.
"""

from collections.abc import Set as Features
from dataclasses import replace

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from parity_tests.core.covariances import RECORDS, RowLayout
from parity_tests.core.model import DEFAULT_SCOPE, Array, Case, RandomTerm, Scope
from parity_tests.harness.cases import specifications
from parity_tests.harness.cases.family import Family, Level
from parity_tests.harness.cases.mixed import STRUCTURES

NAME = "drawn"
SMALL_INTEGERS = st.integers(-4, 4)
GROUP_LABELS = st.integers(0, 3)


def supported_levels(family: Family, option: str, features: Features[str]) -> st.SearchStrategy[Level]:
    return st.sampled_from(list(specifications.get_supported_options(family, features)[option]))


def draw_table(draw: st.DrawFn, cells: list[st.SearchStrategy[int]], min_rows: int) -> Array:
    """Draw at least `min_rows` rows, with a column for each strategy in `cells`. Some rows are repeated."""
    rows = draw(
        st.lists(
            st.tuples(st.tuples(*cells), st.sampled_from([1, 1, 1, 2])),
            min_size=min_rows,
            max_size=min_rows + 10,
        )
    )
    return np.array([row for row, repeat_count in rows for _ in range(repeat_count)])


@st.composite
def small_linear_cases(draw: st.DrawFn, features: Features[str]) -> Case:
    constant = not draw(st.booleans())
    k = draw(st.integers(1 - constant, 2))
    feature = draw(supported_levels(specifications.LINEAR, "cov", features))
    covariance = draw(st.sampled_from([record for record in RECORDS if record.feature == feature]))
    is_weighted = "weights" in features and draw(st.booleans())
    weight_values = [1, 2, 3, 0] if "zero_weights" in features else [1, 2, 3]
    weight = st.sampled_from(weight_values) if is_weighted else st.just(1)
    y, w, first, second, *x = draw_table(
        draw, [SMALL_INTEGERS, weight, GROUP_LABELS, GROUP_LABELS, *[SMALL_INTEGERS] * k], k + constant + 1
    ).T
    columns = {f"x{j + 1}": column for j, column in enumerate(x)}
    if constant:
        columns = {"Intercept": np.ones(len(y))} | columns
    X, used = np.column_stack(list(columns.values())).astype(float), w > 0
    assume(used.sum() > X.shape[1] and X[used].any())
    assume(constant or np.ptp(X[used], axis=0).all())  # a constant comes first, and is all ones

    order = np.argsort(np.argsort(~used, kind="stable"))
    options = covariance.draw(
        np.random.default_rng(draw(GROUP_LABELS)), RowLayout(order, used, X.shape[1], 0, 0)
    )
    if "clusters" in options:
        assume(np.ptp(first[used]) and np.ptp(second[used]))
        options["clusters"] = first if options["clusters"].ndim == 1 else np.column_stack([first, second])
    options["cov_type"] = covariance.type.name
    case = Case(NAME, X, y.astype(float), tuple(columns), constant, **options)
    if X[used][-1].any():
        case = replace(case, R=X[used][-1:], q=np.zeros(1), X_new=X[used][:1])
    return replace(
        case,
        weights=w.astype(float) if is_weighted else None,
        scope=draw_scope(draw, specifications.LINEAR, features),
    )


@st.composite
def small_mixed_cases(draw: st.DrawFn, features: Features[str]) -> Case:
    structure = STRUCTURES[str(draw(supported_levels(specifications.MIXED, "structure", features)))]
    y, x, a, g, h = draw_table(
        draw,
        [SMALL_INTEGERS, SMALL_INTEGERS, st.integers(0, 1), GROUP_LABELS, GROUP_LABELS],
        4 + 2 * len(structure),
    ).T
    columns = {"Intercept": np.ones(len(y)), "x": x.astype(float), "a": a.astype(float)}
    codes = {
        name: np.unique(labels, return_inverse=True)[1]
        for name, labels in {"g": g, "cell": 2 * g + a, "h": h}.items()
    }
    random = tuple(
        RandomTerm(
            factor,
            codes[factor],
            np.column_stack([columns[name] for name in effect_names]),
            tuple(effect_names),
        )
        for factor, effect_names in structure
    )
    names = ("Intercept", "x") if np.ptp(x) and draw(st.booleans()) else ("Intercept",)
    X = np.column_stack([columns[name] for name in names])
    reml = draw(supported_levels(specifications.MIXED, "criterion", features)) == "reml"
    trial_factors = tuple(np.eye(len(term.names)) / 2 for term in random)
    case = Case(NAME, X, y.astype(float), names, True, random=random, reml=reml, trial_factors=trial_factors)
    return replace(case, scope=draw_scope(draw, specifications.MIXED, features))


def draw_scope(draw: st.DrawFn, family: Family, features: Features[str]) -> Scope:
    level = str(draw(supported_levels(family, "invariance", features)))
    return DEFAULT_SCOPE if level == "none" else Scope(transformation=level)
