"""The oracle is exact, and the float64 reference is within the tolerance of it."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from math import prod

import numpy as np
import pytest
from flint import arb, ctx, fmpq, fmpq_mat

from parity_tests.core.model import REAL_FIELDS, Case
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.overrides import compute_original
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.quantities.comparators import OPTIMUM_TOLERANCE
from parity_tests.harness.run.sampling import generate_specifications
from parity_tests.harness.subjects.base import FEATURES, ROUTES
from reference_impl import LinearFit, linalg

BITS = 256
MAX_BALL_ERROR = 1e-40  # float64 anywhere on the way would leave about 1e-16

# Between them, every quantity and every branch of the options.
SMALL_CASES = [
    "design=normal,rows=9,columns=2,route=formula",
    "design=factors,constant=no,cov=HC1,inference=normal",
    "design=normal,rows=9,errors=weights,cov=HC2,level=99",
    "design=normal,rows=9,errors=zero_weights,cov=cluster",
    "design=normal,rows=9,errors=variances,cov=HC3,constant=no",
    "design=normal,rows=9,errors=correlated,cov=HAC",
    "design=normal,rows=20,cov=two_way",
    "design=normal,rows=9,cov=fixed_scale",
    "design=normal,rows=9,cov=HC0",
    "design=normal,rows=20,cov=CR2",
    "design=normal,rows=20,cov=jackknife,seed=1",
    "design=normal,rows=12,cov=panel",
    "design=normal,rows=12,cov=panel,seed=1",
    "structure=intercept",
    "structure=nested_slope,criterion=ml,seed=1",
]
GENERATED_CASES = [
    specifications.format_name(specification)
    for family, count, sizes in [
        (specifications.LINEAR, 60, {"rows": 12}),
        (specifications.MIXED, 7, {"groups": 4, "size": 4}),
    ]
    for specification in (
        generated | sizes
        for generated in islice(generate_specifications(family, {*FEATURES, ROUTES} - {"large"}, 0), count)
    )
    if oracle.is_within_limits(specifications.make_case(specification))
]
DENSE_ROWS = 36  # a mixed model on balls takes n³ steps in Python


@pytest.fixture(autouse=True)
def set_working_precision():
    with suppress_warnings(), ctx.workprec(BITS):
        yield


def make_named_case(name):
    return specifications.make_case(specifications.parse_name(name))


def list_applicable(fit):
    return [quantity for quantity in fit.quantities.values() if fit.applies(quantity)]


def test_small_cases_define_every_quantity():
    fits = [make_reference(make_named_case(name)) for name in SMALL_CASES]

    assert {q.id for fit in fits for q in list_applicable(fit) if np.isfinite(fit.get_value(q)).all()} == set(
        CATALOGUE
    )


def find_rounded_quantities(fit):
    """Return the ids that are not smooth under shifts of 2⁻⁴⁴: a fourth difference should be near 2⁻¹⁷⁶."""
    start = oracle.get_ball_reference(fit, BITS)

    def make_shifted_reference(k):
        rng, case = np.random.default_rng(0), start.case

        def shift(value):
            return value + value * rng.uniform(size=np.shape(value)) * (k * arb(2) ** -44)

        fields = [f for f in REAL_FIELDS if f != "trial_factors" and getattr(case, f) is not None]
        random = tuple(replace(term, Z=shift(term.Z)) for term in case.random)
        return start.make_variant(
            replace(case, random=random, **{f: shift(getattr(case, f)) for f in fields})
        )

    steps = np.sqrt([0, 2, 3, 5, 7]).tolist()  # uneven, so that rounding errors cannot cancel
    path = [(make_shifted_reference(k), prod(arb(k) - j for j in steps if j != k)) for k in steps]
    rounded_ids = []
    for quantity in list_applicable(fit):
        float_value = fit.get_value(quantity)
        defined = np.isfinite(float_value)
        difference = sum(reference.get_value(quantity)[defined] / divisor for reference, divisor in path)
        if not all(
            abs(ball) < MAX_BALL_ERROR * np.abs(float_value[defined]).max(initial=1) for ball in difference
        ):
            rounded_ids.append(quantity.id)  # the comparison also fails if the radius is too wide
    return rounded_ids


@pytest.mark.parametrize("name", SMALL_CASES)
def test_nothing_is_rounded_to_float64(name):
    assert find_rounded_quantities(make_reference(make_named_case(name))) == []


def test_injected_rounding_is_detected():
    overrides = {LinearFit.r2: lambda f: linalg.convert_number(float(compute_original(f, LinearFit.r2)), f.y)}

    assert find_rounded_quantities(
        make_reference(make_named_case(SMALL_CASES[0])).with_overrides("rounded", overrides)
    ) == ["lm.r2"]


def convert_to_rational(A):
    return np.frompyfunc(lambda v: fmpq(*float(v).as_integer_ratio()), 1, 1)(A)


def invert_exactly(S):
    return np.array(fmpq_mat(S.tolist()).inv().tolist())


def log(x):
    return arb(x).log()


def assert_exact(fit, **expected):
    exact = oracle.get_ball_reference(fit, BITS).fit
    pairs = {k: zip(np.ravel(getattr(exact, k)), np.ravel(v), strict=True) for k, v in expected.items()}

    assert [
        k
        for k in pairs
        if not all(
            abs(float_value - arb(exact_value)) < MAX_BALL_ERROR for float_value, exact_value in pairs[k]
        )
    ] == []


@pytest.mark.parametrize("cov", ["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"])
def test_linear_formulas_equal_rational_arithmetic(cov):
    """A rounded constant, such as n / (n − p), is smooth, so only the values reveal it."""
    case = replace(make_named_case(f"design=normal,rows=10,columns=2,cov={cov}"), maxlags=2)
    if cov == "cluster":
        case = replace(case, clusters=np.arange(10) % 4)
    X, y, (n, p), index = (
        convert_to_rational(case.X),
        convert_to_rational(case.y),
        case.X.shape,
        np.arange(10),
    )
    A = invert_exactly(X.T @ X) @ X.T
    b, h, centred = A @ y, (X * A.T).sum(axis=1), X - X.sum(axis=0) / n
    e = y - X @ b
    s2, tss, one = e @ e / (n - p), y @ y - y.sum() ** 2 / n, convert_to_rational(np.eye(n))
    factor = {
        "nonrobust": one * s2 / e**2,
        "HC0": one,
        "HC1": one * n / (n - p),
        "HC2": one / (1 - h),
        "HC3": one / (1 - h) ** 2,
        "cluster": convert_to_rational(index % 4 == index[:, None] % 4) * fmpq(4, 3) * (n - 1) / (n - p),
        "HAC": convert_to_rational(np.maximum(3 - np.abs(index - index[:, None]), 0)) / 3,
    }[cov]
    C, mean = A @ (factor * np.outer(e, e)) @ A.T, X.sum(axis=0) / n
    loglik = -n * (log(2 * arb.pi()) + log(e @ e / n) + 1) / 2

    assert_exact(
        make_reference(case),
        **{"coef": b, "cov": C, "mse": s2, "leverage": h, "x_cov": centred.T @ centred / (n - 1)},
        **{"r2_adj": 1 - s2 * (n - 1) / tss, "ms_model": (tss - e @ e) / 2, "loglik": loglik},
        **{"bic": p * log(n) - 2 * loglik, "average": mean @ b, "average_se": arb(mean @ C @ mean).sqrt()},
        f=b[1:] @ invert_exactly(C[1:, 1:]) @ b[1:] / 2,
        cooks_d=e**2 * h / (p * s2 * (1 - h) ** 2),
        posterior_mean=invert_exactly(X.T @ X + one[:p, :p]) @ X.T @ y,
    )


def test_pvalues_and_intervals_equal_their_closed_forms_on_two_degrees_of_freedom():
    case = replace(make_named_case("design=normal,rows=6,columns=2"), R=np.eye(3)[1:], q=np.zeros(2))
    fit = make_reference(replace(case, X=case.X[:5], y=case.y[:5], mean_weights=None))
    exact, level = oracle.get_ball_reference(fit, BITS).fit, 1 - arb(case.alpha)
    margin = level * (2 / (1 - level**2)).sqrt() * exact.se

    assert_exact(
        fit,
        pvalue=1 - np.abs(exact.t) / np.sqrt(2 + exact.t**2),
        f_pvalue=1 / (1 + exact.f),
        wald_pvalue=(-exact.wald / 2).exp(),
        ci=np.column_stack([exact.coef - margin, exact.coef + margin]),
    )


@pytest.mark.parametrize("criterion", ["reml", "ml"])
def test_mixed_formulas_equal_rational_arithmetic(criterion):
    case = make_named_case(f"structure=intercept,balance=unequal,criterion={criterion}")
    fit, (n, p), groups = make_reference(case), case.X.shape, case.random[0].groups
    X, y, Z = map(convert_to_rational, (case.X, case.y, groups[:, None] == np.unique(groups)))
    ratio, df = convert_to_rational(fit.fit.factors[0])[0, 0] ** 2, n - case.reml * p
    Omega = Z @ Z.T * ratio + convert_to_rational(np.eye(n))
    W = invert_exactly(Omega)
    M = invert_exactly(X.T @ W @ X)
    e = y - X @ (b := M @ X.T @ W @ y)
    s2, determinant = e @ W @ e / df, fmpq_mat(Omega.tolist()).det() / fmpq_mat(M.tolist()).det() ** case.reml
    loglik = -(df * (log(2 * arb.pi()) + log(s2) + 1) + log(determinant)) / 2

    assert ratio > 0
    assert_exact(
        fit,
        **{"coef": b, "cov": M * s2, "sigma2": s2, "V": Omega * s2, "icc": ratio / (1 + ratio)},
        **{"blups": Z.T @ W @ e * ratio, "loglik": loglik, "bic": (p + 2) * log(n) - 2 * loglik},
    )


def assert_matches_oracle(case):
    fit, mismatches = make_reference(case), {}
    for quantity in list_applicable(fit):
        exact_value = oracle.compute_exact_value(quantity, fit)
        if quantity.id == "lmm.optimum":  # it has a rule of its own, and lmm.loglik is the same number
            assert abs(fit.fit.optimum - exact_value) <= OPTIMUM_TOLERANCE
        elif (result := compare_to_rounding(quantity, fit, exact_value)).has_mismatch:
            mismatches[quantity.id] = result
    assert mismatches == {}


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, case in fixtures.load_all_fixtures().items()
        if not case.random or len(case.y) <= DENSE_ROWS
    ],
)
def test_float64_is_within_tolerance_on_fixture_cases(name):
    assert_matches_oracle(fixtures.load_all_fixtures()[name])


@pytest.mark.parametrize("name", GENERATED_CASES, ids=str)
def test_float64_is_within_tolerance_on_generated_cases(name):
    assert_matches_oracle(make_named_case(name))


# NIST's Statistical Reference Datasets, which certify 15 digits.
LONGLEY = {
    "lm.coef": "-3482258.63459582 15.0618722713733 -0.0358191792925910 -2.02022980381683 -1.03322686717359 "
    "-0.0511041056535807 1829.15146461355",
    "lm.se": "890420.383607373 84.9149257747669 0.0334910077722432 0.488399681651699 0.214274163161675 "
    "0.226073200069370 455.478499142212",
    "lm.sigma": "304.854073561965",
    "lm.r2": "0.995479004577296",
    "lm.f": "330.285339234588",
}


def count_correct_digits(values, exact_values):
    errors = [abs(Fraction(v) / Fraction(t) - 1) for v, t in zip(np.ravel(values), exact_values, strict=True)]
    return -np.log10(float(max(errors)))


def make_polynomial_reference(x, y, degree):
    return make_reference(
        Case(
            "polynomial",
            np.vander(x, degree + 1, increasing=True),
            y,
            tuple("abcdefghijk"[: degree + 1]),
            True,
        )
    )


@pytest.mark.parametrize("id", LONGLEY)
def test_longley_has_nists_certified_values(id):
    fit, certified = make_reference(fixtures.load_fixture("longley")), list(map(Decimal, LONGLEY[id].split()))

    assert count_correct_digits(oracle.compute_exact_value(CATALOGUE[id], fit), certified) >= 14.1
    assert count_correct_digits(fit.get_value(CATALOGUE[id]), certified) >= 10.1


@pytest.mark.parametrize(("ratio", "exact", "in_float64"), [(1, 15, 8.7), (Fraction(1, 10), 12.7, 12.1)])
def test_wamplers_polynomials_are_recovered(ratio, exact, in_float64):
    """The second has responses that float64 must round, which costs even an exact solution two digits."""
    exact_value = [ratio**j for j in range(6)]
    y = np.array([float(sum(b * x**j for j, b in enumerate(exact_value))) for x in range(21)])
    fit = make_polynomial_reference(np.arange(21.0), y, 5)

    assert count_correct_digits(oracle.compute_exact_value(CATALOGUE["lm.coef"], fit), exact_value) >= exact
    assert count_correct_digits(fit.fit.coef, exact_value) >= in_float64


def test_a_polynomial_of_degree_ten_keeps_every_column():
    x = np.linspace(-8.8, -3.1, 82)  # the range of NIST's Filip
    fit = make_polynomial_reference(x, np.tanh(x + 6) + np.random.default_rng(0).normal(0, 0.003, 82), 10)
    X, y = convert_to_rational(fit.fit.X), convert_to_rational(fit.fit.y)

    assert fit.fit.columns.kept == list(range(11))
    assert fit.fit.columns.condition > 1e9
    assert oracle.compute_exact_value(CATALOGUE["lm.coef"], fit).tolist() == [
        int(b.p) / int(b.q) for b in invert_exactly(X.T @ X) @ X.T @ y
    ]
    # How many digits float64 keeps here, five to seven, is a matter of the order of the rows.
    assert not compare_to_rounding(
        CATALOGUE["lm.coef"], fit, oracle.compute_exact_value(CATALOGUE["lm.coef"], fit)
    ).has_mismatch
