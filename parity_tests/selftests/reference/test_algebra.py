"""Matrix algebra against rational arithmetic, and the derivative rules against differences.

The entries are small integers and the step a power of two, so products and differences are exact.
"""

import numpy as np
import pytest
from flint import arb, ctx, fmpq_mat, fmpz_mat

from parity_tests.harness.comparison.oracle import convert_to_balls
from parity_tests.harness.comparison.tolerance import SAFETY_FACTOR
from reference_impl import algebra
from reference_impl.linalg import EPS


@pytest.fixture(params=range(1, 6), ids="{} columns".format)
def X(request):
    return np.random.default_rng(request.param).integers(-9, 10, (8, request.param)).astype(float)


def convert_to_rationals(A):
    return fmpq_mat(fmpz_mat(A.reshape(len(A), -1).astype(int).tolist()))


def convert_to_floats(A):
    return np.array([[int(entry.p) / int(entry.q) for entry in row] for row in A.tolist()])


def test_products(X):
    y, x = X[::-1, 0], X[0]

    assert np.array_equal(
        algebra.cross_product(X, X[::-1]),
        convert_to_floats(convert_to_rationals(X.T) * convert_to_rationals(X[::-1])),
    )
    assert np.array_equal(
        algebra.cross_product(X, y),
        convert_to_floats(convert_to_rationals(X.T) * convert_to_rationals(y))[:, 0],
    )
    assert np.array_equal(
        algebra.outer_product(x, y),
        convert_to_floats(convert_to_rationals(x) * convert_to_rationals(y).transpose()),
    )


def test_products_of_ones():
    assert algebra.cross_product(np.ones(4), np.ones(4)) == 4
    assert np.array_equal(algebra.outer_product(np.ones(4), np.ones(4)), np.ones((4, 4)))


def test_inverse(X):
    S = X[: X.shape[1]]  # not symmetric
    exact = convert_to_floats(convert_to_rationals(S).inv())

    assert (
        np.abs(algebra.inverse(S) - exact).max()
        <= SAFETY_FACTOR * EPS * np.linalg.cond(S) * np.abs(exact).max()
    )
    with ctx.workprec(256):
        assert np.abs((algebra.inverse(convert_to_balls(S)) @ S - np.eye(len(S))).astype(float)).max() < 1e-40


def test_a_singular_matrix_has_no_inverse():
    assert np.isnan(algebra.inverse(np.array([[1.0, 2], [2, 4]]))).all()


def test_determinant(X):
    S = X.T @ X
    exact = convert_to_rationals(S).det()

    assert abs(algebra.determinant(S) / int(exact.p) - 1) <= SAFETY_FACTOR * EPS * np.linalg.cond(S)
    with ctx.workprec(256):
        assert abs(algebra.determinant(convert_to_balls(S)) - arb(exact)) < 1e-40


def test_quadratic_form(X):
    S, y = X[: X.shape[1]], X[-1]

    assert algebra.quadratic_form(y, S) == sum(y[i] * entry * y[j] for (i, j), entry in np.ndenumerate(S))


def test_sample_covariance_is_half_the_mean_product_of_differences(X):
    differences = (X[:, None] - X).reshape(-1, X.shape[1])

    assert np.array_equal(algebra.sample_covariance(X), differences.T @ differences / (2 * 8 * 7))


def test_numerical_derivative_has_a_row_for_each_argument():
    found = algebra.numerical_derivative(lambda v: np.array([v[0] * v[1], v[0] ** 2, 5]), np.array([2.0, 3]))

    assert found.tolist() == [[3, 4, 0], [2, 0, 0]]


def test_derivative_of_a_quadratic_form(X):
    y = X[-1]
    for S in (X.T @ X, X[: X.shape[1]]):
        differences = algebra.numerical_derivative(lambda v, S=S: algebra.quadratic_form(v, S), y)
        assert np.array_equal(algebra.quadratic_form_gradient(y, S), differences)


def test_twice_sy_is_the_gradient_only_if_s_is_symmetric():
    S, y = np.array([[1.0, 2], [0, 3]]), np.array([1.0, 2])

    assert algebra.quadratic_form_gradient(y, S).tolist() == [6, 14] != (2 * S @ y).tolist()
    assert np.array_equal(algebra.quadratic_form_gradient(y, S + S.T), 2 * (S + S.T) @ y)


def test_derivative_of_an_inner_product(X):
    differences = algebra.numerical_derivative(lambda v: algebra.cross_product(X[0], v), X[1])

    assert np.array_equal(algebra.inner_product_gradient(X[0]), differences)


def test_derivative_of_a_linear_map(X):
    differences = algebra.numerical_derivative(lambda v: algebra.cross_product(X, v), X[::-1, 0])

    assert np.array_equal(algebra.linear_map_derivative(X), differences)
