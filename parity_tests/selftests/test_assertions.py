"""`assert_parity` fails unless it has verified each value, and its message is short."""

import numpy as np
import pytest
import statsmodels.api as sm

from parity_tests import assert_parity
from parity_tests.harness.run.plan import load_case

# From R, on the worked example and on u40.
COEFFICIENTS = np.array([2.812701876, 1.539202922, 0.332328683])
U40_MAXIMUM = -90.66644291


@pytest.fixture
def case():
    return load_case("worked-example")


def solve_least_squares(case):
    return np.linalg.lstsq(case.X, case.y)[0]


def test_correct_value_passes_and_a_small_error_fails(case):
    b = solve_least_squares(case)
    assert_parity(case, {"lm.coef": b, "lm.df_resid": 27})

    with pytest.raises(AssertionError, match=r"lm\.coef differs"):
        assert_parity(case, {"lm.df_resid": 27, "lm.coef": b * (1 + 1e-9)})


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({}, "is empty"),
        ({"lm.coeff": COEFFICIENTS}, "did you mean 'lm.coef'"),
        ({0: COEFFICIENTS}, "there is no quantity 0"),
        ({"lm.coef": COEFFICIENTS[:2]}, r"shape \(2,\)"),
        ({"lm.coef": COEFFICIENTS[:, None]}, r"shape \(3, 1\)"),
        ({"lm.coef": np.full(3, np.nan)}, "lm.coef differs"),
        ({"lm.sigma2": np.inf}, "lm.sigma2 differs"),
        ({"lm.sigma2": None}, "lm.sigma2"),
        ({"lm.sigma2": "text"}, "lm.sigma2 is an error"),
        ({"lmm.coef": COEFFICIENTS}, "does not apply"),
    ],
)
def test_unverified_value_fails(case, actual, message):
    with pytest.raises(AssertionError, match=message):
        assert_parity(case, actual)


def test_undefined_value_fails():
    with pytest.raises(AssertionError, match="undefined"):
        assert_parity(load_case("hc3-leverage-one"), {"lm.f": np.nan})


def test_argument_of_the_wrong_type_is_rejected(case):
    with pytest.raises(TypeError, match="`actual` must be a dict"):
        assert_parity(case, COEFFICIENTS)
    with pytest.raises(TypeError, match="`case` must be a Case"):
        assert_parity({"lm.coef": COEFFICIENTS}, case)


def test_mixed_value_requires_the_variance_estimates():
    with pytest.raises(AssertionError, match=r"lmm\.G and lmm\.sigma2"):
        assert_parity(load_case("u40"), {"lmm.coef": [1, 2]})


def test_stated_optimum_is_compared_even_with_estimates():
    case = load_case("u40")
    results = sm.MixedLM(case.y, case.X, case.random[0].groups).fit()
    estimates = {"lmm.G": results.cov_re, "lmm.sigma2": results.scale}
    assert_parity(case, estimates | {"lmm.optimum": U40_MAXIMUM})

    with pytest.raises(AssertionError, match=r"lmm\.optimum"):
        assert_parity(case, estimates | {"lmm.optimum": U40_MAXIMUM - 0.01})


def test_failure_report_is_short_and_names_the_cause(pytester):
    pytester.makepyfile("""
        import numpy as np
        from hypothesis import given, seed
        from parity_tests import assert_parity
        from parity_tests.strategies import linear_cases

        @seed(0)
        @given(linear_cases())
        def test_variance(case):
            assert_parity(case, {"lm.sigma2": np.linalg.lstsq(case.X, case.y)[1] / len(case.y)})
    """)
    result = pytester.runpytest_subprocess("--tb=short")
    report = [line for line in result.outlines if line.startswith("E ")]

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*lm.sigma2 differs on design=normal (n=5, p=2)", "*divided by n*"])
    assert len(report) < 25 and "array(" not in "".join(report)
