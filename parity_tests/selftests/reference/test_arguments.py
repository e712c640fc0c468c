"""`fit_linear` and `fit_mixed` copy their arguments, return read-only arrays and reject invalid input."""

import inspect
import pickle
from copy import deepcopy
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reference_impl import LinearFit, MixedFit, fit_linear, fit_mixed, submodels
from reference_impl.mixed import Term

N = 24
rng = np.random.default_rng(0)
GROUPS, TIME, ONES = np.arange(N) // 4, np.arange(N) % 4, np.ones((N, 1))
X = np.column_stack([ONES, rng.normal(size=(N, 2))])
y = rng.normal(size=N) + 2 * rng.normal(size=6)[GROUPS]
WEIGHTS = rng.uniform(0.5, 2, N)
SIGMA = 0.5 ** np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
COLLINEAR = np.column_stack([X, X[:, 1] + X[:, 2]])
QUESTIONS = {"X": X, "y": y, "R": np.eye(3)[1:], "q": np.ones(2), "X_new": X[:2] * 2}
LINEAR_QUESTIONS = QUESTIONS | {"mean_weights": WEIGHTS, "trial_coef": np.ones(3)}
LINEAR_OPTIONS = [
    {"weights": WEIGHTS},
    {"sigma": SIGMA},
    {"sigma": WEIGHTS},
    {"cov_type": "cluster", "clusters": GROUPS},
    {"cov_type": "hac-groupsum", "time": TIME.astype(float), "maxlags": 1},
]


def read_arrays(fit):
    """Return every property of `fit` that applies and is an array or a float, by name."""
    fit_class = LinearFit if isinstance(fit, LinearFit) else MixedFit
    values = {}
    for name, member in inspect.getmembers(fit_class):
        if isinstance(member, cached_property):
            try:
                value = getattr(fit, name)
            except ValueError:
                continue
            if isinstance(value, np.ndarray | float):
                values[name] = value
    return values


def assert_same_results(fit, expected_fit):
    actual, expected = read_arrays(fit), read_arrays(expected_fit)
    assert actual.keys() == expected.keys() >= {"coef", "se", "wald", "new_mean"}
    for name, value in expected.items():
        assert_array_equal(actual[name], value, err_msg=name)


def overwrite_arrays(values):
    for value in values:
        if isinstance(value, np.ndarray):
            value[...] = 7


def mask_first(values):
    masked = np.ma.array(values, copy=True)
    masked[(0,) * masked.ndim] = np.ma.masked
    return masked


@pytest.mark.parametrize("options", LINEAR_OPTIONS)
def test_linear_fit_is_independent_of_the_callers_arrays(options):
    arguments = deepcopy(LINEAR_QUESTIONS | options)
    fit = fit_linear(**arguments)
    overwrite_arrays(arguments.values())

    assert_same_results(fit, fit_linear(**LINEAR_QUESTIONS, **options))


def test_linear_fit_is_independent_of_the_callers_terms():
    terms = [submodels.Term([0], set()), submodels.Term([1, 2], {"a"})]
    fit = fit_linear(X, y, terms=terms)
    terms[1].columns.pop()
    terms.pop()

    assert_array_equal(fit.anova1_df, [2])


def test_mixed_fit_is_independent_of_the_callers_arrays():
    arguments, groups, Z = deepcopy((QUESTIONS, GROUPS, ONES))
    term = Term(groups, Z)
    overwrite_arrays([groups, Z])
    fit = fit_mixed(**arguments, terms=[term])
    overwrite_arrays([*arguments.values(), *term])

    assert_same_results(fit, fit_mixed(**QUESTIONS, terms=[Term(GROUPS, ONES)]))


@pytest.mark.parametrize("options", LINEAR_OPTIONS)
def test_unpickled_fit_has_the_same_results(options):
    fit = fit_linear(**LINEAR_QUESTIONS, **options)

    assert_same_results(pickle.loads(pickle.dumps(fit)), fit)


def test_returned_arrays_are_read_only():
    linear = fit_linear(**LINEAR_QUESTIONS, weights=WEIGHTS)
    mixed = fit_mixed(**QUESTIONS, terms=[Term(GROUPS, ONES)])
    arrays = [linear.X, linear.weights, mixed.y, *mixed.Gs, *mixed.effects, *mixed.terms[0]]
    for fit in (linear, mixed, pickle.loads(pickle.dumps(linear))):
        arrays += [value for value in read_arrays(fit).values() if isinstance(value, np.ndarray)]

    assert not any(array.flags.writeable for array in arrays)
    assert X.flags.writeable


@pytest.mark.parametrize(
    ("options", "name"),
    [({}, name) for name in LINEAR_QUESTIONS]
    + [(options, name) for options in LINEAR_OPTIONS for name in options if np.ndim(options[name])],
)
def test_masked_linear_argument_is_rejected(options, name):
    arguments = LINEAR_QUESTIONS | options

    with pytest.raises(ValueError, match=f"{name} has masked entries"):
        fit_linear(**arguments | {name: mask_first(arguments[name])})


def test_masked_array_without_masked_entries_is_accepted():
    assert_array_equal(fit_linear(np.ma.array(X), np.ma.array(y, mask=False)).coef, fit_linear(X, y).coef)


MISSING_LABELS = [
    [np.nan, *GROUPS[1:]],
    [None, *GROUPS[1:]],
    [np.nan, *map(str, GROUPS[1:])],
    pd.Series([None, *map(str, GROUPS[1:])], dtype="string"),
    pd.Series([None, *GROUPS[1:]], dtype="Int64"),
    pd.Series([None, *GROUPS[1:]], dtype="category"),
    np.array(["NaT", *["2020-01-01"] * (N - 1)], "datetime64[ns]"),
]


