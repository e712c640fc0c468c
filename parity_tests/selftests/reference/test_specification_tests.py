"""The options of the specification tests, against R's lmtest 0.9-40 and stats::Box.test."""

import numpy as np
import pandas as pd
import pytest
from flint import ctx

from parity_tests.harness.comparison.oracle import convert_to_balls
from parity_tests.store import FIXTURES
from reference_impl import specification_tests as st

DATA = pd.read_csv(FIXTURES / "regression_n30.csv")
X, Y = np.column_stack([np.ones(30), DATA.x1, DATA.x2]), DATA.y.to_numpy()

# R's call, ours, and R's statistic and p-value. m is y ~ x1 + x2, m0 has no intercept and m1 is y ~ x1.
CALLS = {
    "bptest(m)": (
        lambda X, y: st.breusch_pagan(st.compute_residuals(X, y), X)[:2],
        (0.7932464209244, 0.6725874017912),
    ),
    "bptest(m, studentize = FALSE)": (
        lambda X, y: st.breusch_pagan(st.compute_residuals(X, y), X, studentise=False)[:2],
        (0.5618759241487, 0.7550751773249),
    ),
    "bptest(m, ~x1 * x2 + I(x1^2) + I(x2^2), data = d)": (
        lambda X, y: st.white(st.compute_residuals(X, y), X)[:2],
        (0.9723472367786, 0.9647651803329),
    ),
    "bptest(m, ~I(x1^2) + I(x2^2), data = d)": (
        lambda X, y: st.white(st.compute_residuals(X, y), X, interactions=False)[:2],
        (0.5581593217171, 0.7564796389972),
    ),
    "gqtest(m, 8)": (lambda X, y: st.goldfeld_quandt(X, y, 8), (3.674521405953, 0.07726861931909)),
    'gqtest(m, 8, alternative = "less")': (
        lambda X, y: st.goldfeld_quandt(X, y, 8, alternative="decreasing"),
        (3.674521405953, 0.9227313806809),
    ),
    'gqtest(m, 10, 4, alternative = "two.sided")': (
        lambda X, y: st.goldfeld_quandt(X, y, 8, 4, "two-sided"),
        (4.023143997755, 0.1318654565419),
    ),
    "bgtest(m, 3)": (
        lambda X, y: st.breusch_godfrey(st.compute_residuals(X, y), X, 3)[:2],
        (5.529443926072, 0.1368881125786),
    ),
    'bgtest(m, 3, type = "F")': (
        lambda X, y: st.breusch_godfrey(st.compute_residuals(X, y), X, 3)[2:],
        (1.807705197828, 0.1726891841052),
    ),
    "bgtest(m0, 3)": (
        lambda X, y: st.breusch_godfrey(st.compute_residuals(X[:, 1:], y), X[:, 1:], 3)[:2],
        (2.080024097696, 0.5559645836828),
    ),
    'Box.test(resid(m), 4, "Ljung-Box", 1)': (
        lambda X, y: np.array(st.ljung_box(st.compute_residuals(X, y), 4, model_df=1))[:, -1],
        (7.182757638909, 0.06629525690422),
    ),
    "Box.test(resid(m), 4)": (
        lambda X, y: np.array(st.box_pierce(st.compute_residuals(X, y), 4))[:, -1],
        (6.233113775543, 0.1824024479489),
    ),
    "resettest(m)": (lambda X, y: st.reset(X, y)[2:], (0.8201963694578, 0.4518479546131)),
    "resettest(m, 2:4)": (lambda X, y: st.reset(X, y, (2, 3, 4))[2:], (0.7675714852782, 0.5234271587589)),
    "resettest(m0)": (lambda X, y: st.reset(X[:, 1:], y)[2:], (1.178892472518, 0.3235292590007)),
    'resettest(m, type = "regressor")': (
        lambda X, y: st.reset(X, y, test_type="exog")[2:],
        (1.551925163924, 0.220665698408),
    ),
    'resettest(lm(y ~ scale(x1) + scale(x2), d), type = "princomp")': (
        lambda X, y: st.reset(X, y, test_type="princomp")[2:],
        (0.1614101029001, 0.8518227111933),
    ),
    "harvtest(m)": (lambda X, y: np.abs(st.harvey_collier(X, y)), (0.4573732054744, 0.6512017980148)),
    "harvtest(m1)": (
        lambda X, y: np.abs(st.harvey_collier(X[:, :2], y)),
        (0.06192293436751, 0.9510803293293),
    ),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("unit", [1, 1e9, 1e-9])
def test_agrees_with_r_in_any_units(name, unit):
    compute, expected = CALLS[name]

    assert tuple(compute(X * [1, unit, 1 / unit], Y * unit)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", [name for name in CALLS if "princomp" not in name])
def test_agrees_with_r_in_ball_arithmetic(name):
    compute, expected = CALLS[name]
    with ctx.workprec(256):
        balls = compute(convert_to_balls(X), convert_to_balls(Y))

    assert tuple(map(float, balls)) == pytest.approx(expected, rel=1e-11)
    assert max(ball.rad() for ball in balls) < 1e-30


def test_white_and_reset_are_invariant_to_large_offsets():
    shifted, e = X + np.array([0, 1e6, 1e6]), st.compute_residuals(X, Y)

    assert st.white(e, shifted) == pytest.approx(st.white(e, X), rel=1e-7)
    assert st.reset(shifted, Y + 1e7) == pytest.approx(st.reset(X, Y), rel=1e-6)


def test_white_does_not_count_the_square_of_an_indicator():
    indicator, e = (np.arange(30) % 3 == 0)[:, None] * 1.0, st.compute_residuals(X, Y)

    assert st.white(e, indicator) == pytest.approx(st.breusch_pagan(e, indicator))


def test_squared_recursive_residuals_sum_to_sse():
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(300, 6)), rng.normal(size=300)
    w = st.recursive_residuals(design, y, 6)

    assert w @ w == pytest.approx(np.linalg.lstsq(design, y)[1][0], rel=1e-12)


def test_undefined_tests_are_nan():
    assert np.isnan(st.harvey_collier(np.column_stack([X, np.arange(30) > 9]), Y)).all()
    assert np.isnan(st.goldfeld_quandt(X, Y, 3)).all()
    assert np.isnan(st.reset(X[:5], Y[:5])).all()
    assert np.isnan(st.white(Y[:6], X[:6])).all()
