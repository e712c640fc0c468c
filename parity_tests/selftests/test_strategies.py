"""The public strategies give the features that they are asked for, and shrink to a few rows."""

import numpy as np
import pytest
from hypothesis import find, given, settings

from parity_tests import InputError
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.subjects.base import FEATURES
from parity_tests.strategies import linear_cases, mixed_cases

MIXED_ONLY_FEATURES = ("mixed", "ml", "slopes", "nested", "crossed")
SHARED_FEATURES = ("alpha", "column_major", "text_labels", "tables", "missing")


@pytest.mark.parametrize(
    ("strategy", "features"),
    [
        *((linear_cases, [feature]) for feature in FEATURES if feature not in MIXED_ONLY_FEATURES),
        *((mixed_cases, [feature]) for feature in (*MIXED_ONLY_FEATURES, *SHARED_FEATURES, "large")),
        (linear_cases, ["weights", "HC3", "normal"]),
        (mixed_cases, ["nested", "slopes"]),
    ],
    ids=lambda value: value.__name__ if callable(value) else "+".join(value),
)
def test_case_has_the_requested_features(strategy, features):
    @settings(max_examples=3)
    @given(strategy(*features))
    def assert_features(case):
        with suppress_warnings():
            assert set(features) <= find_features(make_reference(case))

    assert_features()


@settings(max_examples=50)
@given(linear_cases())
def test_plain_case_is_well_conditioned_and_needs_no_feature(case):
    n, p = case.X.shape

    assert n > p == np.linalg.matrix_rank(case.X)
    assert np.linalg.cond(case.X / np.linalg.norm(case.X, axis=0)) <= 100
    assert not find_features(make_reference(case)) & set(FEATURES)


@settings(max_examples=10)
@given(linear_cases("weights") | mixed_cases())
def test_name_rebuilds_the_case(case):
    np.testing.assert_array_equal(load_case(case.name).y, case.y)


def test_modifying_a_case_does_not_affect_later_examples():
    first = find(linear_cases(), lambda case: True)
    first.y[:] = 0

    assert find(linear_cases(), lambda case: True).y.any()


def test_failure_shrinks_to_a_few_rows():
    case = find(linear_cases(), lambda case: case.X.shape[1] > 2)

    assert case.X.shape == (6, 3)


@pytest.mark.parametrize(
    ("strategy", "feature", "message"),
    [
        (linear_cases, "hc3", "did you mean 'HC3'"),
        (linear_cases, "slopes", "use mixed_cases"),
        (mixed_cases, "weights", "use linear_cases"),
        (linear_cases, ["HC3"], "separate strings"),
    ],
)
def test_invalid_feature_is_rejected(strategy, feature, message):
    with pytest.raises(InputError, match=message):
        strategy(feature)
