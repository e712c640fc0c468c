"""Experiments that the book shows and the tests check. Call them within `suppress_warnings()`."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from parity_tests.core.model import Array, Case
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import Property, apply_overrides, get_property_name
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.mutants import MUTANTS, Mutant
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.reports.entries import get_evaluations, get_fit, get_reference
from parity_tests.reports.source import get_lambda_body, get_source
from reference_impl import LinearFit, algebra, design, fit_linear, inference, ols, prediction, robust
from reference_impl.mixed import Term, dense

SAMPLE_COUNT, SEED = 10_000, 0
EXAMPLE_NAME = "worked-example"  # its trial parameters are those that its data were drawn from

CANDIDATES: dict[str, Callable[[Array, Array], Array]] = {
    r"\beta_0 + \beta_1 x + \beta_2 x^2": lambda b, x: b[0] + b[1] * x + b[2] * x**2,
    r"\beta_0 + \beta_1 x + \beta_2 \log x": lambda b, x: b[0] + b[1] * x + b[2] * np.log(x),
    r"\beta_0 + \beta_1 e^{\beta_2 x}": lambda b, x: b[0] + b[1] * np.exp(b[2] * x),
    r"\beta_0 + \beta_1 x + \log(\beta_2) x": lambda b, x: b[0] + b[1] * x + np.log(b[2]) * x,
}


def classify_model(candidate: Callable[[Array, Array], Array]) -> tuple[bool, bool]:
    """Whether a model is linear in its parameters, and whether they are identified."""
    a, b = np.array([1, 2, 0.5]), np.array([-1, 0.5, 0.25])

    def mean(at: Array) -> Array:
        return candidate(at, np.arange(1.0, 7))

    return design.is_linear(mean, a, b), design.is_identified(mean, a)


def differentiate_quadratic_form(y: Array, S: Array) -> Array:
    return algebra.numerical_derivative(lambda at: algebra.quadratic_form(at, S), y)


def build_block_matrices(
    treatment_count: int, block_count: int, variances: list[float], sigma2: float
) -> tuple[Array, Array, Array]:
    """Z, G and V for random blocks and block × treatment, with a row for each combination."""
    cells = np.arange(treatment_count * block_count)
    terms = [Term(groups, np.ones((len(cells), 1))) for groups in (cells % block_count, cells)]
    Z, G = dense.random_design(terms), dense.random_covariance(terms, [np.array([[v]]) for v in variances])
    return Z, G, dense.marginal_covariance(Z, G, sigma2)


@dataclass(frozen=True)
class MutantExample:
    """The entry in which a mutant has its largest error."""

    case: str
    entry: str
    expected: float
    actual: float


def find_mutant_example(mutant: Mutant) -> MutantExample | None:
    """Return the error on the first fixture case that detects `mutant`, or None."""
    quantity = CATALOGUE[mutant.quantity_id]
    for name, case in fixtures.load_all_fixtures().items():
        if bool(case.random) == mutant.is_mixed and (fit := get_reference(name)).applies(quantity):
            actual = fit.with_overrides(mutant.id, mutant.overrides).get_value(quantity)
            if (comparison := compare_to_rounding(quantity, fit, actual)).has_mismatch:
                index = comparison.worst_index
                return MutantExample(
                    name, fit.get_label(quantity, index), comparison.expected.value[index], actual[index]
                )
    return None


def format_override(descriptor: Property, formula: Callable[..., object]) -> str:
    """Return an overridden property as an assignment, after the helpers that it calls."""
    text = get_lambda_body(formula) if formula.__name__ == "<lambda>" else f"{formula.__name__}(f)"
    helpers = [
        get_source(vars(inspect.getmodule(formula))[name]) for name in re.findall(r"(?<![\w.])(_\w+)\(", text)
    ]
    return "\n".join([*helpers, f"{get_property_name(descriptor)} = {text}"])


def simulate_fits(sd: Any) -> tuple[Array, Array]:
    """Return the coefficients and residuals of samples from the true model, one row per sample."""
    f = get_fit(EXAMPLE_NAME)
    errors = np.random.default_rng(SEED).standard_normal((SAMPLE_COUNT, f.n)) * sd
    Y = (f.X @ f.trial_coef + errors).T
    B = ols.coefficients(f.R, f.Q.T @ Y)
    return B.T, ols.residuals(Y, ols.fitted_values(f.X, B)).T


def estimate_classical_covariance(e: Array) -> Array:
    f = get_fit(EXAMPLE_NAME)
    return ols.mean_square(ols.sum_of_squares(e), f.df_resid) * f.xtx_inverse


def contains_value(limits: Array, true_value: float) -> Array:
    return (limits[:, 0] <= true_value) & (true_value <= limits[:, 1])


@cache
def simulate_average_coverage() -> dict[str, float]:
    """Return the coverage of the average prediction's interval, for the reference and each mutant."""
    f = get_fit(EXAMPLE_NAME)
    B, E = simulate_fits(np.sqrt(f.trial_scale))
    true_value, centres = (prediction.average(f.X, f.ones, b) for b in (f.trial_coef, B.T))
    se = np.array([prediction.average_se(f.X, f.ones, estimate_classical_covariance(e)) for e in E])
    # Each of these standard errors is s times a constant of the design, so one sample gives their ratios.
    mutants = [m for m in MUTANTS.values() if m.quantity_id == "lm.average_se"]
    ratios = {"right": 1} | {m.id: apply_overrides(f, m.overrides).average_se / f.average_se for m in mutants}
    return {
        id: contains_value(inference.interval(centres, ratio * se, f.df_resid, f.alpha), true_value).mean()
        for id, ratio in ratios.items()
    }