@pytest.mark.parametrize("labels", MISSING_LABELS)
def test_missing_label_is_rejected(labels):
    with pytest.raises(ValueError, match="clusters has missing"):
        fit_linear(X, y, cov_type="cluster", clusters=labels)
    with pytest.raises(ValueError, match="groups has missing"):
        fit_mixed(X, y, [Term(labels, ONES)])
    with pytest.raises(ValueError, match=r"^time "):
        fit_linear(X, y, cov_type="hac-groupsum", time=labels, maxlags=1)


def test_two_way_labels_may_have_a_type_for_each_column():
    labels = pd.DataFrame({"firm": [f"firm {g}" for g in GROUPS], "year": TIME})
    expected = fit_linear(X, y, cov_type="cluster", clusters=np.column_stack([GROUPS, TIME]))

    assert_array_equal(fit_linear(X, y, cov_type="cluster", clusters=labels).cov, expected.cov)


def test_sigma_may_be_asymmetric_by_rounding():
    inverted_twice = np.linalg.inv(np.linalg.inv(SIGMA))

    assert_allclose(fit_linear(X, y, sigma=inverted_twice).se, fit_linear(X, y, sigma=SIGMA).se)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *[
            ({"cov_type": "HAC", "maxlags": maxlags}, "maxlags must be an integer")
            for maxlags in (-1, np.int64(-1), 1.5, np.nan, np.inf, True, "3", [1], np.arange(2))
        ],
        ({"cov_type": "HAC", "maxlags": N - 1, "kernel": "uniform"}, "requires maxlags < 23"),
        ({"cov_type": "hac-groupsum", "time": TIME, "maxlags": 3, "kernel": "uniform"}, "maxlags < 3"),
        ({"cov_type": "hac-groupsum", "time": TIME / 2, "maxlags": 1}, "time must hold whole numbers"),
        ({"cov_type": "hac-groupsum", "time": TIME + 2**60, "maxlags": 1}, "time must hold whole numbers"),
        (
            {"cov_type": "hac-panel", "clusters": np.zeros(N), "maxlags": N, "kernel": "uniform"},
            "maxlags < 23",
        ),
        ({"cov_type": "cluster", "clusters": [1, "1"] * 12}, "one sortable type"),
        ({"cov_type": ["HC0"]}, "cov_type must be one of"),
        ({"X": X[:3], "y": y[:3], "cov_type": "HC0"}, "requires df_resid >= 1"),
        ({"sigma": np.tril(SIGMA)}, "must be symmetric"),
        ({"sigma": np.tril(SIGMA) * 1e-20}, "must be symmetric"),
        ({"sigma": 2 * np.ones((N, N)) - np.eye(N)}, "positive definite"),
        ({"sigma": np.cov(rng.normal(size=(N, N)))}, "positive definite"),
        ({"sigma": np.arange(N)}, "positive definite"),
        ({"sigma": SIGMA, "weights": WEIGHTS}, "not both"),
        *[
            ({"cov_type": "fixed scale", "scale": scale}, "^scale ")
            for scale in (0, -1, np.nan, np.inf, [1, 2])
        ],
        ({"trial_scale": -1}, "trial_scale must be a number > 0"),
        ({"mean_weights": np.zeros(N)}, "mean_weights must be >= 0"),
        ({"alpha": None}, "^alpha "),
        ({"use_t": "False"}, "use_t must be True or False"),
        ({"q": [1]}, "q needs the argument R"),
        ({"y": y + 1j}, "y must hold real numbers"),
        ({"y": ["a"] * N}, "y must hold real numbers"),
        ({"y": [pd.NA, *y[1:]]}, "y must hold real numbers"),
        ({"X": list(mask_first(X))}, "X has masked entries"),
        ({"X": 0 * X}, "X has rank 0"),
        ({"X": COLLINEAR, "R": [0, 0, 0, 1]}, r"R\[0\] is not estimable"),
        ({"X": COLLINEAR, "X_new": [[1, 1, 1, 2], [1, 1, 1, 1]]}, r"X_new\[1\] is not estimable"),
        ({"terms": [submodels.Term([0, 1], {"a"})]}, "each column index from 0 to 2 once"),
        ({"terms": [submodels.Term([0, 1, 2], "age")]}, "not as a string"),
        ({"terms": [0, 1, 2]}, "terms must be a list of"),
    ],
)
def test_invalid_linear_argument_is_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_linear(**{"X": X, "y": y} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": mask_first(y)}, "y has masked"),
        ({"terms": [Term(mask_first(GROUPS), ONES)]}, "groups has masked"),
        ({"terms": [Term(GROUPS, mask_first(ONES))]}, "Z has masked"),
        ({"terms": [Term(np.column_stack([GROUPS, TIME]), ONES)]}, "groups must have one label"),
        ({"terms": [Term(None, ONES)]}, "groups must have one label"),
        ({"terms": [Term(np.zeros(N), ONES)]}, "only one group"),
        ({"terms": Term(GROUPS, ONES)}, "terms must be a list"),
        ({"terms": [GROUPS]}, r"terms\[0\] must be a Term"),
        ({"terms": []}, "at least one random term"),
        ({"reml": "ML"}, "reml must be True or False"),
        ({"X": COLLINEAR, "R": [0, 0, 0, 1]}, r"R\[0\] is not estimable"),
    ],
)
def test_invalid_mixed_argument_is_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_mixed(**{"X": X, "y": y, "terms": [Term(GROUPS, ONES)]} | changes)