@cache
def simulate_wald_sizes() -> dict[str, float]:
    """How often each test rejects the true values of both slopes."""
    f = get_fit(EXAMPLE_NAME)
    R, j = f.hypothesis, f.restriction_count
    B, E = simulate_fits(np.sqrt(f.trial_scale))
    W = np.array(
        [
            inference.wald(R, R @ f.trial_coef, b, estimate_classical_covariance(e))
            for b, e in zip(B, E, strict=True)
        ]
    )
    p = {"F": inference.f_p(inference.wald_f(W, j), j, f.df_resid), "χ²": inference.chi2_p(W, j)}
    return {distribution: (values < f.alpha).mean() for distribution, values in p.items()}


def compute_unequal_sd() -> Array:
    """Error standard deviations that grow with the distance of x1 from its mean."""
    x = get_fit(EXAMPLE_NAME).X[:, 1]
    return 1 + 3 * np.abs(x - x.mean())


@cache
def simulate_slope_intervals() -> dict[str, Array]:
    """Each sample's interval for the slope of x1 under those unequal variances, by covariance type."""
    f = get_fit(EXAMPLE_NAME)
    (B, E), A = simulate_fits(compute_unequal_sd()), f.estimator
    estimators: dict[str, Callable[[Array], Array]] = {
        "classical": estimate_classical_covariance,
        "HC0": lambda e: robust.hc0(A, e),
        "HC1": lambda e: robust.hc1(A, e, f.n, f.p),
        "HC2": lambda e: robust.hc2(A, e, f.h),
        "HC3": lambda e: robust.hc3(A, e, f.h),
    }
    ses = {cov_type: np.sqrt([C(e)[1, 1] for e in E]) for cov_type, C in estimators.items()}
    return {cov_type: inference.interval(B[:, 1], se, f.df_resid, f.alpha) for cov_type, se in ses.items()}


def simulate_slope_coverage() -> dict[str, float]:
    true_value = get_fit(EXAMPLE_NAME).trial_coef[1]
    return {
        cov_type: contains_value(limits, true_value).mean()
        for cov_type, limits in simulate_slope_intervals().items()
    }


@cache
def fit_shifted_predictor(shift: float) -> tuple[float, dict[str, tuple[float, float]]]:
    """With a constant added to x1: the condition number, and each method's slope and its correct digits."""
    original, coef = get_reference(EXAMPLE_NAME).case, CATALOGUE["lm.coef"]
    case = Case("shifted", original.X + np.array([0, shift, 0]), original.y, original.names, True)
    fit = make_reference(case)
    slopes = {
        "QR": fit.fit.coef[1],
        "statsmodels": CaseEvaluation(get_evaluations(EXAMPLE_NAME)[0].subject, case, fit).get_actual(coef)[
            1
        ],
        "explicit inverse": ols.textbook_coefficients(case.X, case.y)[1],
    }
    true_value = oracle.compute_exact_value(coef, fit)[1]
    errors = np.nan_to_num(np.abs(np.array([*slopes.values()]) / true_value - 1), nan=1)
    digits = -np.log10(np.clip(errors, 10**-oracle.MAX_DIGITS, 1)) + 0.0
    return fit.fit.columns.condition, dict(
        zip(slopes, zip(slopes.values(), digits, strict=True), strict=True)
    )


def fit_one_predictor(point_count: int = 50) -> LinearFit:
    """The fit of y on x1 alone, with new rows that run a little beyond the data."""
    case = get_reference(EXAMPLE_NAME).case
    x = np.linspace(case.X[:, 1].min() - 2, case.X[:, 1].max() + 2, point_count)
    return fit_linear(case.X[:, :2], case.y, X_new=np.column_stack([np.ones(point_count), x]))
